/* The methods that say what would happen, and run nothing. */
#include "daemon/methods/methods.h"

#include "daemon/core/grants.h"
#include "daemon/core/host.h"
#include "daemon/jobs/run-message.h"
#include "proto/params.h"
#include "src/base/json.h"
#include "src/plan/command.h"

#include <string.h>

/* Stand-ins for what a real Seatbelt sandbox gets when it starts. */
#define SAMPLE_TEMP_DIR "/private/tmp/sbx.XXXXXXXX"
#define SAMPLE_CREDENTIAL "CREDENTIAL"

struct preview {
    struct work work;
    struct grants_waiter grants;
    struct call call;
    struct request request;
    struct job_policy policy;
    enum platform platform;

    /* Set by the worker. */
    struct plan *plan;
    struct sandbox_env sandbox_env;
    struct strv seatbelt_argv;
    bool ok;
    struct error err;
};

static void make_plan(struct work *work)
{
    struct preview *preview = CONTAINER_OF(work, struct preview, work);
    const struct rules *rules = &preview->policy.rules;
    CLEANUP(scan_free) struct scan scan = SCAN_WORKSPACE(TREE_ONCE);
    const struct plan_input input = {
        .purpose = PLAN_TO_SHOW, .platform = preview->platform, .rules = rules, .scan = &scan};
    const struct plan *plan = preview->plan = plan_make(&input, &preview->err);
    if (!plan)
        return;
    const bool seatbelt = plan->confinement == CONFINEMENT_SEATBELT;
    const uint16_t port = launch_proxy_port(&rules->network);
    preview->sandbox_env = (struct sandbox_env){.facts = &plan->facts,
                                                .confinement = plan->confinement,
                                                .temp_dir = seatbelt ? SAMPLE_TEMP_DIR : NULL,
                                                .proxy_port = port,
                                                .credential = seatbelt ? SAMPLE_CREDENTIAL : NULL};
    preview->sandbox_env.tool_paths =
        tool_places_in_use(&plan->facts, plan_has_mounts(plan) ? NULL : &(struct tool_set){0});
    preview->ok = !seatbelt || plan_seatbelt_argv(plan, rules, SAMPLE_TEMP_DIR, port,
                                                  &preview->seatbelt_argv, &preview->err);
}

static json_t *describe_mounts(const struct mounts *mounts)
{
    json_t *list = json_array();
    for (const struct mount_step *step = mounts->steps;
         step && step < mounts->steps + mounts->count; step++)
        if (!step->dormant)
            json_array_append_new(list,
                                  json_pack("{s:s, s:o}", "action", mount_action_name(step->action),
                                            "path", json_text(step->path)));
    return list;
}

static json_t *describe_paths(const struct facts *facts)
{
    json_t *list = json_array();
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        json_array_append_new(list, json_pack("{s:o, s:s, s:s, s:b}", "path", json_text(fact->path),
                                              "access", fact_role_name(fact->role), "rule",
                                              fact_origin_name(fact->origin), "exists",
                                              fact->kind != FILE_MISSING));
    }
    return list;
}

static json_t *describe_env(const struct strv *entries)
{
    json_t *env = json_object();
    for (size_t i = 0; i < entries->count; i++) {
        const size_t length = strcspn(entries->items[i], "=");
        AUTO_FREE char *name = strndup(entries->items[i], length);
        json_object_set_new(env, name, json_text(entries->items[i] + length + 1));
    }
    return env;
}

static json_t *describe_verdict(const struct verdict *verdict)
{
    return json_pack("{s:s, s:s}", "verdict", verdict->safe ? "safe" : "unsafe", "reason",
                     verdict->reason);
}

static bool answer(struct preview *preview)
{
    const struct request *request = &preview->request;
    AUTO_STRV struct strv command = {0};
    AUTO_STRV struct strv env = {0};
    CLEANUP(findings_free) struct findings findings = {0};
    if (!command_plan(request, &command, &preview->err) ||
        !run_message_environment(request, &preview->policy, &preview->sandbox_env, &env,
                                 &preview->err))
        return false;
    findings_add_warnings(&findings, &preview->plan->facts);
    job_policy_warn(&preview->policy, &findings);
    const struct plan *plan = preview->plan;
    const bool bare = plan->confinement == CONFINEMENT_NONE;
    const struct strv *argv = bare                    ? &command
                              : plan_has_mounts(plan) ? &plan->argv
                                                      : &preview->seatbelt_argv;
    json_t *result = json_pack(
        "{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "platform",
        backend_platform_name(preview->platform), "executable",
        json_text(bare && request->script ? this_host->shell : argv->items[0]), "argv",
        json_texts(argv), "mounts", describe_mounts(&plan->mounts), "command", json_texts(&command),
        "env", describe_env(&env), "rules", rules_to_json(&preview->policy.rules), "paths",
        describe_paths(&preview->plan->facts), "warnings", findings_list(findings.warnings));
    json_object_update_new(result, describe_verdict(&preview->policy.verdict));
    if (preview->policy.remembered.count > 0)
        json_object_set_new(result, "remembered", grants_describe(&preview->policy.remembered));
    return call_reply(&preview->call, result);
}

static void free_preview(struct preview *preview)
{
    request_free(&preview->request);
    job_policy_free(&preview->policy);
    plan_release(&preview->plan);
    strv_free(&preview->seatbelt_argv);
    free(preview);
}

static void finish_plan(struct work *work)
{
    struct preview *preview = CONTAINER_OF(work, struct preview, work);
    preview->call.connection->tasks--;
    if (!preview->ok || !answer(preview))
        call_fail(&preview->call, &preview->err);
    free_preview(preview);
}

static void on_grants_read(struct grants_waiter *waiter)
{
    struct preview *preview = CONTAINER_OF(waiter, struct preview, grants);
    job_policy_conceal(&preview->request);
    if (!job_policy_resolve(&preview->request, &preview->policy, &preview->err)) {
        finish_plan(&preview->work);
        return;
    }
    preview->policy.open_sandbox = NULL;
    worker_submit(&preview->work);
}

bool method_plan(struct call *call, json_t *params, struct error *err)
{
    struct preview *preview = calloc(1, sizeof(*preview));
    if (!preview)
        return error_no_memory(err);
    const struct request *request = &preview->request;
    preview->grants.done = on_grants_read;
    preview->work = (struct work){.run = make_plan, .done = finish_plan, .background = true};
    if (!params_request(params, REQUEST_PLAN, &preview->request, err) ||
        !(grants_refresh(request->workspace ? request->workspace : request->cwd,
                         &preview->grants) ||
          error_no_memory(err))) {
        free_preview(preview);
        return false;
    }
    preview->platform =
        request->platform == PLATFORM_HOST ? this_host->backend.platform : request->platform;
    preview->call = *call;
    call->connection->tasks++;
    return true;
}

bool method_classify(struct call *call, json_t *params, struct error *err)
{
    CLEANUP(request_free) struct request request = {0};
    struct verdict verdict;
    if (!params_request(params, REQUEST_CLASSIFY, &request, err))
        return false;
    classify(&(struct classify_input){.script = request.script,
                                      .argv = &request.argv,
                                      .workspace = request.workspace,
                                      .cwd = request.cwd,
                                      .env = &request.env,
                                      .tools = job_policy_tools()},
             &verdict);
    return call_reply(call, describe_verdict(&verdict));
}
