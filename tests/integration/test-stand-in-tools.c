/* Real tools use a secret at a loopback HTTPS server that demands it. */
#include "tests/integration/harness.h"

#include <stdlib.h>

#define VALUE "tok_4Fq9zR7mWx2LpV8cKd"
/* Matches VALUE, and is not it. */
#define PATTERN "'tok_4Fq9zR7mWx2LpV8cK[d]'"

static const char *host;

/* Only the daemon is told of the server's certificate. */
static void serve(void)
{
    write_file("../home/token", VALUE "\n");
    write_file("../outside/hello", "hello\n");
    sh("test -e ../ca.pem || openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 "
       "-nodes -days 2 "
       "-subj /CN=mock -addext subjectAltName=IP:127.0.0.1 -keyout ../key.pem -out ../ca.pem");
    const char *script = fmt("%s/tests/integration/network/token-server.py", fx.source);
    struct process *server = spawn(.argv = ARGS("python3", script, fx.outside, "../ca.pem",
                                                "../key.pem", "../home/token"));
    host = fmt("127.0.0.1:%ld", strtol(process_await(server, "\n"), NULL, 10));
}

static void start(const char *policy)
{
    daemon_start(.policy = policy,
                 .env = ARGS(fmt("SSL_CERT_FILE=%s/ca.pem", fx.root), "SOURCE=" VALUE));
}

/* The daemon has the value among its own variables too, as when sbxctl has started it. */
static void start_for_caller(void)
{
    serve();
    start(NULL);
    sh("rm ../home/token");
    setenv("TOKEN", VALUE, 1);
}

static struct run with_secret(const char *command)
{
    return sbxctl("exec", "--secret", fmt("TOKEN@%s", host), "--secret-header", "X-Own", "-e",
                  fmt("HOST=%s", host), "-c", command);
}

static struct run without_secret(const char *command)
{
    return sbxctl("exec", "--allow-host", host, "-e", fmt("HOST=%s", host), "-c", command);
}

TEST(git_pushes_and_the_token_is_nowhere_to_be_found)
{
    start_for_caller();
    sh("git init -q --bare ../outside/repo && git init -q && " EMPTY_COMMIT);
    const char *push = fmt("GIT_TRACE_REDACT=0 GIT_TRACE_CURL=$PWD/trace git push -q "
                           "https://$HOST/repo HEAD:refs/heads/pushed");
    const struct run refused = without_secret(fmt("GIT_SSL_CAINFO=../ca.pem %s", push));
    assert_exit(refused, 128);
    assert_contains(refused.err, "Username");

    /* The system's read-only directories are older than the token. */
    const char *search =
        fmt("curl -fsS -u u:$TOKEN https://$HOST/echo > echoed; { env; ps axeww; "
            "sed -n 's/.*Basic //p' trace | base64 -di; "
            "cat /proc/[0-9]*/{environ,cmdline}; } 2>/dev/null | grep -ac " PATTERN "; "
            "grep -rlsD skip " PATTERN " %s /tmp /dev/shm /run \"$SSL_CERT_FILE\"; true",
            fx.root);
    assert_prints(with_secret(fmt("%s && %s", push, search)), "0\n");
    ck_assert_str_eq(sh("git -C ../outside/repo rev-parse pushed"), sh("git rev-parse HEAD"));
    ck_assert_uint_eq(strlen(read_file("echoed")), strlen(VALUE));

    const struct run control =
        sbxctl("exec", "--allow-host", host, "-e", "TOKEN", "-e", fmt("HOST=%s", host), "-c",
               fmt("export CURL_CA_BUNDLE=../ca.pem; %s", search));
    assert_contains(control.out, "/echoed\n");
    ck_assert(strtol(control.out, NULL, 10) > 0);
}

TEST(curl_sends_it_in_each_kind_of_header)
{
    start_for_caller();
    assert_prints(with_secret("get() { curl -sS \"$@\" https://$HOST/hello; }; get -u me:$TOKEN; "
                              "for h in 'Authorization: Bearer' X-Api-Key: X-Own:; do "
                              "get -H \"$h $TOKEN\"; done; get"),
                  "hello\nhello\nhello\nhello\nno\n");
}

