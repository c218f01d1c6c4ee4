/* Resolves a request's rules, classifies its command, and applies the approval gate. */
#include "daemon/jobs/job-policy.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/grants.h"
#include "src/policy/tool-dirs.h"

extern char **environ;

static bool inherit_rules(const struct request *request, struct job_policy *policy,
                          struct error *err)
{
    struct open_sandbox *open_sandbox = open_sandbox_find(request->sandbox, err);
    if (!open_sandbox)
        return false;
    if (request->has_mode && request->mode != open_sandbox->rules.mode)
        return error_set(err, ERROR_INVALID_PARAMS,
                         "`mode` is %s, but the sandbox was opened as %s; leave it out",
                         mode_name(request->mode), mode_name(open_sandbox->rules.mode));
    struct rules rules = open_sandbox->rules;
    if (request->cwd)
        rules.cwd = request->cwd;
    if (request->approval == APPROVAL_UNSAFE)
        rules.approval = APPROVAL_UNSAFE;
    rules.limits = rules_tighter_limits(rules.limits, request->limits);
    policy->open_sandbox = open_sandbox;
    policy->inside = true;
    strv_extend(&policy->env, &open_sandbox->request.env);
    policy->process = open_sandbox->request.process;
    return rules_copy(&policy->rules, &rules) || error_no_memory(err);
}

static void apply_gate(struct job_policy *policy)
{
    struct rules *rules = &policy->rules;
    if (rules->approval != APPROVAL_UNSAFE)
        return;
    if (!policy->verdict.safe) {
        policy->gate = rules->mode == MODE_READ_ONLY ? GATE_DENY : GATE_ASK;
        rules->resolve_cwd = true;
    } else if (rules->mode != MODE_DANGER_FULL_ACCESS && !rules_only_read(rules)) {
        /* A safe command is not asked about, so it runs read-only: a wrong verdict then cannot
         * write anything. */
        rules_make_read_only(rules);
        policy->inside = false;
        strv_free(&policy->remembered);
    }
}

const struct tool_reach *job_policy_tools(void)
{
    static struct tool_reach reach;
    if (reach.writable.count == 0)
        tool_dirs_reach(environ, &reach);
    return &reach;
}

static json_t *known_secrets(const struct request *request)
{
    struct error ignored;
    if (!request->sandbox)
        return secrets_at_hand(request);
    const struct open_sandbox *open_sandbox = open_sandbox_find(request->sandbox, &ignored);
    return open_sandbox ? json_incref(open_sandbox->secrets) : NULL;
}

void job_policy_conceal(struct request *request)
{
    json_t *secrets = known_secrets(request);
    secrets_conceal_request(secrets, request);
    json_decref(secrets);
}

bool job_policy_resolve(const struct request *request, struct job_policy *policy, struct error *err)
{
    return job_policy_resolve_among(request, NULL, policy, err);
}

bool job_policy_resolve_among(const struct request *request, const struct strv *among,
                              struct job_policy *policy, struct error *err)
{
    *policy = (struct job_policy){.generation = current_policy_generation(),
                                  .grants_generation = grants_generation()};
    const bool resolved = request->sandbox
                              ? inherit_rules(request, policy, err)
                              : grants_resolve_among(request, among, &policy->rules,
                                                     &policy->remembered, &policy->skipped, err);
    policy->secrets = known_secrets(request);
    strv_extend(&policy->env, &request->env);
    caller_overlay(&policy->process, &request->process);
    const struct classify_input input = {.script = request->script,
                                         .argv = &request->argv,
                                         .workspace = resolved ? policy->rules.workspace
                                                               : request->workspace,
                                         .cwd = resolved ? policy->rules.cwd : request->cwd,
                                         .env = &policy->env,
                                         .tools = job_policy_tools(),
                                         .terminal = request->tty.rows > 0};
    classify(&input, &policy->verdict);
    if (resolved)
        apply_gate(policy);
    return resolved && (!policy->env.failed || error_no_memory(err));
}

void job_policy_warn(const struct job_policy *policy, struct findings *findings)
{
    for (size_t i = 0; i < policy->skipped.count; i++)
        findings_warn(findings, "grants", policy->skipped.items[i]);
    if (!grants_failure())
        return;
    AUTO_BUF struct buf message = {0};
    buf_printf(&message, "%s (no remembered grant applies)", grants_failure());
    findings_warn(findings, "grants", buf_text(&message));
}

void job_policy_free(struct job_policy *policy)
{
    strv_free(&policy->remembered);
    strv_free(&policy->skipped);
    rules_free(&policy->rules);
    strv_free(&policy->env);
    json_decref(policy->secrets);
    policy->secrets = NULL;
}
