/* A request may always tighten, and may widen unless the policy forbids it. */
#include "tests/unit/policy/support.h"

#define READ_ONLY "'mode':'read_only'"
#define FULL_ACCESS "'mode':'danger_full_access'"
#define LOCKED "'widen':false"
#define OTHER_SCRATCH                                                                              \
    "'node_modules/.tmp','node_modules/.vitest','node_modules/.astro','node_modules/.mf'"
#define OTHER_CARVE_OUTS "'.next'," TOOL_SETTINGS

static const struct {
    const char *policy, *request, *rules;
} merges[] = {
    /* Defaults */
    {"", "",
     "'workspace':'/w','cwd':'/w','network':'none','approval':'never','limits':{},"
     "'carve_outs':['.git','data/agent-sessions','node_modules'," OTHER_CARVE_OUTS "],"
     "'scratch':['node_modules/.vite-temp','node_modules/.vite','node_modules/"
     ".cache'," OTHER_SCRATCH "],"
     "'guarded':['.git'],'allow_write':[],'writable_roots':[],'sockets':[],'devices':[],"
     "'git_commit':false,'nested_userns':false"},
    {"", "'cwd':'/elsewhere','workspace':'/w'", "'workspace':'/w','cwd':'/elsewhere'"},
    {"'writable_roots':['/a'],'git_commit':true", READ_ONLY,
     "'writable_roots':[],'guarded':[],'git_commit':false,'network':'none'"},
    {"'deny_read':['/a'],'limits':{'processes':5}", FULL_ACCESS ",'explain':true",
     "'network':'full','carve_outs':[],'deny_read':[],'explain':false,'limits':{'processes':5}"},

    /* Tightening, under a policy that forbids all widening */
    {LOCKED, "'deny_read':['a/','~/b','/c','./$d']", "'hidden':['/w/a','/home/u/b','/c','/w/$d']"},
    {LOCKED ",'allow_read':['/a']", "'deny_read':['/a']", "'hidden':['/a'],'deny_read':[]"},
    {LOCKED, "'approval':'unsafe','explain':true", "'approval':'unsafe','explain':true"},
    {LOCKED ",'approval':'unsafe'", "'approval':'never'", "'approval':'unsafe'"},
    {LOCKED ",'limits':{'memory':10,'processes':10,'cpu_time':10}",
     "'limits':{'memory':5,'processes':50,'file_size':3}",
     "'limits':{'memory':5,'processes':10,'cpu_time':10,'file_size':3}"},
    {LOCKED ",'network':'full'", "", "'network':'full'"},
    {LOCKED ",'network':'full'", "'network':'none'", "'network':'none'"},
    {LOCKED ",'network':'full'", "'network':{'allow':['a.test']}",
     "'network':{'allow':['a.test'],'deny':[],'publish':[]}"},
    {LOCKED ",'network':{'allow':['*.a.test']}", "'network':'none'", "'network':'none'"},
    {LOCKED ",'network':{'allow':['*.a.test']}",
     "'network':{'allow':['x.a.test'],'deny':['y.a.test']}",
     "'network':{'allow':['*.a.test','x.a.test'],'deny':['y.a.test'],'publish':[]}"},
    {LOCKED ",'network':{'publish':[80]}", "'network':{'publish':[80]}",
     "'network':{'allow':[],'deny':[],'publish':['80:80']}"},
    {LOCKED ",'profiles':{'p':{'deny_read':['a'],'network':{'deny':['a.test']}}}", "'profile':'p'",
     "'deny_read':['/w/a'],'network':'none'"},

    /* Widening */
    {"", "'allow_write':['node_modules/']",
     "'allow_write':['node_modules'],'scratch':[],"
     "'carve_outs':['.git','data/agent-sessions'," OTHER_CARVE_OUTS "]"},
    {"", "'allow_write':['/w/.git']",
     "'guarded':[],'carve_outs':['data/agent-sessions','node_modules'," OTHER_CARVE_OUTS "]"},
    {"", "'allow_write':['.','data','node_modules/.cache/x']",
     "'carve_outs':['.git','data/agent-sessions','node_modules'," OTHER_CARVE_OUTS "],"
     "'scratch':['node_modules/.vite-temp','node_modules/.vite'," OTHER_SCRATCH "]"},
    {"", "'allow_write':['~/a','../b']", "'allow_write':['/home/u/a','/w/../b']"},
    {"", "'cwd':'/w*','allow_write':['/w*/a']", "'allow_write':['/w*/a']"},
    {"", "'network':'full'", "'network':'full'"},
    {"'network':{'deny':['b.test']}", "", "'network':'none'"},
    {"'network':{'deny':['b.test']}", "'network':{'allow':['b.test']}",
     "'network':{'allow':['b.test'],'deny':['b.test'],'publish':[]}"},
    {"'widen':{'network':['*.a.test']}", "'network':{'allow':['x.a.test:1']}",
     "'network':{'allow':['x.a.test:1'],'deny':[],'publish':[]}"},
    {"'widen':{'network':false}", "'allow_write':['a']", "'allow_write':['a']"},
    {LOCKED ",'writable_roots':['/a']", "", "'writable_roots':['/a']"},

    /* Carve-outs */
    {"'carve_outs':{'add':['v'],'lift':['.git','node_modules']}", "",
     "'carve_outs':['v','data/agent-sessions'," OTHER_CARVE_OUTS "],'guarded':[],'scratch':[]"},
    {"'guarded':['.claude'],'scratch':['.next/cache']", "",
     "'guarded':['.claude'],'scratch':['.next/cache']"},
    {"'scratch':{'add':['.next/cache','node_modules/.vite']}", "",
     "'scratch':['.next/cache','node_modules/.vite','node_modules/.vite-temp','node_modules/"
     ".cache'," OTHER_SCRATCH "]"},

    /* Profiles */
    {LOCKED, "'profile':'private-home'", "'private_home':true,'allow_read':[]"},
    {"'widen':{'network':false}", "'profile':['next','gpu']", "'writable_roots':['.next']"},
    {"'widen':{'allow_write':false}", "'profile':['maven','conda','nuget','rubygems']",
     "'writable_roots':[],'devices':[]"},
    {"", "'profile':'git-commit'", "'git_commit':true,'guarded':['.git'],'network':'none'"},
    {"", "'profile':'git-commit'," READ_ONLY, "'git_commit':false"},
    {"", "'profile':'npm','network':'none'",
     "'network':'none','carve_outs':['.git','data/agent-sessions'," OTHER_CARVE_OUTS "]"},
    {"'profiles':{'npm':{'sockets':['/s']}}", "'profile':'npm'",
     "'sockets':['/s'],'writable_roots':[],'network':'none'"},
    {"'sockets':['/s'],'profiles':{'p':{'sockets':['/s','/t'],'network':{'allow':['a.test']}},"
     "'q':{'devices':['/dev/d'],'nested_userns':true,'network':{'publish':[1]}}}",
     "'profile':['p','q','p']",
     "'sockets':['/s','/t'],'devices':['/dev/d'],'nested_userns':true,"
     "'network':{'allow':['a.test'],'deny':[],'publish':['1:1']}"},
    {"'profiles':{'p':{'sockets':['/s']}}", "", "'sockets':[]"},
    {"'widen':{'allow_write':false},'profiles':{'p':{'writable_roots':['/a']}}", "'profile':'p'",
     "'writable_roots':['/a']"},
    {"'widen':{'allow_write':false,'profile':['git-commit']}", "'profile':'git-commit'",
     "'git_commit':true"},
};

