#include "daemon/jobs/terms.h"

#include "daemon/server.h"

static bool inherit_rules(const struct request *request, struct terms *terms, struct error *err)
{
    struct resident *resident = registry_find(request->sandbox, err);
    if (!resident)
        return false;
    if (request->has_mode && request->mode != resident->rules.mode)
        return error_set(err, ERROR_INVALID_PARAMS,
                         "`mode` is %s, but the sandbox was opened as %s; leave it out",
                         mode_name(request->mode), mode_name(resident->rules.mode));
    struct rules rules = resident->rules;
    if (request->cwd)
        rules.cwd = request->cwd;
    if (request->approval == APPROVAL_UNSAFE)
        rules.approval = APPROVAL_UNSAFE;
    rules.limits = rules_tighter_limits(rules.limits, request->limits);
    terms->resident = resident;
    terms->inside = true;
    strv_extend(&terms->env, &resident->request.env);
    return rules_copy(&terms->rules, &rules) || error_no_memory(err);
}

static void apply_gate(struct terms *terms)
{
    struct rules *rules = &terms->rules;
    if (rules->approval != APPROVAL_UNSAFE)
        return;
    if (!terms->verdict.safe) {
        terms->gate = rules->mode == MODE_READ_ONLY ? GATE_SHUT : GATE_ASK;
        rules->resolve_cwd = true;
    } else if (rules->mode != MODE_DANGER_FULL_ACCESS && !rules_only_read(rules)) {
        /* A wrong verdict must not be a way round the question. */
        rules_make_read_only(rules);
        terms->inside = false;
    }
}

bool terms_settle(const struct request *request, struct terms *terms, struct error *err)
{
    *terms = (struct terms){.generation = server.generation};
    const bool resolved = request->sandbox
                              ? inherit_rules(request, terms, err)
                              : rules_resolve(server.policy, request, &terms->rules, err);
    strv_extend(&terms->env, &request->env);
    const struct classify_input input = {.script = request->script,
                                         .argv = &request->argv,
                                         .workspace =
                                             resolved ? terms->rules.workspace : request->workspace,
                                         .cwd = resolved ? terms->rules.cwd : request->cwd,
                                         .env = &terms->env,
                                         .terminal = request->tty.rows > 0};
    classify(&input, &terms->verdict);
    if (resolved)
        apply_gate(terms);
    return resolved && (!terms->env.failed || error_no_memory(err));
}

void terms_free(struct terms *terms)
{
    rules_free(&terms->rules);
    strv_free(&terms->env);
}
