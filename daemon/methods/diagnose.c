/* The diagnose method: why a command failed, and what would allow it. It is apart from `exec`
 * because the daemon does not see output that goes through pipes. */
#include "daemon/methods/methods.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/host.h"
#include "daemon/jobs/job-policy.h"
#include "daemon/jobs/last-denial.h"
#include "daemon/loop/offload.h"
#include "proto/params.h"
#include "proto/rpc-writer.h"
#include "src/base/json.h"
#include "src/base/path.h"
#include "src/plan/risk.h"
#include "src/policy/suggest.h"
#include "src/policy/symptoms.h"
#include "src/survey/diagnosis.h"

#include <signal.h>
#include <string.h>

#define EXIT_SIGNAL_BASE 128
#define DENIALS_WEIGHT_MAX (2 * MIB)

struct diagnose_task {
    struct work work;
    struct call call;
    json_t *params; /* holds the denials and the output */
    size_t weight;
    struct request request;
    struct job_policy policy;
    struct diagnosis_input input;

    struct plan *plan; /* NULL with `err` */
    struct findings findings;
    struct error err;
};

static void diagnose(struct work *work)
{
    struct diagnose_task *task = CONTAINER_OF(work, struct diagnose_task, work);
    CLEANUP(scan_free) struct scan scan = SCAN_WORKSPACE(TREE_ONCE);
    task->plan = plan_make(&(struct plan_input){.purpose = PLAN_TO_SHOW,
                                                .platform = this_host->backend.platform,
                                                .rules = &task->policy.rules,
                                                .scan = &scan},
                           &task->err);
    if (!task->plan)
        return;
    task->input.facts = &task->plan->facts;
    if (task->policy.rules.mode != MODE_DANGER_FULL_ACCESS)
        diagnosis_make(&task->input, &task->findings);
}

static void describe_write_risks(const struct diagnose_task *task, const struct strv *granted,
                                 const struct strv *before, struct buf *out)
{
    const struct facts *facts = &task->plan->facts;
    for (size_t i = 0; out->length == 0 && i < granted->count; i++) {
        AUTO_FREE char *path = path_join(facts->workspace, granted->items[i]);
        const char *what = path && !strv_contains(before, granted->items[i])
                               ? risk_of_writing(facts, task->input.search_path, path)
                               : NULL;
        if (what)
            buf_printf(out, "writing %s can change %s", granted->items[i], what);
    }
}

/* Says how `grant` would let code run outside the sandbox, if it would. */
static void describe_risk(const struct diagnose_task *task, const struct request *request,
                          const json_t *grant, struct buf *out)
{
    const struct rules *before = &task->policy.rules;
    CLEANUP(rules_free) struct rules after = {0};
    if (!suggest_resolve(current_policy(), request, grant, &after))
        return;
    const char *risk = json_object_get(json_object_get(grant, "policy"), "sockets")
                           ? RULES_SOCKET_RISK
                           : rules_risk(before, &after);
    buf_puts(out, risk ? risk : "");
    describe_write_risks(task, &after.allow_write, &before->allow_write, out);
    describe_write_risks(task, &after.writable_roots, &before->writable_roots, out);
}

static void choose_grant(struct diagnose_task *task, const struct request *request, json_t *denial)
{
    json_t *grant = json_object_get(denial, "grant");
    if (!json_is_object(grant))
        return;
    json_t *chosen = suggest_grant(current_policy(), request, grant);
    AUTO_BUF struct buf risk = {0};
    if (chosen)
        describe_risk(task, request, chosen, &risk);
    else
        findings_warn(&task->findings, "policy",
                      "the policy permits no grant for this; see its `widen` and `modes`");
    if (risk.length > 0)
        json_object_set_new(denial, "risk", json_text(buf_text(&risk)));
    if (!chosen)
        json_object_del(denial, "create");
    json_object_set_new(denial, "grant", chosen ? chosen : json_null());
}

