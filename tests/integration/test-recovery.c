/* The daemon and its clients after accidents: a lost socket, a suspended or killed daemon, too many
 * connections, and an upgrade. */
#include "tests/integration/harness.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

#define IMPATIENT ARGS("SBX_ANSWER_TIMEOUT=0.2")
#define HOLD "echo ready; until [ -e go ]; do sleep 0.02; done; echo done"

static pid_t serving_pid(void)
{
    const struct run status = program(fx.sbxctl, "status", "--json");
    assert_ok(status);
    return (pid_t)strtol(strstr(status.out, "\"pid\":") + strlen("\"pid\":"), NULL, 10);
}

static const char *const losses[] = {
    "rm \"$SBX_SOCKET\"",
    "mv \"$SBX_SOCKET\" \"$SBX_SOCKET.old\"",
    "rm \"$SBX_SOCKET.lock\"",
};

TEST_EACH(a_lost_socket_or_lock_is_made_again_and_jobs_go_on, losses)
{
    struct client *client = client_open();
    const int id = client_exec_ready(client, WORKSPACE_WRITE, HOLD, NULL);
    for (int round = 0; round < 2; round++) {
        sh(losses[_i]);
        ck_assert_int_eq(serving_pid(), daemon_pid());
        WAIT_FOR(exists(fmt("%s.lock", fx.socket)));
    }
    write_file("go", "");
    assert_prints(client_finish(client, id), "ready\ndone\n");
    assert_ok(program(fx.sbxctl, "stop"));
    assert_ok(daemon_end(0));
}

TEST(a_socket_made_again_is_closed_to_an_open_sandbox)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    unlink(fx.socket);
    ck_assert_int_eq(serving_pid(), daemon_pid());
    const char *dial = fmt("python3 -c 'import socket; print(\"trying\"); "
                           "socket.socket(socket.AF_UNIX).connect(\"%s\"); print(\"in\")'",
                           fx.socket);
    ck_assert_str_eq(client_run_in(client, sandbox, dial).out, "trying\n");
    assert_prints(unconfined(dial), "trying\nin\n");
}

static const char *const removals[] = {"rm -r ../run", "mv ../run ../moved", "rm ../run/sbx/*"};

TEST_EACH(without_its_socket_and_lock_the_daemon_ends_with_its_sandboxes, removals)
{
    struct client *client = client_open();
    client_sandbox(client, WORKSPACE_WRITE, "{'detached':true}");
    client_exec_ready(client, WORKSPACE_WRITE, "echo ready; exec sleep 600", NULL);
    kill(daemon_pid(), SIGSTOP);
    sh(removals[_i]);
    kill(daemon_pid(), SIGCONT);
    assert_ok(daemon_end(0));
    ck_assert_uint_eq(survivors("sleep 600"), 0);
    ck_assert(!exists(fx.socket) && exists("../run") == (_i == 2));
}

TEST(the_socket_of_a_successor_is_left_alone)
{
    daemon_start();
    kill(daemon_pid(), SIGSTOP);
    sh("rm -r ../run/sbx");
    assert_ok(program(fx.sbxctl, "exec", "true"));
    const pid_t successor = serving_pid();
    kill(daemon_pid(), SIGCONT);
    assert_ok(daemon_end(0));
    ck_assert_int_eq(serving_pid(), successor);
    ck_assert(exists(fmt("%s.lock", fx.socket)));
}

static const char *const waiters[] = {
    "status", "doctor", "stop", "exec -t 2 touch ran", "undo", "bridge", "ps",
};

TEST_EACH(a_suspended_daemon_is_named_with_the_remedy, waiters)
{
    daemon_start();
    kill(daemon_pid(), SIGSTOP);
    const struct run gave_up =
        unconfined(fmt("SBX_ANSWER_TIMEOUT=0.2 sbxctl %s 2>&1", waiters[_i]));
    kill(daemon_pid(), SIGCONT);
    ck_assert_int_gt(gave_up.exit_code, 0);
    assert_contains(gave_up.out, fmt("sbxd (pid %d) has not answered", daemon_pid()));
    assert_contains(gave_up.out, fmt("kill -CONT %d", daemon_pid()));
    ck_assert_int_eq(daemon_counter("started"), 0);
}

