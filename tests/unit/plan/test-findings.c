/* The denials, changes and warnings of a result. */
#include "src/base/json.h"
#include "src/plan/findings.h"
#include "tests/unit/plan/sketch.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

#define AUTO_FINDINGS CLEANUP(findings_free)

/* `wanted` has sorted keys, and ' for ". */
static void expect_json(const json_t *value, const char *wanted)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
    ck_assert_ptr_nonnull(text);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    ck_assert_str_eq(text, wanted);
}

static const struct fact surveyed[] = {
    FACT("/w/.git", READ_ONLY, REPOSITORY, DIRECTORY),
    FACT("/w/a/.git", READ_ONLY, REPOSITORY, DIRECTORY),
    FACT("/w/m", READ_ONLY, CARVE_OUT, DIRECTORY),
    FACT("/w/.env", HIDDEN, ENV_FILE, REGULAR),
    FACT("/w/sbxd", READ_ONLY, SBX, REGULAR),
    FACT("/home/u/.ssh", HIDDEN, CREDENTIAL, DIRECTORY),
    {0},
};

#define MODE "'mode':'workspace_write'"

static const struct {
    bool writes, in_place;
    const char *path, *rule, *grant;
} writes[] = {
    {true, false, "/o/new", "outside_workspace", "{'allow_write':['/o']}"},
    {true, true, "/o/old", "outside_workspace", "{'allow_write':['/o/old']}"},
    {true, false, "/w/m/a/b", "carve_out", "{'allow_write':['m']}"},
    {true, true, "/w/.env", "env_file", "{'allow_write':['.env']}"},
    {true, false, "/w/.git/index.lock", "repository", "{'profile':'git-commit'}"},
    {true, false, "/w/.git/hooks/a", "repository", "{'allow_write':['.git/hooks']}"},
    {true, false, "/w/a/.git/index.lock", "repository", "{'allow_write':['a/.git']}"},
    {true, true, "/w/sbxd", "sbx", "null"},
    {true, false, "/home/u/.ssh/key", "credential", "null"},
    {true, false, "/home/u/new", "outside_workspace", "null"},
    {true, false, "/home/new", "outside_workspace", "null"},
    {true, false, "/new", "outside_workspace", "null"},
    {true, true, "/proc/sys/a", "outside_workspace", "null"},
    {true, true, "/sys/a", "outside_workspace", "null"},
    {true, false, "/dev/a", "outside_workspace", "null"},
    {false, false, "/w/new", "read_only", "{" MODE "}"},
    {false, false, "/o/new", "read_only", "{'allow_write':['/o']," MODE "}"},
    {false, false, "/w/m/a", "carve_out", "{'allow_write':['m']," MODE "}"},
    {false, false, "/w/.git/index.lock", "repository", "{" MODE ",'profile':'git-commit'}"},
    {false, false, "/home/u/.ssh/key", "credential", "null"},
    {false, false, "/new", "read_only", "null"},
};

START_TEST(a_refused_write_names_its_rule_and_the_narrowest_grant)
{
    AUTO_FACTS struct facts facts = sketch("/w", writes[_i].writes, surveyed);
    AUTO_FINDINGS struct findings findings = {0};
    AUTO_BUF struct buf wanted = {0};
    findings_deny_write(&findings, &facts, writes[_i].path, writes[_i].in_place);
    buf_printf(&wanted, "[{'grant':%s,'kind':'write','rule':'%s','target':'%s'}]", writes[_i].grant,
               writes[_i].rule, writes[_i].path);
    expect_json(findings.denials, wanted.data);
}

START_TEST(a_guard_is_no_repository_to_commit_to)
{
    AUTO_FACTS struct facts facts =
        sketch("/w", true, (struct fact[]){FACT("/w/.git", PLACEHOLDER, REPOSITORY, MISSING), {0}});
    AUTO_FINDINGS struct findings findings = {0};
    findings_deny_write(&findings, &facts, "/w/.git/HEAD", false);
    expect_json(json_object_get(json_array_get(findings.denials, 0), "grant"),
                "{'allow_write':['.git']}");
}

static const struct {
    const char *target;
    bool has_proxy, tcp;
    const char *rule, *grant;
} dialled[] = {
    {"192.0.2.1:443", false, true, "no_network", "{'network':{'allow':['192.0.2.1:443']}}"},
    {"192.0.2.1:443", false, false, "no_network", "{'network':'full'}"},
    {"[2001:db8::53]:5353", true, false, "bypassed_proxy", "{'network':'full'}"},
};

