/* Which variables a command gets, and which names are secret. */
#include "tests/unit/policy/support.h"

#include "src/policy/environment.h"
#include "src/policy/secrets.h"

#define FULL_ACCESS "'mode':'danger_full_access'"
#define ADD(names) "'environment':{'add':[" names "]}"
#define REMOVE(names) "'environment':{'remove':[" names "]}"

/* The daemon has the one variable `inherited`. `expected` is "NAME=value", or "NAME" if unset. */
static const struct row {
    const char *policy, *request, *inherited, *expected;
} rows[] = {
    /* The allowlist */
    {"", "", "PATH=/p", "PATH=/p"},
    {"", "", "HOME=/h", "HOME=/h"},
    {"", "", "USER=u", "USER=u"},
    {"", "", "LANG=C", "LANG=C"},
    {"", "", "LC_TIME=C", "LC_TIME=C"},
    {"", "", "TERM=vt100", "TERM=vt100"},
    {"", "", "TZ=", "TZ="},
    {"", "", "TZ", "TZ"},
    {"", "", "API_KEY=s", "API_KEY"},
    {"", FULL_ACCESS, "API_KEY=s", "API_KEY"},
    {"", "", "PATHS=s", "PATHS"},
    {"", "", "PAT=s", "PAT"},
    {"", "", "SSH_AUTH_SOCK=/s", "SSH_AUTH_SOCK"},
    {"", "", "LD_PRELOAD=/l", "LD_PRELOAD"},
    {"", "", "BASH_ENV=/b", "BASH_ENV"},
    {"", "", "SBX_SOCKET=/s", "SBX_SOCKET"},

    /* What sbx supplies */
    {"", "", "PATH=", "PATH=/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"},
    {"", "", NULL, "HOME=/home/u"},
    {"", "", NULL, "TERM=dumb"},
    {"", "'tty':{'rows':1,'cols':1}", NULL, "TERM=xterm-256color"},
    {"", "", "PWD=/", "PWD=/w"},
    {"", "", NULL, "SBX_SANDBOX=workspace_write"},
    {"", "", NULL, "GIT_OPTIONAL_LOCKS=0"},
    {"", "'profile':'git-commit'", NULL, "GIT_OPTIONAL_LOCKS"},
    {"", "", "TMPDIR=/mine", "TMPDIR=/t"},
    {"", FULL_ACCESS, "TMPDIR=/mine", "TMPDIR=/mine"},
    {"", "", "XDG_CACHE_HOME=/mine", "XDG_CACHE_HOME=/c"},
    {"", FULL_ACCESS, "XDG_CACHE_HOME=/mine", "XDG_CACHE_HOME=/mine"},
    {"", "", NULL, "npm_config_cache=/c/npm"},
    {"", "", NULL, "PIP_CACHE_DIR=/c/pip"},
    {"", "", NULL, "UV_CACHE_DIR=/c/uv"},
    {"", "", "GOCACHE=/mine", "GOCACHE=/c/go-build"},
    {"", "", NULL, "GOPROXY=file:///home/u/go/pkg/mod/cache/download"},
    {"", "", "GOPATH=/a,b:/c", "GOPROXY=file:///a%2Cb/pkg/mod/cache/download"},
    {"", "", "GOMODCACHE=/m", "GOPROXY=file:///m/cache/download"},
    {"", "'profile':'go'", NULL, "GOPROXY"},

    /* The request */
    {"", "'env':{'A':'b=c'}", NULL, "A=b=c"},
    {"", "'env':{'PATH':'/q'}", "PATH=/p", "PATH=/q"},
    {"", "'env':{'TMPDIR':'/q'}", NULL, "TMPDIR=/q"},
    {"", "'env':{'HOME':null}", "HOME=/h", "HOME"},
    {"", "'env':{'LAN':null}", "LANG=C", "LANG=C"},

    /* The policy */
    {ADD("'APP'"), "", "APP=1", "APP=1"},
    {ADD("'APP'"), "", "APP_KEY=1", "APP_KEY"},
    {ADD("'APP_*'"), "", "APP_KEY=1", "APP_KEY=1"},
    {ADD("'NOTIFY_*'"), "", "NOTIFY_SOCKET=/s", "NOTIFY_SOCKET"},
    {REMOVE("'LC_*'"), "", "LC_ALL=C", "LC_ALL"},
    {REMOVE("'HOME'"), "", "HOME=/h", "HOME"},
    {REMOVE("'CI'"), "'env':{'CI':'1'}", NULL, "CI"},
    {REMOVE("'TERM'"), "'env':{'TERM':null}", NULL, "TERM"},
    {"'environment':{'add':['A*'],'remove':['AB']}", "", "AB=1", "AB"},

    /* Proxies */
    {"", "", "https_proxy=http://p.test", "https_proxy"},
    {"", "'network':'full'", "https_proxy=http://p.test", "https_proxy=http://p.test"},
    {"", "'network':'full'", "https_proxy=http://u:s@p.test", "https_proxy"},
    {ADD("'https_proxy'"), FULL_ACCESS, "https_proxy=u:s@p.test", "https_proxy=u:s@p.test"},
    {ADD("'https_proxy'"), "'network':{'allow':['a.test']}", "https_proxy=u:s@p.test",
     "https_proxy=http://127.0.0.1:3128"},
    {"", "'network':{'allow':['127.0.0.1:80']}", NULL, "no_proxy=localhost,::1,0.0.0.0"},
};