TEST(a_stand_in_is_worth_nothing_at_another_host)
{
    start_for_caller();
    const char *bound = host;
    serve();
    assert_prints(
        sbxctl("exec", "--secret", fmt("TOKEN@%s", bound), "--allow-host", host, "-c",
               fmt("for h in %s %s; do curl -ksS -u u:$TOKEN https://$h/hello; done", bound, host)),
        "hello\nno\n");
}

static const char *const sources[] = {"'env':'SOURCE'", "'file':'~/token'",
                                      "'command':['sh','-c','cat ~/token']"};

TEST_EACH(each_source_gives_the_value, sources)
{
    serve();
    start(fmt("{'version':1,'secrets':{'TOKEN':{'hosts':['%s'],%s}}}", host, sources[_i]));
    const char *get = fmt("curl -sS -u u:$TOKEN https://%s/hello", host);
    assert_prints(sbxctl("exec", "--secret", "TOKEN", "-c", get), "hello\n");
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, "{'secrets':['TOKEN']}");
    assert_prints(client_run_in(client, sandbox, get), "hello\n");
    assert_ok(sbxctl("allow", "--allow-host", "a.test"));
    assert_prints(client_run_in(client, sandbox, get), "hello\n");
}

TEST(npm_installs_with_the_token_of_npmrc)
{
    serve();
    write_file("../home/.npmrc",
               fmt("cafile=/dev/null\r\nregistry=https://%s/\r\n//%s/:_authToken = \"" VALUE
                   "\"\r\n",
                   host, host));
    start(fmt("{'version':1,'secrets':{'NPM_TOKEN':{'npmrc':'//%s/'}}}", host));
    write_file("../outside/package/package.json", tighten("{'name':'answer','version':'1.0.0'}"));
    sh("cd ../outside && tar czf answer.tgz package");
    write_file(
        "../outside/answer",
        dump(js("{'name':'answer','dist-tags':{'latest':'1.0.0'},'versions':{'1.0.0':{'name':"
                "'answer','version':'1.0.0','dist':{'tarball':'https://%s/answer.tgz'}}}}",
                host)));
    write_file("package.json", "{}");
    make_directory("node_modules");
    /* Through a proxy variable, npm checks an address's certificate against the name localhost. */
    const struct run ended = sbxctl(
        "exec", "-e", "npm_config_noproxy=127.0.0.1", "--profile", "npm", "--secret", "NPM_TOKEN",
        "-c",
        "npm install --fetch-retries 0 --no-audit --no-update-notifier answer && cat ~/.npmrc");
    assert_ok(ended);
    assert_lacks(ended.out, VALUE);
    ck_assert(exists("node_modules/answer/package.json"));
    assert_lacks(run(READ_ONLY, "cat ~/.npmrc").out, "_authToken");
}

TEST_IF(pip_downloads_from_a_private_index, unconfined("python3 -m pip -V").exit_code == 0,
        "needs pip")
{
    start_for_caller();
    write_file("a-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: a\nVersion: 1\n");
    write_file("a-1.dist-info/WHEEL", "Wheel-Version: 1.0\n");
    sh("mkdir ../outside/a && python3 -m zipfile -c ../outside/a/a-1-py3-none-any.whl a-1.*");
    assert_ok(with_secret("python3 -m pip download -q --disable-pip-version-check --retries 0 "
                          "--index-url https://__token__:$TOKEN@$HOST/ a"));
    ck_assert(exists("a-1-py3-none-any.whl"));
}

TEST_IF(gh_calls_an_api, unconfined("command -v gh").exit_code == 0, "needs gh")
{
    start_for_caller();
    assert_prints(with_secret("GH_NO_UPDATE_NOTIFIER=1 GH_ENTERPRISE_TOKEN=$TOKEN GH_HOST=$HOST "
                              "gh api https://$HOST/hello"),
                  "hello\n");
}