START_TEST(a_refused_address_names_its_rule_and_grant)
{
    AUTO_JSON json_t *grant = NULL;
    ck_assert_str_eq(
        findings_direct_rule(dialled[_i].target, dialled[_i].has_proxy, dialled[_i].tcp, &grant),
        dialled[_i].rule);
    expect_json(grant ? grant : json_null(), dialled[_i].grant);
}

START_TEST(a_denial_is_listed_once_and_can_be_taken_back)
{
    AUTO_FINDINGS struct findings findings = {0};
    findings_allow(&findings, "network", "a:1");
    for (int i = 0; i < 2; i++) {
        findings_deny(&findings, "network", "a:1", "r", findings_host_grant("a:1"));
        findings_deny(&findings, "socket", "a:1", "r", findings_host_grant(NULL));
        findings_deny(&findings, "network", "\xff", "r", findings_host_grant("b"));
    }
    findings_allow(&findings, "network", "a:1");
    expect_json(
        findings.denials,
        "[{'grant':null,'kind':'socket','rule':'r','target':'a:1'},"
        "{'grant':{'network':{'allow':['b']}},'kind':'network','rule':'r','target':'\uFFFD'}]");
}

START_TEST(a_full_list_warns_even_after_many_warnings_of_the_survey)
{
    AUTO_FACTS struct facts facts = {0};
    AUTO_FINDINGS struct findings findings = {0};
    for (int i = 0; i <= FINDINGS_MAX; i++)
        strv_addf(&facts.warnings, "unreadable number %d", i);
    findings_add_warnings(&findings, &facts);
    expect_json(json_array_get(findings.warnings, 0), "{'code':'unreadable','message':'number 0'}");
    const size_t before = json_array_size(findings.warnings);
    expect_json(json_array_get(findings.warnings, before - 1),
                "{'code':'truncated','message':'there were more warnings than are listed'}");
    for (size_t i = 0; i <= FINDINGS_MAX; i++) {
        ck_assert_uint_eq(json_array_size(findings.warnings), before);
        if (_i)
            findings_change(&findings, facts.warnings.items[i], "appeared", NULL);
        else
            findings_deny(&findings, "write", facts.warnings.items[i], "r", NULL);
    }
    ck_assert_uint_eq(json_array_size(_i ? findings.changes : findings.denials), FINDINGS_MAX);
    expect_json(json_object_get(json_array_get(findings.warnings, before), "code"), "'truncated'");
}

