/* The methods allow and revoke. Each reads the grants' file, finds its workspace, makes its change
 * on a worker, and answers once that is in force and in the audit log. */
#include "daemon/methods/methods.h"

#include "daemon/core/audit.h"
#include "daemon/core/current-policy.h"
#include "daemon/core/grants.h"
#include "daemon/core/host.h"
#include "daemon/jobs/last-denial.h"
#include "daemon/jobs/open-sandbox.h"
#include "daemon/methods/grant-change.h"
#include "proto/params-grants.h"
#include "src/base/json.h"

#include <string.h>
#include <unistd.h>

struct grants_call {
    struct work work;
    struct grants_waiter refresh;
    struct audit_waiter audit;
    struct call call;
    bool revokes;
    struct grants_params params;
    struct strv known; /* workspaces */
    struct rules rules;
    struct plan *plan;
    struct grant_change change;
    struct strv warnings;
};

static void submit(struct grants_call *call, void (*run)(struct work *work),
                   void (*done)(struct work *work))
{
    call->work = (struct work){.run = run, .done = done};
    worker_submit(&call->work);
}

static json_t *without_directories(const json_t *entry)
{
    json_t *set = entry ? json_deep_copy(entry) : json_object();
    json_object_del(set, "directories");
    return set;
}

static struct request plain_request(const struct grants_call *call, enum mode mode)
{
    return (struct request){.mode = mode, .has_mode = true, .cwd = call->change.workspace};
}

static json_t *describe(struct grants_call *call)
{
    const struct grant_change *change = &call->change;
    const struct request request = plain_request(call, MODE_WORKSPACE_WRITE);
    CLEANUP(rules_free) struct rules rules = {0};
    AUTO_STRV struct strv used = {0};
    struct error ignored;
    grants_resolve_among(&request, NULL, &rules, &used, &call->warnings, &ignored);
    return json_pack("{s:o, s:o, s:O, s:o, s:o}", "workspace", json_text(change->workspace),
                     "grants",
                     without_directories(json_object_get(grants_workspaces(), change->workspace)),
                     call->revokes ? "revoked" : "granted", change->changed, "risks",
                     json_texts(&change->risks), "warnings", json_texts(&call->warnings));
}

static void answer(struct grants_call *call)
{
    call->call.connection->tasks--;
    if (call->change.err.code)
        call_fail(&call->call, &call->change.err);
    else
        call_reply(&call->call, describe(call));
    request_free(&call->params.request);
    strv_free(&call->known);
    strv_free(&call->warnings);
    rules_free(&call->rules);
    plan_release(&call->plan);
    grant_change_free(&call->change);
    free(call);
}

static void refresh_then(struct grants_call *call, void (*done)(struct grants_waiter *waiter))
{
    call->refresh.done = done;
    if (grants_refresh(call->change.workspace, &call->refresh))
        return;
    error_no_memory(&call->change.err);
    answer(call);
}

static void on_recorded(struct audit_waiter *waiter, const char *failure)
{
    struct grants_call *call = CONTAINER_OF(waiter, struct grants_call, audit);
    if (failure)
        strv_add(&call->warnings, failure);
    answer(call);
}

static void on_in_force(struct grants_waiter *waiter)
{
    struct grants_call *call = CONTAINER_OF(waiter, struct grants_call, refresh);
    call->audit.done = on_recorded;
    audit_record(call->revokes ? "revoke" : "allow",
                 json_pack("{s:o, s:{s:I, s:I}, s:O}", "workspace",
                           json_text(call->change.workspace), "peer", "pid",
                           (json_int_t)call->call.connection->peer, "uid", (json_int_t)geteuid(),
                           "remembered", call->change.changed),
                 &call->audit);
}

static void on_changed(struct work *work)
{
    struct grants_call *call = CONTAINER_OF(work, struct grants_call, work);
    if (call->change.err.code)
        answer(call);
    else
        refresh_then(call, on_in_force);
}

static void make_change(struct work *work)
{
    struct grants_call *call = CONTAINER_OF(work, struct grants_call, work);
    struct error err;
    if (call->revokes) {
        grant_change_revoke(&call->change);
        return;
    }
    CLEANUP(scan_free) struct scan scan = SCAN_WORKSPACE(TREE_ONCE);
    call->plan = plan_make(&(struct plan_input){.purpose = PLAN_TO_SHOW,
                                                .platform = this_host->backend.platform,
                                                .rules = &call->rules,
                                                .scan = &scan},
                           &err);
    if (call->plan)
        grant_change_allow(&call->change, &call->plan->facts);
    else
        call->change.err = err;
}

