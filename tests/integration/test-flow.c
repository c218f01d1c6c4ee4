/* Clients that stall or flood hold back nobody but themselves. */
#include "tests/integration/harness.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* Several times what the pipe, the daemon and the socket hold together. */
#define PLENTY "seq 800000"

static int unread(const struct client *client)
{
    int count = 0;
    REQUIRE(ioctl(client_fd(client), FIONREAD, &count) == 0, "cannot measure the socket");
    return count;
}

/* Waits until a whole command of another client's passes with nothing new for this one. */
static void await_stall(const struct client *client)
{
    WAIT_FOR(unread(client) > (int)(4 * KIB));
    for (int before = 0; before != unread(client);) {
        before = unread(client);
        assert_prints(run(READ_ONLY, "echo served"), "served\n");
    }
}

static const char *const stream_kinds[] = {NULL, "{'tty':{'rows':24,'cols':80}}"};

TEST_EACH(a_stalled_client_pauses_its_jobs_and_loses_nothing, stream_kinds)
{
    const char *expected = sh(PLENTY " | tee numbers");
    struct client *client = client_open();
    const int id =
        client_exec(client, WORKSPACE_WRITE, "test -t 1 && stty raw; cat numbers; touch finished",
                    stream_kinds[_i]);
    await_stall(client);
    const int brief = client_exec(client, READ_ONLY, "echo brief", NULL);
    await_stall(client);
    ck_assert(!exists("finished"));
    assert_bytes(client_finish(client, id), expected, strlen(expected));
    assert_prints(client_finish(client, brief), "brief\n");
}

static void expect_unbroken_start(struct run ended, const char *status)
{
    assert_json(ended.result, "{'status':'%s'}", status);
    ck_assert_uint_gt(ended.out_length, 0);
    assert_bytes(ended, sh(PLENTY), ended.out_length);
}

TEST(a_timeout_fires_while_the_client_is_stalled)
{
    struct client *client = client_open();
    const int id = client_exec(client, READ_ONLY, PLENTY, "{'timeout':'1s'}");
    await_stall(client);
    WAIT_FOR(survivors(PLENTY) == 0);
    expect_unbroken_start(client_finish(client, id), "timed_out");
}

TEST(a_stalled_client_can_still_cancel)
{
    struct client *client = client_open();
    const int id = client_exec(client, READ_ONLY, PLENTY, NULL);
    await_stall(client);
    ck_assert_uint_eq(survivors(PLENTY), 1);
    client_notify(client, "cancel", js("{'id':%d}", id));
    WAIT_FOR(survivors(PLENTY) == 0);
    expect_unbroken_start(client_finish(client, id), "cancelled");
}

TEST(a_command_that_ended_in_time_does_not_time_out_while_its_output_waits)
{
    struct client *client = client_open();
    client_exec(client, READ_ONLY, PLENTY, NULL);
    await_stall(client);
    const int id = client_exec(client, WORKSPACE_WRITE, "echo prompt", "{'timeout':'1s'}");
    assert_json(run_with(READ_ONLY, "sleep 600", "{'timeout':1200}").result,
                "{'status':'timed_out'}");
    assert_prints(client_finish(client, id), "prompt\n");
}

TEST(a_stalled_client_that_leaves_is_cleared_away)
{
    struct client *client = client_open();
    client_exec(client, READ_ONLY, PLENTY, NULL);
    await_stall(client);
    client_close(client);
    WAIT_FOR(matches(daemon_status(), js("{'counters':{'connections':1,'running':0}}")));
    ck_assert_uint_eq(survivors(PLENTY), 0);
}

TEST(a_stalled_client_cannot_keep_the_daemon_from_stopping)
{
    daemon_start_tuned("'kill_grace':100");
    struct client *client = client_open();
    client_exec(client, READ_ONLY, PLENTY, NULL);
    await_stall(client);
    daemon_stop();
    ck_assert_uint_eq(survivors(PLENTY), 0);
}