TEST(a_suspended_daemon_without_its_socket_is_not_called_absent)
{
    daemon_start();
    kill(daemon_pid(), SIGSTOP);
    unlink(fx.socket);
    const struct run stop =
        process_finish(spawn(.argv = ARGS(fx.sbxctl, "stop"), .env = IMPATIENT));
    kill(daemon_pid(), SIGCONT);
    assert_exit(stop, 125);
    assert_contains(stop.err, fmt("pid %d", daemon_pid()));
    ck_assert_int_eq(serving_pid(), daemon_pid());
}

TEST(a_silent_job_may_outlast_the_limit_but_a_silent_daemon_may_not)
{
    daemon_start();
    struct process *job = spawn(.argv = ARGS(fx.sbxctl, "exec", "-c", fmt("sleep 3; %s", HOLD)),
                                .env = ARGS("SBX_ANSWER_TIMEOUT=2"));
    process_await(job, "ready");
    kill(daemon_pid(), SIGSTOP);
    const struct run gave_up = process_finish(job);
    kill(daemon_pid(), SIGCONT);
    assert_exit(gave_up, 125);
    assert_contains(gave_up.err, fmt("pid %d", daemon_pid()));
    assert_contains(gave_up.err, "may have started");
    WAIT_FOR(daemon_counter("running") == 0);
}

TEST(a_bad_limit_is_named)
{
    const struct run refused = unconfined("SBX_ANSWER_TIMEOUT=soon sbxctl status");
    assert_exit(refused, 125);
    assert_contains(refused.err, "SBX_ANSWER_TIMEOUT is \"soon\"");
}

static int accept_client(int listener)
{
    int peer = -1;
    WAIT_FOR(peer >= 0 || (peer = fd_accept(listener)) >= 0);
    return peer;
}

TEST(a_command_that_reached_a_dying_daemon_runs_once)
{
    const int dying = listen_unix(fx.socket);
    struct process *job = spawn(.argv = ARGS(fx.sbxctl, "exec", "-c", "echo ran >>log"));
    const int peer = accept_client(dying);
    close(dying);
    close(peer);
    assert_ok(process_finish(job));
    ck_assert_str_eq(read_file("log"), "ran\n");
    for (int round = 0; round < 4; round++) {
        kill(serving_pid(), SIGKILL);
        assert_prints(program(fx.sbxctl, "exec", "echo", "again"), "again\n");
    }
}

static void read_request(int peer)
{
    char byte = 0;
    while (byte != '\n')
        WAIT_FOR(read(peer, &byte, 1) == 1);
}

static void send_line(int peer, const char *text)
{
    ck_assert_int_gt(dprintf(peer, "{\"jsonrpc\":\"2.0\",%s}\n", text), 0);
}

/* What a daemon that has answered the ping does next. */
static const struct {
    const char *client;
    const char *data; /* of the error that it answers with */
    bool reads, is_retried;
} last_acts[] = {
    {"sbxctl exec", NULL, false, true},
    {"sbxctl exec --detach", NULL, false, true},
    {"sbxctl exec", "\"stopping\":true", true, true},
    {"sbxctl exec --detach", "\"stopping\":true", true, true},
    {"sbxctl exec", "\"code\":\"EXECUTION_ERROR\"", true, false},
    {"sbxctl exec", NULL, true, false},
    {"sbxctl exec --detach", NULL, true, false},
    {"sbx-bash", NULL, false, true},
    {"sbx-bash", "\"stopping\":true", true, true},
    {"sbx-bash", NULL, true, false},
};

TEST_EACH(after_the_ping_a_command_is_sent_again_only_if_it_never_began, last_acts)
{
    const int mock = listen_unix(fx.socket);
    struct process *job =
        spawn(.argv = ARGS("sh", "-c", fmt("exec %s -c 'echo ran >>log'", last_acts[_i].client)));
    const int peer = accept_client(mock);
    close(mock);
    read_request(peer);
    if (!last_acts[_i].reads)
        kill(process_pid(job), SIGSTOP);
    send_line(peer, "\"id\":-1,\"result\":{}");
    if (last_acts[_i].reads)
        read_request(peer);
    if (last_acts[_i].data)
        send_line(peer, fmt("\"id\":1,\"error\":{\"data\":{%s}}", last_acts[_i].data));
    close(peer);
    kill(process_pid(job), SIGCONT);
    assert_exit(process_finish(job), last_acts[_i].is_retried ? 0 : 125);
    if (last_acts[_i].is_retried)
        WAIT_FOR(exists("log") && strcmp(read_file("log"), "ran\n") == 0);
    else
        ck_assert(!exists("log"));
}