/* A denial's grant is in the form of exec's params, but may also hold a mode or a policy key. */
static void take_denial(struct grants_call *call, const json_t *denial, struct buf *policy_keys)
{
    AUTO_JSON json_t *grant = json_deep_copy(json_object_get(denial, "grant"));
    AUTO_FREE char *keys = json_dump_whole(json_object_get(grant, "policy"), JSON_COMPACT);
    if (keys)
        buf_printf(policy_keys, " %s", keys);
    json_object_del(grant, "policy");
    json_object_del(grant, "mode");
    json_object_set_new(grant, "workspace", json_text(call->change.workspace));
    struct grants_params params;
    struct error ignored;
    if (!params_grants(grant, false, &params, &ignored))
        return;
    AUTO_JSON json_t *set = remembered_from_request(&params.request);
    request_free(&params.request);
    for (struct grant_cursor at = {0}; remembered_next(set, &at);)
        remembered_add(call->change.asked, at.grant);
}

static bool take_last(struct grants_call *call, struct error *err)
{
    const char *workspace = call->change.workspace;
    const json_t *denials = json_object_get(last_denials(), workspace);
    AUTO_BUF struct buf keys = {0};
    for (size_t i = 0; i < json_array_size(denials); i++)
        take_denial(call, json_array_get(denials, i), &keys);
    if (keys.length > 0)
        strv_addf(&call->warnings, "only the policy file can allow this; add to it:%s", keys.data);
    if (!remembered_is_empty(call->change.asked))
        return true;
    if (call->warnings.count > 0)
        return error_set(err, ERROR_POLICY_DENIED, "%s", call->warnings.items[0]);
    return error_set(err, ERROR_NOT_FOUND,
                     denials ? "the latest denial in %s has no grant that can be remembered; name "
                               "one with a flag"
                             : "this daemon has seen no denial in %s; run the command again, or "
                               "name the grant with a flag",
                     workspace);
}

/* Under a policy without workspace_write, a grant is judged in read_only. */
static bool check_policy(struct grants_call *call, struct error *err)
{
    struct request request = plain_request(call, MODE_WORKSPACE_WRITE);
    CLEANUP(rules_free) struct rules plain = {0};
    struct error ignored;
    if (!rules_resolve(current_policy(), &request, &plain, &ignored))
        request.mode = MODE_READ_ONLY;
    if (!remembered_require(current_policy(), &request, call->change.asked, &call->rules, err))
        return false;
    const char *risk = rules_risk(&plain, &call->rules);
    if (risk)
        strv_add(&call->change.risks, risk);
    return true;
}

static void on_listed(struct grants_waiter *waiter)
{
    struct grants_call *call = CONTAINER_OF(waiter, struct grants_call, refresh);
    if (grants_failure())
        error_format(&call->change.err, ERROR_EXECUTION,
                     "%s (no remembered grant applies; mend or remove that file)",
                     grants_failure());
    answer(call);
}

static void on_located(struct work *work)
{
    struct grants_call *call = CONTAINER_OF(work, struct grants_call, work);
    struct error *err = &call->change.err;
    if (err->code || (call->params.last && !take_last(call, err))) {
        answer(call);
        return;
    }
    if (!call->revokes && remembered_is_empty(call->change.asked))
        refresh_then(call, on_listed);
    else if (call->revokes || check_policy(call, err))
        submit(call, make_change, on_changed);
    else
        answer(call);
}

static void locate(struct work *work)
{
    struct grants_call *call = CONTAINER_OF(work, struct grants_call, work);
    grant_change_locate(&call->change, &call->params.request, &call->known);
}

static void add_keys(struct strv *list, json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        strv_add(list, json_object_iter_key(at));
}

static void on_read(struct grants_waiter *waiter)
{
    struct grants_call *call = CONTAINER_OF(waiter, struct grants_call, refresh);
    AUTO_JSON json_t *open = open_sandbox_list();
    for (size_t i = 0; i < json_array_size(open); i++) {
        const json_t *workspace = json_object_get(json_array_get(open, i), "workspace");
        if (json_is_string(workspace))
            strv_add(&call->known, json_string_value(workspace));
    }
    add_keys(&call->known, grants_workspaces());
    add_keys(&call->known, last_denials());
    submit(call, locate, on_located);
}

static bool start(struct call *from, json_t *params, bool revokes, struct error *err)
{
    struct grants_params parsed;
    if (!params_grants(params, revokes, &parsed, err))
        return false;
    struct grants_call *call = malloc(sizeof(*call));
    if (!call) {
        request_free(&parsed.request);
        return error_no_memory(err);
    }
    *call = (struct grants_call){
        .call = *from,
        .revokes = revokes,
        .params = parsed,
        .change = {.asked = parsed.all ? NULL : remembered_from_request(&parsed.request),
                   .changed = json_object(),
                   .unseen = parsed.last}};
    if (!call->change.changed || (!parsed.all && !call->change.asked))
        error_no_memory(&call->change.err);
    from->connection->tasks++;
    refresh_then(call, on_read);
    return true;
}

bool method_allow(struct call *call, json_t *params, struct error *err)
{
    return start(call, params, false, err);
}

bool method_revoke(struct call *call, json_t *params, struct error *err)
{
    return start(call, params, true, err);
}