TEST(a_client_that_shuts_its_read_side_does_not_kill_the_daemon)
{
    struct client *client = client_open();
    ck_assert_int_eq(shutdown(client_fd(client), SHUT_RD), 0);
    client_exec(client, READ_ONLY, PLENTY, NULL);
    WAIT_FOR(daemon_counter("finished") == 1);
}

/* Reads and drops frames, which are too many to keep. */
static void skip_lines(const struct client *client, size_t lines)
{
    while (lines > 0) {
        char chunk[64 * KIB];
        struct pollfd polled = {.fd = client_fd(client), .events = POLLIN};
        REQUIRE(poll(&polled, 1, PATIENCE_MS) == 1, "%zu answers never came", lines);
        const ssize_t seen = recv(polled.fd, chunk, sizeof(chunk), MSG_PEEK);
        REQUIRE(seen > 0, "the connection closed with %zu answers to come", lines);
        size_t taken = 0;
        while (taken < (size_t)seen && lines > 0)
            lines -= chunk[taken++] == '\n';
        REQUIRE(read(polled.fd, chunk, taken) == (ssize_t)taken, "cannot read");
    }
}

TEST(a_client_that_reads_no_answers_is_not_read_either)
{
    const size_t count = 12 * MIB / strlen(dump(daemon_call("rpc.discover", NULL)));
    struct client *client = client_open();
    client_send(client,
                repeat("{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"rpc.discover\"}\n", count));
    const int id = client_exec(client, WORKSPACE_WRITE, "test -e go", NULL);
    await_stall(client);
    for (int i = 0; i < 5; i++)
        assert_ok(run(WORKSPACE_WRITE, "true"));
    write_file("go", "");
    skip_lines(client, count);
    assert_ok(client_finish(client, id));
}

static void expect_service_during(struct process *flood)
{
    for (size_t i = 0; i < COUNT_OF(all_modes); i++)
        assert_prints(run(all_modes[i], "echo served"), "served\n");
    assert_json(run_with(READ_ONLY, "sleep 600", "{'timeout':20}").result,
                "{'status':'timed_out'}");
    ck_assert(process_running(flood));
    killpg(process_pid(flood), SIGKILL);
    WAIT_FOR(matches(daemon_status(), js("{'counters':{'connections':1,'running':0}}")));
}

/* A client that reads as fast as it can, and gives up by itself. */
static struct process *start_flood(const char *feed)
{
    daemon_ensure();
    struct process *flood = spawn(
            .argv = ARGS(
                "bash", "-c",
                fmt("%s | socat -t 60 - UNIX-CONNECT:$SBX_SOCKET | "
                    "{ head -c 100000 >/dev/null; echo flowing; head -c 20000000000 >/dev/null; }",
                    feed)));
    process_await(flood, "flowing");
    return flood;
}

TEST(a_flood_of_output_starves_nobody)
{
    write_file("request",
               fmt("%s\n", dump(js("{'jsonrpc':'2.0','id':1,'method':'exec','params':%s}",
                                   dump(exec_params(READ_ONLY, "yes", "{'timeout':'60s'}"))))));
    expect_service_during(start_flood("cat request"));
}

static const char *const floods[] = {"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"status\"}",
                                     "junk"};

TEST_EACH(a_flood_of_requests_starves_nobody, floods)
{
    expect_service_during(start_flood(fmt("yes '%s'", floods[_i])));
}

TEST(a_flood_does_not_starve_another_job_of_its_own_connection)
{
    struct client *client = client_open();
    const int flood = client_exec(client, READ_ONLY, "yes | head -c 200000000", NULL);
    await_stall(client);
    const int quiet = client_exec(client, READ_ONLY, "echo heard", NULL);
    await_stall(client);
    assert_prints(client_finish(client, quiet), "heard\n");
    ck_assert(!client_answered(client, flood));
}