static bool answer(struct diagnose_task *task)
{
    /* An open sandbox's grants come from the request that opened it. */
    const struct request *request = &task->request;
    if (request->sandbox) {
        const struct open_sandbox *open_sandbox = open_sandbox_find(request->sandbox, &task->err);
        if (!open_sandbox)
            return false;
        request = &open_sandbox->request;
    }
    struct findings *findings = &task->findings;
    for (size_t i = 0; i < json_array_size(findings->denials); i++)
        choose_grant(task, request, json_array_get(findings->denials, i));
    last_denial_note(task->plan->facts.workspace, findings->denials, true);
    return call_reply(&task->call,
                      json_pack("{s:o, s:o}", "denials", findings_list(findings->denials), "notes",
                                findings_list(findings->warnings)));
}

static void free_task(struct diagnose_task *task)
{
    offload_release(task->params, task->weight);
    request_free(&task->request);
    job_policy_free(&task->policy);
    plan_release(&task->plan);
    findings_free(&task->findings);
    free(task);
}

static void finish(struct work *work)
{
    struct diagnose_task *task = CONTAINER_OF(work, struct diagnose_task, work);
    task->call.connection->tasks--;
    if (!task->plan || !answer(task))
        call_fail(&task->call, &task->err);
    free_task(task);
}

static bool are_denials(json_t *denials)
{
    const char *text = NULL;
    for (size_t i = 0; i < json_array_size(denials); i++)
        if (json_unpack(json_array_get(denials, i), "{s:s, s:s, s:s}", "kind", &text, "target",
                        &text, "rule", &text) != 0)
            return false;
    return json_is_array(denials) && json_array_size(denials) <= FINDINGS_MAX &&
           rpc_weigh(denials) <= DENIALS_WEIGHT_MAX;
}

static const char *search_path_of(const struct job_policy *policy)
{
    for (size_t i = policy->env.count; i-- > 0;)
        if (text_starts_with(policy->env.items[i], "PATH="))
            return policy->env.items[i] + strlen("PATH=");
    return getenv("PATH");
}

static bool read_params(struct diagnose_task *task, struct error *err)
{
    struct diagnose_params params;
    if (!params_diagnose(task->params, &params, err))
        return false;
    const json_t *result = params.result;
    if (!are_denials(json_object_get(result, "denials")))
        return error_set(err, ERROR_INVALID_PARAMS,
                         "`result` has no valid `denials`; pass what `exec` returned");
    if (strlen(params.output) > SYMPTOMS_OUTPUT_MAX)
        return error_set(err, ERROR_INVALID_PARAMS,
                         "`output` is longer than 256 KiB; pass its end");
    if (!params_request(params.exec, REQUEST_EXEC, &task->request, err) ||
        !job_policy_resolve(&task->request, &task->policy, err))
        return false;
    task->policy.open_sandbox = NULL;
    const json_t *code = json_object_get(result, "exit_code");
    task->input = (struct diagnosis_input){
        .request = &task->request,
        .rules = &task->policy.rules,
        .denials = json_object_get(result, "denials"),
        .output = params.output,
        .search_path = search_path_of(&task->policy),
        .failed = !json_is_integer(code) || json_integer_value(code) != 0,
        .crashed = json_integer_value(json_object_get(result, "signal")) == SIGSEGV ||
                   json_integer_value(code) == EXIT_SIGNAL_BASE + SIGSEGV,
        .all = params.all};
    return true;
}

bool method_diagnose(struct call *call, json_t *params, struct error *err)
{
    struct diagnose_task *task = calloc(1, sizeof(*task));
    if (!task)
        return error_no_memory(err);
    task->params = json_incref(params);
    task->weight = call->weight;
    if (!read_params(task, err)) {
        free_task(task);
        return false;
    }
    task->call = *call;
    call->connection->tasks++;
    task->work = (struct work){.run = diagnose, .done = finish, .background = true};
    worker_submit(&task->work);
    return true;
}