TEST(a_signal_between_two_attempts_ends_the_client)
{
    const int mock = listen_unix(fx.socket);
    struct process *job = spawn(.argv = ARGS(fx.sbxctl, "exec", "true"));
    AUTO_CLOSE int first = accept_client(mock);
    read_request(first);
    send_line(first, "\"id\":-1,\"result\":{}");
    read_request(first);
    send_line(first, "\"id\":1,\"error\":{\"data\":{\"stopping\":true}}");
    AUTO_CLOSE int second = accept_client(mock);
    kill(process_pid(job), SIGTERM);
    ck_assert_int_eq(process_finish(job).signal, SIGTERM);
    close(mock);
}

TEST(a_stopping_daemon_says_that_a_retry_is_safe)
{
    daemon_start_tuned("'kill_grace':'60s'");
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    client_exec_ready(client, WORKSPACE_WRITE, fmt("trap '' TERM; %s", HOLD), NULL);
    kill(daemon_pid(), SIGTERM);
    WAIT_FOR(!exists(fx.socket));
    for (int in_sandbox = 0; in_sandbox < 2; in_sandbox++) {
        const int id =
            in_sandbox ? client_exec(client, NULL, "touch ran", fmt("{'sandbox':'%s'}", sandbox))
                       : client_exec(client, WORKSPACE_WRITE, "touch ran", NULL);
        assert_json(client_finish(client, id).error,
                    "{'data':{'code':'EXECUTION_ERROR','stopping':true}}");
    }
    write_file("go", "");
    assert_ok(daemon_end(0));
    ck_assert(!exists("ran"));
}

TEST(a_command_that_may_have_started_is_not_repeated)
{
    daemon_start();
    struct process *job =
        spawn(.argv = ARGS(fx.sbxctl, "exec", "-c", fmt("echo ran >>log; %s", HOLD)));
    process_await(job, "ready");
    daemon_end(SIGKILL);
    assert_exit(process_finish(job), 125);
    ck_assert_str_eq(read_file("log"), "ran\n");
}

TEST(status_and_stop_get_through_the_limit_on_connections)
{
    daemon_start_tuned("'max_connections':1");
    client_result(client_open(), "status", NULL);
    struct client *oldest = client_open();
    client_result(oldest, "status", NULL);
    for (int i = 0; i < 20; i++) {
        ck_assert_int_ge(client_dial(fx.socket), 0);
        client_result(client_open(), "status", NULL);
    }
    ck_assert_ptr_null(client_next(oldest));
    const struct run refused = program(fx.sbxctl, "exec", "touch", "ran");
    assert_exit(refused, 125);
    assert_contains(refused.err, "max_connections");
    ck_assert(!exists("ran"));
    ck_assert_int_eq(serving_pid(), daemon_pid());
    assert_ok(program(fx.sbxctl, "stop"));
    assert_ok(daemon_end(0));
}

TEST(connections_that_have_left_the_reserve_push_nobody_out)
{
    daemon_start_tuned("'max_connections':1");
    client_result(client_open(), "status", NULL);
    struct client *oldest = client_open();
    client_result(oldest, "status", NULL);
    for (int i = 0; i < 20; i++)
        ck_assert_int_eq(serving_pid(), daemon_pid());
    ck_assert_int_eq(int_at(client_result(oldest, "status", NULL), "pid"), daemon_pid());
}

/* A copy of the programs that the test may replace. */
static const char *install(void)
{
    sh(fmt("cd ../outside; cp '%s' sbxd; ln -s '%s/sbx-init' '%s/sbx-proxy' .", fx.sbxd, fx.build,
           fx.build));
    return fmt("%s/sbxd", fx.outside);
}

