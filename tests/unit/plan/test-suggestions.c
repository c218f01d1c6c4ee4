/* Which grant is suggested, and what is read from a command's output. */
#include "src/base/json.h"
#include "src/plan/findings.h"
#include "src/policy/suggest.h"
#include "src/policy/symptoms.h"
#include "tests/unit/unit.h"

#include <string.h>

static const struct {
    const char *policy, *host, *profile; /* NULL where no profile should be suggested */
} hosts[] = {
    {NULL, "registry.npmjs.org", "npm"},
    {NULL, "registry.npmjs.org:443", "npm"},
    {NULL, "registry.npmjs.org:80", NULL},
    {NULL, "files.pythonhosted.org", "pypi"},
    {NULL, "index.crates.io", "crates"},
    {NULL, "proxy.golang.org", "go"},
    {NULL, "github.com:443", "github"},
    {NULL, "github.com", "github"},
    {NULL, "github.com:22", "ssh"},
    {NULL, "repo.maven.apache.org", "maven"},
    {NULL, "conda.anaconda.org", "conda"},
    {NULL, "api.nuget.org", "nuget"},
    {NULL, "index.rubygems.org", "rubygems"},
    {NULL, "a.test", NULL},
    {NULL, "PUT registry.npmjs.org:443/a", NULL},
    {"{\"version\":1,\"widen\":{\"network\":false,\"profile\":[\"npm\",\"npm-read\"]}}",
     "PUT registry.npmjs.org:443/a", "npm"},
    {"{\"version\":1,\"widen\":{\"profile\":[\"go-read\"]}}", "proxy.golang.org:443", "go-read"},
    {"{\"version\":1,\"widen\":{\"network\":true,\"profile\":[\"go\"]}}", "pypi.org", NULL},
    {"{\"version\":1,\"profiles\":{\"all\":{\"network\":\"full\"}}}", "a.test", NULL},
};

START_TEST(a_host_gets_the_narrowest_permitted_profile)
{
    struct error err;
    const char *text = hosts[_i].policy;
    struct policy *policy = policy_parse(text, text ? strlen(text) : 0, "p", "/home/u", &err);
    ck_assert_msg(policy, "%s", err.text);
    const struct request request = {.mode = MODE_WORKSPACE_WRITE, .cwd = (char *)"/w"};
    AUTO_JSON json_t *grant = findings_host_grant(hosts[_i].host);
    AUTO_JSON json_t *chosen = suggest_grant(policy, &request, grant);
    if (hosts[_i].profile)
        ck_assert_pstr_eq(json_string_value(json_object_get(chosen, "profile")), hosts[_i].profile);
    else
        ck_assert(json_equal(chosen, grant));
    policy_free(policy);
}

static const struct {
    const char *output, *path;
} outputs[] = {
    {"touch: cannot touch \u2018a b\u2019: Read-only file system\r\n", "a b"},
    {"/bin/sh: 1: cannot create x: Read-only file system", "x"},
    {"sh: can't create /a/b c: Read-only file system", "/a/b c"},
    {"Error: EROFS: read-only file system, copyfile '/a' -> '/b'", "/b"},
    {"java.io.FileNotFoundException: /a/b.lck (Read-only file system)", "/a/b.lck"},
    {"go: mkdir /a/b: read-only file system", "/a/b"},
    {"error: failed to create directory `/a`\n\nCaused by:\n  Read-only file system (os error 30)",
     "/a"},
    {"tool: Read-only file system", NULL},
};

START_TEST(the_path_of_a_refused_write_is_found)
{
    CLEANUP(symptoms_free) struct symptoms symptoms = {0};
    symptoms_find(outputs[_i].output, false, &symptoms);
    ck_assert_uint_eq(symptoms.count, 0);
    symptoms_find(outputs[_i].output, true, &symptoms);
    ck_assert_uint_eq(symptoms.count, 1);
    const struct strv *paths = &symptoms.items[0].paths;
    ck_assert_pstr_eq(paths->count ? paths->items[0] : NULL, outputs[_i].path);
}

START_TEST(only_a_whole_name_counts)
{
    ck_assert(symptoms_name_host("see http://A.test/x", "a.test"));
    ck_assert(symptoms_name_host("no a.test.", "a.test"));
    ck_assert(!symptoms_name_host("data.test a.test.js b.a.test a.tests", "a.test"));
}

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, a_host_gets_the_narrowest_permitted_profile, 0, COUNT_OF(hosts));
    tcase_add_loop_test(tests, the_path_of_a_refused_write_is_found, 0, COUNT_OF(outputs));
    tcase_add_test(tests, only_a_whole_name_counts);
}
