/* The methods that say what would happen, and run nothing. */
#include "daemon/methods/methods.h"

#include "daemon/jobs/order.h"
#include "daemon/server.h"
#include "proto/params.h"
#include "src/base/json.h"
#include "src/plan/bwrap.h"
#include "src/plan/command.h"
#include "src/plan/seatbelt.h"

#include <string.h>

/* Stand-ins for what a real Seatbelt sandbox gets when it starts. */
#define SAMPLE_TEMP_DIR "/private/tmp/sbx.XXXXXXXX"
#define SAMPLE_CREDENTIAL "CREDENTIAL"

struct planning {
    struct work work;
    struct call call;
    struct request request;
    struct terms terms;
    enum platform platform;

    struct facts facts;
    struct surroundings surroundings;
    struct strv argv;
    struct mounts mounts;
    bool ok;
    struct error err;
};

static bool plan_sandbox(struct planning *planning)
{
    const struct rules *rules = &planning->terms.rules;
    const struct facts *facts = &planning->facts;
    struct surroundings *surroundings = &planning->surroundings;
    const char *init = server.own.init_program;
    surroundings->proxy_port = launch_proxy_port(&rules->network);
    if (planning->platform == PLATFORM_LINUX) {
        const struct bwrap_input input = {rules, facts, backend_bwrap(&server.backend), init};
        surroundings->confinement = CONFINEMENT_BUBBLEWRAP;
        return bwrap_plan(&input, &planning->argv, &planning->err) &&
               mounts_plan(rules, facts, &planning->mounts, &planning->err);
    }
    const struct seatbelt_input input = {rules, facts, init, SAMPLE_TEMP_DIR,
                                         surroundings->proxy_port};
    surroundings->confinement = CONFINEMENT_SEATBELT;
    surroundings->temp_dir = SAMPLE_TEMP_DIR;
    surroundings->credential = SAMPLE_CREDENTIAL;
    return seatbelt_plan(&input, &planning->argv, &planning->err);
}

static void make_plan(struct work *work)
{
    struct planning *planning = CONTAINER_OF(work, struct planning, work);
    const struct rules *rules = &planning->terms.rules;
    CLEANUP(scan_free) struct scan scan = {0};
    const struct survey_input input = {
        .rules = rules, .own = &server.own, .scan = &scan, .dry = true};
    enum confinement confinement = CONFINEMENT_NONE;
    const char *program = NULL;
    planning->surroundings.facts = &planning->facts;
    planning->ok =
        (planning->platform != PLATFORM_OTHER ||
         backend_choose(&server.backend, rules->mode, &confinement, &program, &planning->err)) &&
        survey_run(&input, &planning->facts, &planning->err) &&
        (rules->mode == MODE_DANGER_FULL_ACCESS || plan_sandbox(planning));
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

static bool answer(struct planning *planning)
{
    const struct request *request = &planning->request;
    AUTO_STRV struct strv command = {0};
    AUTO_STRV struct strv env = {0};
    CLEANUP(findings_free) struct findings findings = {0};
    if (!command_plan(request, &command, &planning->err) ||
        !order_environment(request, &planning->terms, &planning->surroundings, &env,
                           &planning->err))
        return false;
    findings_add_warnings(&findings, &planning->facts);
    const bool bare = planning->argv.count == 0;
    const struct strv *argv = bare ? &command : &planning->argv;
    json_t *plan =
        json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "platform",
                  backend_platform_name(planning->platform), "executable",
                  json_text(bare && request->script ? server.shell : argv->items[0]), "argv",
                  json_texts(argv), "mounts", describe_mounts(&planning->mounts), "command",
                  json_texts(&command), "env", describe_env(&env), "rules",
                  rules_to_json(&planning->terms.rules), "paths", describe_paths(&planning->facts),
                  "warnings", findings_list(findings.warnings));
    json_object_update_new(plan, describe_verdict(&planning->terms.verdict));
    return call_reply(&planning->call, plan);
}

static void free_planning(struct planning *planning)
{
    request_free(&planning->request);
    terms_free(&planning->terms);
    facts_free(&planning->facts);
    strv_free(&planning->argv);
    mounts_free(&planning->mounts);
    free(planning);
}

static void finish_plan(struct work *work)
{
    struct planning *planning = CONTAINER_OF(work, struct planning, work);
    planning->call.connection->chores--;
    if (!planning->ok || !answer(planning))
        call_fail(&planning->call, &planning->err);
    free_planning(planning);
}

bool method_plan(struct call *call, json_t *params, struct error *err)
{
    struct planning *planning = calloc(1, sizeof(*planning));
    if (!planning)
        return error_no_memory(err);
    if (!params_request(params, REQUEST_PLAN, &planning->request, err) ||
        !terms_settle(&planning->request, &planning->terms, err)) {
        free_planning(planning);
        return false;
    }
    planning->terms.resident = NULL;
    planning->platform = planning->request.platform == PLATFORM_HOST ? server.backend.platform
                                                                     : planning->request.platform;
    planning->call = *call;
    call->connection->chores++;
    planning->work = (struct work){.run = make_plan, .done = finish_plan, .background = true};
    worker_submit(&planning->work);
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
                                      .env = &request.env},
             &verdict);
    return call_reply(call, describe_verdict(&verdict));
}
