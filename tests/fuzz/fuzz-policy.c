/* Any text is refused at one of its own lines, or is a policy that requests can be merged into. */
#include "src/base/json.h"
#include "src/policy/rules.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void check_error(const struct error *err, const uint8_t *data, size_t size)
{
    size_t lines = 1;
    for (size_t i = 0; i < size; i++)
        lines += data[i] == '\n';
    FUZZ_CHECK(text_starts_with(err->text, "p:"));
    char *cause = NULL;
    const size_t line = strtoul(err->text + strlen("p:"), &cause, 10);
    FUZZ_CHECK(line >= 1 && line <= lines && text_starts_with(cause, ": ") && cause[2]);
    for (; *cause; cause++)
        FUZZ_CHECK((unsigned char)*cause >= ' ');
}

static void check_rules(const struct policy *policy, enum mode mode, const char *profile)
{
    struct request request = {.mode = mode, .has_mode = true, .cwd = strdup("/w")};
    if (profile)
        strv_add(&request.profiles, profile);
    struct rules rules;
    struct error err = {0};
    if (rules_resolve(policy, &request, &rules, &err)) {
        AUTO_JSON json_t *shown = rules_to_json(&rules);
        FUZZ_CHECK(shown && rules.mode == mode);
        FUZZ_CHECK(mode != MODE_READ_ONLY ||
                   (rules.writable_roots.count == 0 && !rules.git_commit));
        for (size_t i = 0; i < rules.carve_outs.count; i++)
            FUZZ_CHECK(rules.carve_outs.items[i][0] != '/');
        rules_free(&rules);
    } else {
        FUZZ_CHECK(profile || err.code == ERROR_POLICY_DENIED);
    }
    request_free(&request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err = {0};
    struct policy *policy = policy_parse((const char *)data, size, "p", "/home/u", &err);
    if (!policy)
        check_error(&err, data, size);
    for (enum mode mode = MODE_READ_ONLY; policy && mode < MODE_COUNT; mode++) {
        check_rules(policy, mode, NULL);
        check_rules(policy, mode, "browser");
    }
    policy_free(policy);
    return 0;
}