START_TEST(a_variable_is_as_expected)
{
    const struct row *row = &rows[_i];
    const struct policy *policy = policy_with(row->policy);
    const struct rules *rules = rules_with(policy, row->request);
    const struct request *request = request_with(row->request);
    const bool confined = rules->mode != MODE_DANGER_FULL_ACCESS;
    const struct environment_input input = {
        .policy = policy,
        .rules = rules,
        .inherited = (char *const[]){(char *)row->inherited, NULL},
        .requested = &request->env,
        .cwd = rules->cwd,
        .temp_dir = confined ? "/t" : NULL,
        .cache_dir = confined ? "/c" : NULL,
        .proxy_port = rules->network.mode == NETWORK_ALLOWLIST ? 3128 : 0,
        .terminal = request->tty.rows > 0,
    };
    AUTO_STRV struct strv env = {0};
    struct error err = {0};
    ck_assert(environment_build(&input, &env, &err));

    const char *name = fmt("%.*s", (int)strcspn(row->expected, "="), row->expected);
    const char *found = name;
    for (size_t i = 0; i < env.count; i++) {
        ck_assert_ptr_nonnull(strchr(env.items[i], '='));
        if (text_starts_with(env.items[i], fmt("%s=", name))) {
            ck_assert_msg(found == name, "%s is set twice", name);
            found = env.items[i];
        }
    }
    ck_assert_str_eq(found, row->expected);
}

START_TEST(only_seatbelt_moves_what_macos_keeps_elsewhere)
{
    const struct policy *policy = policy_with("");
    const struct environment_input input = {.policy = policy,
                                            .rules = rules_with(policy, ""),
                                            .temp_dir = "/t",
                                            .cache_dir = "/c",
                                            .seatbelt = _i};
    AUTO_STRV struct strv env = {0};
    struct error err = {0};
    ck_assert(environment_build(&input, &env, &err));
    ck_assert_int_eq(strv_contains(&env, "TMPPREFIX=/t/zsh"), _i);
    ck_assert_int_eq(strv_contains(&env, "xcrun_db=/t/xcrun_db"), _i);
    ck_assert_int_eq(strv_contains(&env, "CLANG_MODULE_CACHE_PATH=/c/clang"), _i);
}

START_TEST(sbxctl_sends_nothing_that_a_sandbox_sets_for_itself)
{
    static const char *const own[] = {"TMPDIR",      "XDG_CACHE_HOME", "GOPATH", "GOCACHE",
                                      "https_proxy", "SBX_SANDBOX",    "PWD"};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        ck_assert(!environment_allows(own[i], strlen(own[i])));
    ck_assert(environment_allows("PATH=/p", strlen("PATH")));
}

START_TEST(env_files_are_secret_and_their_templates_are_not)
{
    ck_assert(secrets_is_env_file(".env") && secrets_is_env_file(".env.local"));
    ck_assert(secrets_is_env_file(".env.example.bak"));
    ck_assert(!secrets_is_env_file(".env.example") && !secrets_is_env_file(".env.sample"));
    ck_assert(!secrets_is_env_file(".env.local.template"));
    ck_assert(!secrets_is_env_file(".environment") && !secrets_is_env_file("env"));
}

void unit_register(TCase *tests)
{
    ADD_TABLE(tests, a_variable_is_as_expected, rows);
    tcase_add_loop_test(tests, only_seatbelt_moves_what_macos_keeps_elsewhere, 0, 2);
    tcase_add_test(tests, sbxctl_sends_nothing_that_a_sandbox_sets_for_itself);
    tcase_add_test(tests, env_files_are_secret_and_their_templates_are_not);
}