/* The new program leaves a mark, and then becomes the real one. */
static void upgrade(void)
{
    write_file("../outside/new",
               fmt("#!/bin/sh\necho >>'%s/upgraded'\nexec '%s' \"$@\"\n", fx.workspace, fx.sbxd));
    sh("cd ../outside; chmod +x new; mv new sbxd");
}

static bool next_command_upgrades(void)
{
    assert_prints(program(fx.sbxctl, "exec", "echo", "served"), "served\n");
    return exists("upgraded");
}

TEST(the_next_command_gets_the_new_daemon_with_the_same_flags)
{
    write_file("../outside/named.json", "{\"version\":1}");
    daemon_start(.program = install(), .args = ARGS("--config", fmt("%s/named.json", fx.outside)));
    ck_assert(!next_command_upgrades());
    upgrade();
    clients_release();
    WAIT_FOR(next_command_upgrades());
    ck_assert_int_eq(serving_pid(), daemon_pid());
    assert_contains(text_at(daemon_status(), "policy.path"), "named.json");
    ck_assert_str_eq(read_file("upgraded"), "\n");
    assert_exit(program(fx.sbxd), 3);
}

TEST(an_upgrade_waits_for_a_missing_policy_file)
{
    daemon_start(.program = install(), .policy = "{'version':1}",
                 .args = ARGS("--log", fmt("%s/log", fx.outside)));
    clients_release();
    sh(fmt("mv '%s' ../outside/away", fx.policy));
    upgrade();
    WAIT_FOR(next_command_upgrades() ||
             strstr(read_file("../outside/log"), "is gone; put it back"));
    ck_assert(!exists("upgraded"));
    sh(fmt("mv ../outside/away '%s'", fx.policy));
    WAIT_FOR(next_command_upgrades());
}

TEST(a_broken_openssl_stops_the_start)
{
    write_file("openssl.cnf", "openssl_conf=a\n[a]\nproviders=b\n[b]\nnull=c\n[c]\nactivate=1\n");
    SKIP_UNLESS(unconfined("OPENSSL_CONF=openssl.cnf openssl sha256 /dev/null").exit_code != 0,
                "this OpenSSL has no providers");
    const struct run refused = unconfined(fmt("OPENSSL_CONF=openssl.cnf '%s'", fx.sbxd));
    assert_exit(refused, 1);
    assert_contains(refused.err, "OpenSSL cannot compute SHA-256");
}

TEST_LOOP(an_upgrade_waits_for_open_sandboxes_and_detached_jobs, 2)
{
    daemon_start(.program = install());
    const char *sandbox = NULL;
    if (_i)
        sandbox = client_sandbox(client_open(), WORKSPACE_WRITE, "{'detached':true}");
    else
        assert_ok(program(fx.sbxctl, "exec", "--detach", "-c", HOLD));
    clients_release();
    upgrade();
    ck_assert(!next_command_upgrades());
    if (sandbox)
        assert_ok(program(fx.sbxctl, "close", sandbox));
    write_file("go", "");
    WAIT_FOR(next_command_upgrades());
}

#ifdef __linux__
static int managed_socket;

static void pass_socket(void)
{
    dup2(managed_socket, 3);
    fcntl(3, F_SETFD, 0);
}

static struct process *activate(const char *sbxd)
{
    return spawn(.argv = ARGS("sh", "-c", "LISTEN_PID=$$ LISTEN_FDS=1 exec \"$0\"", sbxd),
                 .hook = pass_socket);
}

TEST(a_service_leaves_the_client_and_the_socket_for_its_successor)
{
    managed_socket = listen_unix(fx.socket);
    const char *sbxd = install();
    struct process *old = activate(sbxd);
    assert_ok(program(fx.sbxctl, "status"));
    upgrade();
    struct process *job = spawn(.argv = ARGS(fx.sbxctl, "exec", "echo", "served"));
    assert_ok(process_finish(old));
    struct process *successor = activate(sbxd);
    assert_prints(process_finish(job), "served\n");
    ck_assert(exists("upgraded"));
    unlink(fx.socket);
    assert_ok(process_finish(successor));
}
#endif
