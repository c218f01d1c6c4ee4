/* Policies, requests and rules from JSON in which ' stands for ". What these return lives until
 * the test's process ends. */
#pragma once

#include "proto/params.h"
#include "src/base/json.h"
#include "src/policy/rules.h"
#include "tests/unit/unit.h"

#include <string.h>

#define HOME "/home/u"
#define TOOL_SETTINGS                                                                              \
    "'.agents','.codex','.claude','.mcp.json','.gemini','.cursor','.opencode','opencode.json',"    \
    "'opencode.jsonc','.hg/hgrc','.hg/hgrc-not-shared','.hg/sharedpath',"                          \
    "'.jj/workspace-config.toml','.jj/workspace-config-id','.jj/repo/config.toml',"                \
    "'.jj/repo/config-id','.jj/repo/store/git_target','.jj/repo/store/git/config',"                \
    "'.jj/repo/store/git/commondir','.jj/repo/store/git/hooks'"
#define ADD_TABLE(tests, test, table) tcase_add_loop_test(tests, test, 0, (int)COUNT_OF(table))

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr(text, part) != NULL, "expected [%s] in [%s]", part, text)

/* Keeps an allocation reachable, so that only the product's leaks are reported. */
void *keep(void *allocated);

const char *fmt(const char *format, ...) PRINTF_LIKE(1, 2);
const char *repeat(const char *text, size_t times);
const char *strict(const char *loose);
json_t *loose_json(const char *loose);
const char *dump(const json_t *value);

/* A file of the source tree. */
const char *source_text(const char *path);
json_t *source_json(const char *path);

/* Parses strict text as "p.json", with HOME as the home directory. */
const struct policy *try_policy(const char *text, struct error *err);

/* A valid version-1 policy with these further members. */
const struct policy *policy_with(const char *members);

/* A valid exec in workspace_write in /w, with these members laid over its params. */
const struct request *request_with(const char *members);

const struct rules *try_rules(const struct policy *policy, const char *members, struct error *err);
const struct rules *rules_with(const struct policy *policy, const char *members);

/* Each of the members has exactly that value in rules_to_json. */
void assert_rules(const struct rules *rules, const char *members);
