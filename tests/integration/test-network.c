/* What each kind of `network` lets a real sandbox reach, and how a refusal is reported. */
#include "tests/integration/network/mock.h"
#include "tests/integration/network/port.h"

#include <sys/socket.h>

#define NOTHING "{'network':{'allow':[]}}"
#define FULL "{'network':'full'}"

/* Tunnels to a port of the host through the proxy, whatever NO_PROXY says. */
static const char *tunnel_to(int port)
{
    return fmt("curl -sS -m 30 --noproxy '' --proxytunnel http://127.0.0.1:%d/hello", port);
}

static const char *connect_to(int port)
{
    return fmt("exec 3<>/dev/tcp/127.0.0.1/%d", port);
}

static const json_t *denial_of(int port)
{
    return js("{'kind':'network','target':'127.0.0.1:%d','rule':'allowlist',"
              "'grant':{'network':{'allow':['127.0.0.1:%d']}}}",
              port, port);
}

static json_t *audit_record(const char *event)
{
    const char *path = fmt("%s/audit.jsonl", fx.state);
    const char *mark = fmt("\"event\":\"%s\"", event);
    WAIT_FOR(file_contains(path, mark));
    return parse(sh(fmt("grep -m1 -F '%s' '%s'", mark, path)));
}

TEST_EACH(an_ungranted_mock_sees_no_connection, sandboxed_modes)
{
    int port = 0;
    const int listener = listen_loopback(&port);
    const struct run ended = run_with(sandboxed_modes[_i],
                                      fmt("%s; %s --proxy socks5h://${ALL_PROXY#http://}; "
                                          "curl -s -m 30 --noproxy '' http://127.0.0.1:%d/",
                                          tunnel_to(port), tunnel_to(port), port),
                                      NOTHING);
    assert_contains(ended.err, "403");
    assert_contains(ended.err, "SOCKS5");
    assert_contains(ended.out, fmt("--allow-host 127.0.0.1:%d", port));
    assert_json(ended.result, "{'denials':[%s]}", dump(denial_of(port)));
    assert_json(audit_record("end"), "{'denials':[%s]}", dump(denial_of(port)));
    ck_assert(!was_dialled(listener));

    assert_ok(unconfined(connect_to(port)));
    ck_assert(was_dialled(listener));
}

TEST(a_denial_s_grant_is_enough_and_lasts_one_command)
{
    const struct mock mock = mock_http();
    const struct run refused = run_with(READ_ONLY, tunnel_to(mock.port), NOTHING);
    const char *grant = dump(at(refused.result, "denials.0.grant"));
    for (int i = 0; i < 3; i++)
        assert_prints(run_with(READ_ONLY, tunnel_to(mock.port), grant), "hello\n");
    assert_denied_with(READ_ONLY, tunnel_to(mock.port), NOTHING);
    assert_denied(READ_ONLY, tunnel_to(mock.port));
}

TEST(the_policy_s_deny_list_beats_a_request_s_grant)
{
    const struct mock mock = mock_http();
    daemon_start(.policy = fmt("{'version':1,'network':{'deny':['127.0.0.1:%d']}}", mock.port));
    assert_json(assert_denied_with(READ_ONLY, tunnel_to(mock.port), mock.grant).result,
                "{'denials':[{'rule':'denylist','grant':null}]}");
    assert_denied_with(READ_ONLY, connect_to(mock.port), allowing("localhost", mock.port));
}

TEST(a_tool_that_ignores_the_variables_reaches_no_other_port)
{
    int port = 0;
    const int listener = listen_loopback(&port);
    const char *command = connect_to(port);
    const struct run refused = run_with(READ_ONLY, command, allowing("127.0.0.1", 1));
    assert_exit(refused, 1);
    ck_assert(!was_dialled(listener));
#ifdef __linux__
    assert_json(refused.result, "{'denials':[{'rule':'private_loopback','grant':%s}]}",
                tighten(allowing("localhost", port)));
#endif
    assert_ok(unconfined(command));
}

TEST(the_variables_are_set_only_with_an_allowlist)
{
    const char *command = "echo ${https_proxy:+proxy} $NODE_USE_ENV_PROXY";
    assert_prints(run_with(READ_ONLY, command, NOTHING), "proxy 1\n");
    assert_prints(run(READ_ONLY, command), "\n");
    assert_prints(run_with(READ_ONLY, command, FULL), "\n");
}

TEST(a_localhost_grant_shows_that_port_alone)
{
    const struct mock mock = mock_http();
    const char *grant = allowing("localhost", mock.port);
    assert_prints(run_with(READ_ONLY,
                           fmt("curl -fsS --noproxy '*' %s/hello http://localhost:%d/hello",
                               mock.url, mock.port),
                           grant),
                  "hello\nhello\n");
    int other = 0;
    listen_loopback(&other);
    assert_denied_with(READ_ONLY, connect_to(other), grant);
    assert_refused(run_with(READ_ONLY, "true", "{'network':{'allow':['localhost']}}"),
                   "INVALID_PARAMS", "name the port");
}

TEST(what_a_command_sends_as_it_exits_arrives)
{
    int port = 0;
    const int listener = listen_loopback(&port);
    assert_ok(run_with(READ_ONLY, fmt("printf sent >/dev/tcp/127.0.0.1/%d", port),
                       allowing("localhost", port)));
    WAIT_FOR(was_dialled(listener));
    char text[8] = {0};
    ck_assert_int_eq(recv(fd_accept(listener), text, sizeof(text) - 1, MSG_WAITALL), 4);
    ck_assert_str_eq(text, "sent");
}