START_TEST(dropped_warnings_and_changes_are_reported_and_truncation_always_fits)
{
    AUTO_FINDINGS struct findings findings = {0};
    AUTO_FINDINGS struct findings more = {0};
    for (int i = 0; i < FINDINGS_MAX; i++) {
        char text[16];
        snprintf(text, sizeof(text), "/%d", i);
        findings_warn(&findings, "symlink", text);
        findings_change(&findings, text, "appeared", NULL);
    }
    ck_assert_uint_eq(json_array_size(findings.warnings), FINDINGS_MAX);
    findings_warn(&more, "symlink", "/more");
    findings_change(&more, "/more", "appeared", NULL);
    findings_warn(&more, "truncated", "output is missing");
    findings_merge(&findings, &more);
    static const char *const expected[] = {"'there were more changes than are listed'",
                                           "'there were more warnings than are listed'",
                                           "'output is missing'"};
    ck_assert_uint_eq(json_array_size(findings.warnings), FINDINGS_MAX + COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        expect_json(json_object_get(json_array_get(findings.warnings, FINDINGS_MAX + i), "message"),
                    expected[i]);
}

static const struct {
    struct fact before[3], after[3];
    const char *changes;
} comparisons[] = {
    {{FACT("/w/m", READ_ONLY, CARVE_OUT, MISSING)},
     {FACT("/w/m", READ_ONLY, CARVE_OUT, DIRECTORY), FACT("/w/m", HIDDEN, DENY_READ, DIRECTORY)},
     "[{'change':'appeared','path':'/w/m'}]"},
    {{FACT("/w/a/.env", HIDDEN, ENV_FILE, REGULAR), FACT("/w/c/.env", HIDDEN, ENV_FILE, REGULAR)},
     {FACT("/w/b/.env", HIDDEN, ENV_FILE, REGULAR), FACT("/w/c/.env", HIDDEN, ENV_FILE, REGULAR)},
     "[{'change':'removed','path':'/w/a/.env'},{'change':'appeared','path':'/w/b/.env'}]"},
    {{FACT("/w/.env", HIDDEN, ENV_FILE, REGULAR)},
     {{.path = (char *)"/w/.env",
       .role = FACT_HIDDEN,
       .origin = ORIGIN_ENV_FILE,
       .kind = FILE_REGULAR,
       .inode = 2}},
     "[{'change':'replaced','path':'/w/.env'}]"},
    {{LINK("/w/m", CARVE_OUT, "a")},
     {LINK("/w/m", CARVE_OUT, "b")},
     "[{'change':'replaced','path':'/w/m'}]"},
    {{FACT("/w/.git", PLACEHOLDER, REPOSITORY, MISSING)},
     {FACT("/w/.git", READ_ONLY, REPOSITORY, DIRECTORY)},
     "[{'change':'appeared','path':'/w/.git'}]"},
    {{{0}},
     {FACT("/w/.git", PLACEHOLDER, REPOSITORY, DIRECTORY), FACT("/g", WRITABLE, GRANT, DIRECTORY)},
     "[]"},
    {{{0}},
     {FACT("/home/u/.aws", HIDDEN, CREDENTIAL, DIRECTORY),
      FACT("/w/gh", HIDDEN, CREDENTIAL, DIRECTORY)},
     "[{'change':'appeared','path':'/w/gh'}]"},
};

START_TEST(two_surveys_give_the_changes_between_them)
{
    AUTO_FACTS struct facts before = sketch("/w", true, comparisons[_i].before);
    AUTO_FACTS struct facts after = sketch("/w", true, comparisons[_i].after);
    AUTO_FINDINGS struct findings findings = {0};
    findings_compare(&findings, &after, &after);
    findings_compare(&findings, &before, &after);
    AUTO_JSON json_t *changes = findings_list(findings.changes);
    expect_json(changes, comparisons[_i].changes);
}

static bool is_repeat(json_t **told, const char *code, const char *message, int workspace)
{
    char path[32];
    snprintf(path, sizeof(path), "/%d", workspace);
    AUTO_FINDINGS struct findings findings = {0};
    findings_warn(&findings, code, message);
    findings_mark_repeats(&findings, path, told);
    return json_is_true(json_object_get(json_array_get(findings.warnings, 0), "repeated"));
}

START_TEST(only_the_same_depth_warning_is_a_repeat_and_few_are_remembered)
{
    AUTO_JSON json_t *told = NULL;
    ck_assert(!is_repeat(&told, "scan_depth", "six", 0));
    ck_assert(is_repeat(&told, "scan_depth", "six", 0));
    ck_assert(!is_repeat(&told, "scan_depth", "three", 0));
    for (int i = 0; i < 2; i++)
        ck_assert(!is_repeat(&told, "hard_link", "six", 0));
    for (int i = 1; i <= FINDINGS_TOLD_MAX; i++)
        ck_assert(!is_repeat(&told, "scan_depth", "six", i));
    ck_assert_uint_eq(json_object_size(told), FINDINGS_TOLD_MAX);
    ck_assert(!is_repeat(&told, "scan_depth", "six", 0));
}

START_TEST(merging_repeats_nothing)
{
    AUTO_FINDINGS struct findings findings = {0};
    AUTO_FINDINGS struct findings more = {0};
    findings_change(&more, "/a", "evicted", "/b");
    findings_warn(&more, "scratch", "text");
    findings_merge(&findings, &more);
    findings_merge(&findings, &more);
    expect_json(findings.changes, "[{'change':'evicted','moved_to':'/b','path':'/a'}]");
    expect_json(findings.warnings, "[{'code':'scratch','message':'text'}]");
}

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, a_refused_write_names_its_rule_and_the_narrowest_grant, 0,
                        COUNT_OF(writes));
    tcase_add_test(tests, a_guard_is_no_repository_to_commit_to);
    tcase_add_loop_test(tests, a_refused_address_names_its_rule_and_grant, 0, COUNT_OF(dialled));
    tcase_add_test(tests, a_denial_is_listed_once_and_can_be_taken_back);
    tcase_add_loop_test(tests, a_full_list_warns_even_after_many_warnings_of_the_survey, 0, 2);
    tcase_add_test(tests, dropped_warnings_and_changes_are_reported_and_truncation_always_fits);
    tcase_add_loop_test(tests, two_surveys_give_the_changes_between_them, 0, COUNT_OF(comparisons));
    tcase_add_test(tests, only_the_same_depth_warning_is_a_repeat_and_few_are_remembered);
    tcase_add_test(tests, merging_repeats_nothing);
}