START_TEST(policy_and_request_merge)
{
    assert_rules(rules_with(policy_with(merges[_i].policy), merges[_i].request), merges[_i].rules);
}

#define PROFILE(members) LOCKED ",'profiles':{'p':{" members "}}", "'profile':'p'"

static const struct {
    const char *policy, *request, *message;
} forbidden[] = {
    {"'modes':['read_only','workspace_write']", FULL_ACCESS, "use read_only or workspace_write"},
    {"'modes':['read_only']", "", "`modes` does not permit workspace_write"},
    {LOCKED, "'allow_write':['a']", "`widen.allow_write`"},
    {LOCKED, "'network':'full'", "`widen.network`"},
    {LOCKED, "'network':'full'," READ_ONLY, "`widen.network`"},
    {LOCKED, "'network':{'allow':['a.test']}", "ask for a.test"},
    {LOCKED, "'network':{'publish':[80]}", "a published port"},
    {LOCKED ",'network':{'publish':[80]}", "'network':{'publish':['80:81']}", "a published port"},
    {LOCKED, "'profile':'git-commit'", "`widen.profile`"},
    {PROFILE("'writable_roots':['/a']"), "`widen.profile`"},
    {PROFILE("'allow_read':['/a']"), "`widen.profile`"},
    {PROFILE("'sockets':['/a']"), "`widen.profile`"},
    {PROFILE("'devices':['/dev/a']"), "`widen.profile`"},
    {PROFILE("'network':'full'"), "`widen.profile`"},
    {PROFILE("'network':{'allow':['a.test']}"), "`widen.profile`"},
    {PROFILE("'network':{'publish':[80]}"), "`widen.profile`"},
    {PROFILE("'git_commit':true"), "`widen.profile`"},
    {PROFILE("'nested_userns':true"), "`widen.profile`"},
    {"'widen':{'profile':['go']}", "'profile':['go','npm']", "the profile \"npm\""},
    {"'widen':{'allow_write':false}", "'profile':'git-commit'", "`widen.allow_write`"},
    {"'widen':{'allow_write':false}", "'profile':'npm'", "`widen.allow_write`"},
    {"'widen':{'allow_write':false}", "'profile':'next'", "`widen.allow_write`"},
    {"'widen':{'allow_write':false}", "'profile':'gpu'", "`widen.allow_write`"},
    {LOCKED, "'profile':'gpu'", "`widen.profile`"},
    {"'widen':{'network':false}", "'profile':'maven'", "`widen.network`"},
    {"'widen':{'network':false}", "'profile':'conda'", "`widen.network`"},
    {"'widen':{'network':false}", "'profile':'nuget'", "`widen.network`"},
    {"'widen':{'network':false}", "'profile':'rubygems'", "`widen.network`"},
    {"'widen':{'network':false}", "'profile':'github'", "`widen.network`"},
    {"'widen':{'network':['a.test:443']}", "'network':{'allow':['a.test']}", "ask for a.test"},
    {"'widen':{'network':['*.a.test']}", "'network':{'allow':['evila.test']}", "evila.test"},
    {"'network':{'deny':['a.test']}", "'network':'full'", "denies a.test"},
};

