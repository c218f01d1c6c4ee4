/* Any params are refused with a printable reason, or give a request that keeps its promises. */
#include "proto/params-grants.h"
#include "proto/params-kept.h"
#include "proto/params.h"
#include "src/base/json.h"
#include "src/policy/environment.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void check_error(const struct error *err)
{
    FUZZ_CHECK(err->code != ERROR_NONE && err->text[0] != '\0');
    for (const char *at = err->text; *at; at++)
        FUZZ_CHECK((unsigned char)*at >= ' ');
}

/* Under a policy that forbids widening, no request gains anything. */
static void check_rules(const struct request *request, bool locked)
{
    static const char text[] = "{\"version\":1,\"widen\":false}";
    struct error err = {0};
    struct policy *policy = policy_parse(locked ? text : NULL, strlen(text), "p", "/home/u", &err);
    struct rules rules;
    FUZZ_CHECK(policy);
    if (rules_resolve(policy, request, &rules, &err)) {
        FUZZ_CHECK(!locked || rules.mode == MODE_DANGER_FULL_ACCESS ||
                   (rules.allow_write.count + rules.writable_roots.count == 0 &&
                    rules.network.allow.count + rules.network.publish_count == 0 &&
                    rules.network.mode != NETWORK_FULL && !rules.git_commit));
        FUZZ_CHECK(!request->secrets == !rules.secrets.count && !(locked && request->secrets));
        FUZZ_CHECK(rules.hidden.count == request->deny_read.count);
        AUTO_STRV struct strv env = {0};
        const struct environment_input input = {
            .policy = policy, .rules = &rules, .requested = &request->env};
        FUZZ_CHECK(environment_build(&input, &env, &err));
        rules_free(&rules);
    } else {
        check_error(&err);
    }
    policy_free(policy);
}

static void check_request(json_t *params, enum request_method method)
{
    struct request request;
    struct error err = {0};
    if (!params_request(params, method, &request, &err)) {
        check_error(&err);
        return;
    }
    FUZZ_CHECK(method == REQUEST_OPEN || !request.script != !request.argv.count);
    FUZZ_CHECK(!request.cwd || request.cwd[0] == '/');
    if (method != REQUEST_CLASSIFY && !request.sandbox) {
        FUZZ_CHECK(request.has_mode && request.cwd);
        check_rules(&request, false);
        check_rules(&request, true);
    }
    request_free(&request);
}

static void check_target(bool valid, const struct job_target *target, const struct error *err)
{
    if (valid)
        FUZZ_CHECK(!target->id != !target->job);
    else
        check_error(err);
}

static void check_controls(json_t *params)
{
    struct error err = {0};
    struct job_target target;
    AUTO_BUF struct buf data = {0};
    const char *text = NULL;
    check_target(params_cancel(params, &target, &err), &target, &err);
    check_target(params_signal(params, &target, &(int){0}, &err), &target, &err);
    check_target(params_resize(params, &target, &(struct terminal_size){0}, &err), &target, &err);
    check_target(params_approve(params, &target, &(enum approval_answer){0}, &err), &target, &err);
    check_target(params_write(params, &target, &data, &(bool){0}, &err), &target, &err);
    struct grants_params grants;
    for (int revokes = 0; revokes < 2; revokes++)
        if (params_grants(params, revokes, &grants, &err))
            request_free(&grants.request);
    struct kept_params kept;
    FUZZ_CHECK(!params_output(params, &kept, &err) || kept.job);
    FUZZ_CHECK(!params_wait(params, &kept, &err) || kept.job);
    FUZZ_CHECK(!params_close(params, &text, &err) || text);
    FUZZ_CHECK(!params_prune(params, &text, &(uint64_t){0}, &err) || !text || text[0] == '/');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_JSON json_t *params =
        json_loadb((const char *)data, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    for (enum request_method method = REQUEST_EXEC; method <= REQUEST_CLASSIFY; method++)
        check_request(params, method);
    check_controls(params);
    return 0;
}