/* Answers one request on `port` of its own loopback, and exits. */
static const char *serve_once(int port)
{
    write_file("serve.py", "import socket, sys\n"
                           "server = socket.create_server(('127.0.0.1', int(sys.argv[1])))\n"
                           "print('listening', flush=True)\n"
                           "peer = server.accept()[0]\n"
                           "peer.recv(4096)\n"
                           "peer.sendall(b'HTTP/1.0 200 OK\\r\\n\\r\\ninside')\n");
    return fmt("python3 serve.py %d", port);
}

TEST_LOOP(a_published_port_lasts_as_long_as_its_command, 2)
{
    const int outside = reserve_port(), inside = _i ? reserve_port() : outside;
    const char *grant = _i ? fmt("{'network':{'publish':['%d:%d']}}", outside, inside)
                           : fmt("{'network':{'publish':[%d]}}", outside);
    struct client *client = client_open();
    for (int round = 0; round < 2; round++) {
        const int id = client_exec(client, READ_ONLY, serve_once(inside), grant);
        client_await(client, id, "listening");
        assert_prints(unconfined(fmt("curl -fsS http://localhost:%d/", outside)), "inside");
        assert_ok(client_finish(client, id));
        assert_exit(unconfined(connect_to(outside)), 1);
    }
}

#ifdef __linux__
TEST(a_taken_port_stops_the_command)
{
    int port = 0;
    listen_loopback(&port);
    assert_refused(
        run_with(WORKSPACE_WRITE, "touch ran", fmt("{'network':{'publish':[%d]}}", port)),
        "EXECUTION_ERROR", "cannot publish");
    ck_assert(!exists("ran"));
}

TEST(a_command_s_own_server_is_reached_directly_and_not_by_the_host)
{
    const int port = reserve_port();
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, READ_ONLY, NOTHING);
    const int id = client_exec(client, NULL, serve_once(port), fmt("{'sandbox':'%s'}", sandbox));
    client_await(client, id, "listening");
    assert_exit(unconfined(connect_to(port)), 1);
    assert_prints(client_run_in(client, sandbox, fmt("curl -fsS http://localhost:%d/", port)),
                  "inside");
}
#endif

TEST(an_open_sandbox_keeps_its_grants_and_reports_each_command_s_denials)
{
    const struct mock mock = mock_http();
    const int other = reserve_port();
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, READ_ONLY, mock.grant);
    assert_json(client_run_in(client, sandbox, tunnel_to(other)).result, "{'denials':[%s]}",
                dump(denial_of(other)));
    const struct run allowed = client_run_in(client, sandbox, tunnel_to(mock.port));
    assert_prints(allowed, "hello\n");
    assert_json(allowed.result, "{'denials':[]}");
}

TEST(a_background_refusal_reaches_the_audit_log)
{
    const int port = reserve_port();
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NOTHING);
    assert_ok(client_run_in(
        client, sandbox,
        fmt("(until test -e go; do sleep 0.01; done; %s) >/dev/null 2>&1 &", tunnel_to(port))));
    write_file("go", "");
    assert_json(audit_record("denial"), "{'sandbox':'%s','denials':[%s]}", sandbox,
                dump(denial_of(port)));
}

TEST(the_full_network_reaches_the_host_and_keeps_the_file_rules)
{
    const struct mock mock = mock_http();
    assert_prints(run_with(WORKSPACE_WRITE, fmt("curl -fsS %s/hello", mock.url), FULL), "hello\n");
    assert_denied_with(WORKSPACE_WRITE, "touch ../outside/new", FULL);
    assert_denied_with(READ_ONLY, "touch new", FULL);
    write_file(".env", "TOKEN=made-up\n");
    assert_hidden_with(WORKSPACE_WRITE, "cat .env", FULL, "made-up");
}

static const char *connect_unix(const char *address)
{
    return fmt("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"%s\")'",
               address);
}

TEST(the_full_network_keeps_the_host_s_sockets_closed)
{
    listen_unix("../outside/s");
    listen_unix("s");
    assert_denied_with(WORKSPACE_WRITE, connect_unix("../outside/s"), FULL);
    assert_denied_with(WORKSPACE_WRITE, connect_unix("s"), FULL);
    assert_denied_with(WORKSPACE_WRITE, connect_unix(fx.socket), FULL);
#ifdef __linux__
    const char *server = "import socket, sys; s = socket.socket(socket.AF_UNIX); "
                         "s.bind('\\0' + sys.argv[1]); s.listen(); print('up', flush=True); "
                         "sys.stdin.read()";
    struct process *abstract =
        spawn(.argv = ARGS("python3", "-c", server, fx.root), .open_stdin = true);
    process_await(abstract, "up");
    assert_denied_with(WORKSPACE_WRITE, connect_unix(fmt("\\x00%s", fx.root)), FULL);
#endif
}

TEST(the_full_network_keeps_a_command_s_own_sockets_working)
{
    assert_ok(run_with(READ_ONLY,
                       "cd $TMPDIR && python3 -c 'import socket as k; s = k.socket(k.AF_UNIX); "
                       "s.bind(\"s\"); s.listen(); k.socket(k.AF_UNIX).connect(\"s\")'",
                       FULL));
}

TEST(sbxctl_grants_a_host_and_hints_at_a_missing_one)
{
    const struct mock mock = mock_http();
    const char *host = fmt("127.0.0.1:%d", mock.port);
    assert_prints(
        sbxctl("exec", "--allow-host", host, "--", "curl", "-fs", fmt("%s/hello", mock.url)),
        "hello\n");
    const int other = reserve_port();
    const struct run refused = sbxctl("exec", "--allow-host", host, "--", "curl", "-fs",
                                      fmt("http://127.0.0.1:%d/", other));
    assert_exit(refused, 22);
    assert_contains(refused.err, fmt("--allow-host 127.0.0.1:%d", other));
}