START_TEST(the_policy_forbids_widening)
{
    struct error err = {0};
    ck_assert_ptr_null(try_rules(policy_with(forbidden[_i].policy), forbidden[_i].request, &err));
    ck_assert_int_eq(err.code, ERROR_POLICY_DENIED);
    assert_contains(err.text, forbidden[_i].message);
    rules_with(policy_with("'profiles':{'p':{}}"), forbidden[_i].request);
}

static const struct {
    const char *request, *message;
} unenforceable[] = {
    {FULL_ACCESS ",'deny_read':['a']", "`deny_read` cannot be enforced"},
    {FULL_ACCESS ",'network':'none'", "`network` other than"},
    {FULL_ACCESS ",'network':{'allow':['a.test']}", "`network` other than"},
    {FULL_ACCESS ",'profile':'p'", "`profile` with `deny_read`"},
    {FULL_ACCESS ",'profile':'private-home'", "private-home cannot be enforced"},
    {READ_ONLY ",'allow_write':['a']", "`allow_write` cannot be used in read_only"},
    {"'deny_read':['*.pem']", "`deny_read` has \"*.pem\": a pattern"},
    {"'deny_read':['$HOME/a']", "`deny_read` has \"$HOME/a\": variables"},
    {"'allow_write':['/a/{b,c}']", "`allow_write` has"},
    {"'profile':'nmp'", "`profile` names \"nmp\", which is no profile; there are: p, git-commit"},
    {"'network':{'allow':['localhost']}", "name the port"},
    {"'profile':'p','network':{'publish':['80:81']}", "published twice"},
};

START_TEST(a_restriction_is_never_ignored)
{
    const struct policy *policy =
        policy_with("'profiles':{'p':{'deny_read':['a'],'network':{'publish':[80]}}}");
    struct error err = {0};
    ck_assert_ptr_null(try_rules(policy, unenforceable[_i].request, &err));
    ck_assert_int_eq(err.code, ERROR_INVALID_PARAMS);
    assert_contains(err.text, unenforceable[_i].message);
}

static const char *const registries[] = {"maven", "conda",  "nuget", "rubygems", "npm",
                                         "pypi",  "crates", "go",    "github"};

START_TEST(a_registry_profile_grants_only_https_to_named_hosts)
{
    const struct rules *rules = rules_with(policy_with(""), fmt("'profile':'%s'", registries[_i]));
    ck_assert(rules->network.mode == NETWORK_ALLOWLIST && rules->network.allow.count > 0);
    for (size_t i = 0; i < rules->network.allow.count; i++) {
        const char *host = rules->network.allow.items[i];
        ck_assert(!strchr(host, '*') && strstr(host, ":443"));
    }
    assert_rules(rules, "'git_commit':false,'allow_read':[],'sockets':[]");
}

