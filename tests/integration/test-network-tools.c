/* Real tools in real sandboxes, through the daemon's proxy to loopback mocks. */
#include "tests/integration/network/mock.h"
#include "tests/integration/network/port.h"

static const char *const downloads[] = {
    "curl -fsS --cacert ca.pem $URL",
    "curl -fsS --cacert ca.pem --proxy socks5h://${ALL_PROXY#http://} $URL",
    ("SSL_CERT_FILE=ca.pem python3 -c 'import sys, urllib.request as u; "
     "sys.stdout.buffer.write(u.urlopen(sys.argv[1]).read())' $URL"),
};

TEST_LOOP(a_download_is_exact, 2 * COUNT_OF(downloads))
{
    const struct mock mock = _i % 2 ? mock_https() : mock_http();
    write_bytes("../outside/big", noise(MIB), MIB);
    const struct run ended =
        run_with(READ_ONLY, fmt("URL=%s/big; %s", mock.url, downloads[_i / 2]), mock.grant);
    assert_ok(ended);
    ck_assert(ended.out_length == MIB && memcmp(ended.out, noise(MIB), MIB) == 0);
    assert_json(ended.result, "{'denials':[]}");
}

TEST(curl_keeps_its_connection_and_each_request_is_checked)
{
    const struct mock mock = mock_http();
    int port = 0;
    const int ungranted = listen_loopback(&port);
    const char *command = fmt("curl -s -m 30 -w '%%{http_code} %%{num_connects}\\n' "
                              "-o /dev/null %s/hello -o /dev/null http://127.0.0.1:%d/",
                              mock.url, port);
    assert_prints(run_with(READ_ONLY, command, mock.grant), "200 1\n403 0\n");
    ck_assert(!was_dialled(ungranted));
}

TEST_LOOP(git_clones, 2)
{
    const struct mock mock = _i ? mock_https() : mock_http();
    sh("cd ../outside && git init -q repo && cd repo && echo text > file && git add file && "
       "git -c user.name=test -c user.email=test@example.invalid commit -qm first");
    const char *command =
        fmt("GIT_SSL_CAINFO=$PWD/ca.pem git clone -q %s/repo copy && cat copy/file", mock.url);

    const struct run refused =
        run_with(WORKSPACE_WRITE, command, allowing("127.0.0.1", reserve_port()));
    assert_exit(refused, 128);
    assert_contains(refused.err, "403");
    assert_prints(run_with(WORKSPACE_WRITE, command, mock.grant), "text\n");
}

TEST(npm_installs_from_a_registry)
{
    const struct mock mock = mock_https();
    write_file("../outside/package/package.json", tighten("{'name':'answer','version':'1.0.0'}"));
    write_file("../outside/package/index.js", "module.exports = 42;\n");
    sh("cd ../outside && tar czf answer.tgz package");
    write_file("../outside/answer",
               dump(js("{'name':'answer','dist-tags':{'latest':'1.0.0'},'versions':{'1.0.0':"
                       "{'name':'answer','version':'1.0.0','dist':{'tarball':'%s/answer.tgz'}}}}",
                       mock.url)));
    write_file("package.json", "{}");
    make_directory("node_modules");

    const struct run ended =
        run_with(WORKSPACE_WRITE,
                 fmt("npm install --registry %s --cafile ca.pem --fetch-retries 0 --no-audit "
                     "--no-update-notifier answer >&2 "
                     "&& node -p 'require(\"answer\")'",
                     mock.url),
                 fmt("{'profile':'npm','network':{'allow':['127.0.0.1:%d']}}", mock.port));
    assert_prints(ended, "42\n");
    assert_json(ended.result, "{'denials':[]}");
    ck_assert(exists("node_modules/answer/index.js") && !exists("../home/.npm"));
}

TEST(node_fetches_from_a_granted_address)
{
    const struct mock mock = mock_http();
    const char *command =
        fmt("node -e 'fetch(\"%s/hello\").then(r => r.text()).then(t => process.stdout.write(t))'",
            mock.url);
#ifndef __linux__
    /* Only a Node that reads the variable minds a dead proxy. */
    const char *dead = fmt("NODE_USE_ENV_PROXY=1 http_proxy=http://127.0.0.1:%d", reserve_port());
    SKIP_UNLESS(unconfined(fmt("%s %s", dead, command)).exit_code != 0,
                "needs a Node that reads NODE_USE_ENV_PROXY");
#endif
    assert_prints(run_with(READ_ONLY, command, mock.grant), "hello\n");
}

TEST(node_reaches_a_granted_local_port)
{
    const struct mock mock = mock_http();
    assert_prints(
        run_with(
            READ_ONLY,
            fmt("node -e 'http.get(\"http://localhost:%d/hello\", r => r.pipe(process.stdout))'",
                mock.port),
            allowing("localhost", mock.port)),
        "hello\n");
}

TEST_LOOP(the_daemon_chains_to_an_upstream_that_the_command_never_sees, 2)
{
    const struct mock upstream = mock_http();
    const char *url = fmt("http://me:secret@127.0.0.1:%d", upstream.port);
    if (_i)
        daemon_start(.policy = fmt("{'version':1,'upstream':'%s'}", url));
    else
        daemon_start(.env = ARGS(fmt("http_proxy=%s", url)));
    const char *grant = allowing("mock.invalid", 80);
    assert_prints(run_with(READ_ONLY, "curl -fsS http://mock.invalid/hello", grant), "hello\n");
    process_await(upstream.process, "GET http://mock.invalid/hello");
    assert_lacks(run_with(READ_ONLY, "env", grant).out, "secret");
}
