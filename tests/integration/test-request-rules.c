/* Real tools under request rules. The daemon's upstream proxy is a loopback mock that plays every
 * host, so that no name is looked up and nothing else is dialled. */
#include "tests/integration/harness.h"

#define REQUESTS "../outside/requests"
#define NPM "npm --fetch-retries 0 --no-update-notifier --registry https://registry.npmjs.org "
#define GET_ONLY "{'network':{'allow':['GET,HEAD files.invalid:443/pub/*']}}"
#define STATUS_OF "curl -s -o /dev/null -w '%{http_code}' "

static void start_with(const char *more_policy)
{
    sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
       "-subj /CN=mock -addext subjectAltName=DNS:github.com,DNS:registry.npmjs.org,"
       "DNS:files.invalid -keyout ../key.pem -out ../ca.pem");
    write_file("../outside/pub/hello", "hello\n");
    write_file(REQUESTS, "");
    struct process *mock =
        spawn(.argv = ARGS("python3", fmt("%s/tests/integration/network/forge.py", fx.source),
                           fx.outside, "../ca.pem", "../key.pem"));
    const long port = strtol(process_await(mock, "\n"), NULL, 10);
    daemon_start(.policy =
                     fmt("{'version':1,'upstream':'http://127.0.0.1:%ld'%s}", port, more_policy),
                 .env = ARGS(fmt("SSL_CERT_FILE=%s/ca.pem", fx.root),
                             fmt("GIT_SSL_CAINFO=%s/ca.pem", fx.root),
                             fmt("NODE_EXTRA_CA_CERTS=%s/ca.pem", fx.root)));
}

TEST(git_fetches_but_does_not_push)
{
    start_with("");
    sh("git init -q seed && cd seed && " EMPTY_COMMIT " && git clone -q --bare . "
       "../../outside/me/repo.git");
    const char *push = "cd $TMPDIR && git clone -q https://github.com/me/repo.git && cd repo && "
                       "git fetch -q && echo fetched && git push -q origin HEAD:refs/heads/new";

    const struct run refused = run_with(WORKSPACE_WRITE, push, "{'profile':'github-read'}");
    assert_exit(refused, 128);
    ck_assert_str_eq(refused.out, "fetched\n");
    assert_contains(refused.err, "--allow-host 'POST github.com:443/me/repo.git/git-receive-pack'");
    assert_json(refused.result,
                "{'denials':[{'kind':'network','target':'github.com:443','rule':'request_rule',"
                "'grant':{'network':{'allow':['POST github.com:443/me/repo.git/git-receive-pack']}}"
                "}]}");
    ck_assert(file_contains(REQUESTS, "POST /me/repo.git/git-upload-pack"));
    ck_assert(!file_contains(REQUESTS, "git-receive-pack"));

    assert_ok(run_with(WORKSPACE_WRITE, push,
                       "{'profile':'github-read','network':{'allow':["
                       "'POST github.com:443/me/repo.git/git-receive-pack']}}"));
    sh("git -C ../outside/me/repo.git branch -d new");
    assert_ok(run_with(WORKSPACE_WRITE, push, "{'profile':['github-read','github']}"));
    sh("git -C ../outside/me/repo.git branch -d new");
}

TEST(npm_installs_and_audits_but_does_not_publish)
{
    start_with("");
    write_file("../outside/package/package.json", tighten("{'name':'@me/a','version':'1.0.0'}"));
    write_file("../outside/package/index.js", "console.log(42);\n");
    sh("cd ../outside && tar czf a.tgz package");
    write_file("../outside/@me/a",
               tighten("{'name':'@me/a','dist-tags':{'latest':'1.0.0'},'versions':{'1.0.0':"
                       "{'name':'@me/a','version':'1.0.0','dist':"
                       "{'tarball':'https://registry.npmjs.org/a.tgz'}}}}"));
    write_file("package.json", tighten("{'name':'mine','version':'1.0.0'}"));
    make_directory("node_modules");

    const struct run installed =
        run_with(WORKSPACE_WRITE, NPM "install --audit @me/a >&2 && node node_modules/@me/a",
                 "{'profile':'npm-read'}");
    assert_prints(installed, "42\n");
    assert_json(installed.result, "{'denials':[]}");
    ck_assert(file_contains(REQUESTS, "GET /@me%2") &&
              file_contains(REQUESTS, "POST /-/npm/v1/security/"));

    /* A `cafile` in the system's npmrc would keep the control from trusting the mock. */
    const char *publish =
        NPM "publish --cafile \"$SSL_CERT_FILE\" --//registry.npmjs.org/:_authToken=none";
    const struct run refused = run_with(WORKSPACE_WRITE, publish, "{'profile':'npm-read'}");
    assert_exit(refused, 1);
    assert_contains(dump(refused.result), "PUT registry.npmjs.org:443/mine");
    ck_assert(!file_contains(REQUESTS, "PUT"));
    assert_ok(run_with(WORKSPACE_WRITE, publish, "{'profile':'npm'}"));
    ck_assert(file_contains(REQUESTS, "PUT /mine"));
}