START_TEST(rules_made_read_only_keep_what_they_hide)
{
    struct rules rules = {0};
    ck_assert(rules_copy(&rules, rules_with(policy_with("'deny_read':['/a']"),
                                            "'profile':['npm','git-commit'],'allow_write':['/b'],"
                                            "'deny_read':['/c']")));
    rules_make_read_only(&rules);
    assert_rules(&rules, READ_ONLY ",'network':'none','allow_write':[],'writable_roots':[],"
                                   "'git_commit':false,'deny_read':['/a'],'hidden':['/c']");
    rules_free(&rules);
}

START_TEST(rules_made_read_only_lose_every_other_way_to_act)
{
    static const char *const grants[] = {"'sockets':['/a']", "'devices':['/dev/kvm']",
                                         "'nested_userns':true", "'network':{'allow':['a.test']}"};
    ck_assert(!rules_only_read(rules_with(policy_with(""), "")));
    ck_assert(rules_only_read(rules_with(policy_with(""), READ_ONLY)));
    for (size_t i = 0; i < COUNT_OF(grants); i++) {
        struct rules rules = {0};
        ck_assert(rules_copy(&rules, rules_with(policy_with(grants[i]), READ_ONLY)));
        ck_assert(!rules_only_read(&rules));
        rules_make_read_only(&rules);
        assert_rules(&rules, "'network':'none','sockets':[],'devices':[],'nested_userns':false");
        ck_assert(rules_only_read(&rules));
        rules_free(&rules);
    }
}

static bool same_key(const struct rules *a, const struct rules *b)
{
    AUTO_BUF struct buf first = {0};
    AUTO_BUF struct buf second = {0};
    rules_key(a, &first);
    rules_key(b, &second);
    return first.length == second.length && memcmp(first.data, second.data, first.length) == 0;
}

/* The key chooses a sandbox that was built ahead, so it must miss no difference. */
START_TEST(the_key_tells_sandboxes_apart)
{
    static const char *const variants[][2] = {
        {"", ""},
        {"", READ_ONLY},
        {"", "'workspace':'/v'"},
        {"", "'workspace':'/w','cwd':'/v'"},
        {"", "'allow_write':['/a']"},
        {"", "'deny_read':['/a']"},
        {"", "'deny_read':['/a','/b']"},
        {"", "'deny_read':['/a/b']"},
        {"", "'explain':true"},
        {"", "'limits':{'memory':1}"},
        {"", "'limits':{'processes':1}"},
        {"", "'limits':{'cpu_time':1}"},
        {"", "'limits':{'file_size':1}"},
        {"", "'network':'full'"},
        {"", "'network':{'allow':['a.test']}"},
        {"", "'network':{'deny':['a.test']}"},
        {"", "'network':{'publish':[1]}"},
        {"", "'network':{'publish':['1:2']}"},
        {"'workspaces':['/a']", ""},
        {"'writable_roots':['/a']", ""},
        {"'deny_read':['/a']", ""},
        {"'allow_read':['/a']", ""},
        {"'sockets':['/a']", ""},
        {"'devices':['/dev/a']", ""},
        {"'carve_outs':{'add':['a']}", ""},
        {"'carve_outs':{'lift':['.env']}", ""},
        {"'guarded':[]", ""},
        {"'scratch':[]", ""},
        {"", "'profile':'private-home'"},
        {"'git_commit':true", ""},
        {"'nested_userns':true", ""},
        {"'default_processes':1", ""},
        {"'tmp_size':'1M'", ""},
    };
    const struct rules *all[COUNT_OF(variants)];
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        all[i] = rules_with(policy_with(variants[i][0]), variants[i][1]);
        for (size_t j = 0; j < i; j++)
            ck_assert_msg(!same_key(all[i], all[j]), "rows %zu and %zu", j, i);
        struct rules copy = {0};
        ck_assert(rules_copy(&copy, all[i]) && same_key(&copy, all[i]));
        rules_free(&copy);
    }
    ck_assert(same_key(all[0], rules_with(policy_with(""), "'approval':'unsafe','timeout':1")));
}

void unit_register(TCase *tests)
{
    ADD_TABLE(tests, policy_and_request_merge, merges);
    ADD_TABLE(tests, the_policy_forbids_widening, forbidden);
    ADD_TABLE(tests, a_restriction_is_never_ignored, unenforceable);
    ADD_TABLE(tests, a_registry_profile_grants_only_https_to_named_hosts, registries);
    tcase_add_test(tests, rules_made_read_only_keep_what_they_hide);
    tcase_add_test(tests, rules_made_read_only_lose_every_other_way_to_act);
    tcase_add_test(tests, the_key_tells_sandboxes_apart);
}