static const char *const refused_requests[] = {
    "-X PUT https://files.invalid/pub/hello",
    "https://files.invalid/requests",
    "--path-as-is https://files.invalid/pub/../requests",
    "https://files.invalid/pub/..%2Frequests",
    "-H 'X-HTTP-Method-Override: PUT' https://files.invalid/pub/hello",
    "--proxy socks5h://${ALL_PROXY#http://} -X DELETE https://files.invalid/pub/hello",
};

TEST(curl_reaches_only_what_a_rule_allows)
{
    start_with("");
    for (size_t i = 0; i < COUNT_OF(refused_requests); i++)
        assert_prints(run_with(READ_ONLY, fmt("%s%s", STATUS_OF, refused_requests[i]), GET_ONLY),
                      "403");
    ck_assert_str_eq(read_file(REQUESTS), "");
    assert_prints(
        run_with(READ_ONLY, "curl -fsS 'https://files.invalid/pub/hello?a=/../'", GET_ONLY),
        "hello\n");
    for (size_t i = 0; i < COUNT_OF(refused_requests); i++)
        assert_prints(run_with(READ_ONLY, fmt("%s%s", STATUS_OF, refused_requests[i]),
                               "{'network':{'allow':['files.invalid:443']}}"),
                      "200");
}

TEST(plain_http_is_judged_too)
{
    start_with("");
    const char *grant = "{'network':{'allow':['GET files.invalid/*']}}";
    assert_prints(run_with(READ_ONLY, STATUS_OF "-d a http://files.invalid/pub/hello", grant),
                  "403");
    ck_assert_str_eq(read_file(REQUESTS), "");
    assert_prints(run_with(READ_ONLY, "curl -fsS http://files.invalid/pub/hello", grant),
                  "hello\n");
}

TEST(the_hint_can_be_pasted)
{
    start_with("");
    const char *command = "curl -fsS -X PUT 'https://files.invalid/it%27s%20*?key=private'";
    const char *flag = "--allow-host 'PUT files.invalid:443/it%27s%20%2A'";
    const struct run refused =
        unconfined(fmt("sbxctl exec --allow-host 'GET files.invalid/*' -- %s", command));
    assert_contains(refused.err, fmt("to allow it, add: %s\n", flag));
    assert_prints(unconfined(fmt("sbxctl exec %s -- %s", flag, command)), "{}");
}

TEST(a_remembered_rule_reaches_an_open_sandbox)
{
    start_with("");
    struct client *client = client_open();
    const char *sandbox =
        client_sandbox(client, WORKSPACE_WRITE, "{'network':{'allow':['other.invalid']}}");
    const char *command = "curl -fsS https://files.invalid/pub/hello";
    ck_assert_int_ne(client_run_in(client, sandbox, command).exit_code, 0);
    assert_ok(sbxctl("allow", "--workspace", fx.workspace, "--allow-host", "GET files.invalid/*"));
    assert_prints(client_run_in(client, sandbox, command), "hello\n");
    assert_prints(client_run_in(client, sandbox, STATUS_OF "-d a https://files.invalid/"), "403");
}

static const struct {
    const char *params, *error; /* NULL where it is permitted */
} asked[] = {
    {"{'network':{'allow':['GET files.invalid:443/pub/a/*']}}", NULL},
    {"{'network':{'allow':['GET files.invalid/*']}}", "`widen.network`"},
    {"{'network':{'allow':['files.invalid']}}", "`widen.network`"},
    {"{'network':{'deny':['PUT files.invalid/*']}}", "only whole hosts can be denied"},
};

TEST(widen_permits_only_narrower_rules)
{
    start_with(",'widen':{'network':['GET,HEAD files.invalid/pub/*']}");
    struct client *client = client_open();
    for (size_t i = 0; i < COUNT_OF(asked); i++) {
        const json_t *answer =
            client_call(client, "exec", exec_params(READ_ONLY, "true", asked[i].params));
        assert_contains(dump(answer), asked[i].error ? asked[i].error : "exited");
    }
}
