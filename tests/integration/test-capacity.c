/* Each stated limit of the daemon: what fits is served, and what does not is refused clearly. */
#include "tests/integration/harness.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>

#define JOBS "{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"jobs\"}"
#define HOLD "echo ready; sleep 600"

static void expect_refusal(struct client *client, const char *frame, const char *part)
{
    client_send(client, frame);
    const json_t *answer = client_next(client);
    assert_error(answer, "LIMIT_EXCEEDED", part);
    assert_json(answer, "{'error':{'code':-32012}}");
    client_send(client, JOBS);
    assert_json(client_next(client), "{'id':0,'result':{}}");
}

TEST_LOOP(a_frame_may_have_8_mib, 2)
{
    struct client *client = _i ? client_open_headers() : client_open();
    const char *full = fmt("%s%s", JOBS, repeat(" ", 8 * MIB - strlen(JOBS)));
    client_send(client, full);
    assert_json(client_next(client), "{'id':0,'result':{}}");
    expect_refusal(client, fmt("%s ", full), "8388608");
}

TEST(an_oversized_frame_is_refused_before_it_has_arrived)
{
    struct client *client = client_open_headers();
    const char *header = "Content-Length: 99999999999\r\n\r\n";
    client_send_bytes(client, header, strlen(header));
    assert_error(client_next(client), "LIMIT_EXCEEDED", "frame");
}

static const char *with_params(const char *params)
{
    return fmt("{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"none\",\"params\":%s}", params);
}

static const char *nested(size_t depth)
{
    return with_params(fmt("%s%s", repeat("[", depth - 1), repeat("]", depth - 1)));
}

TEST(a_frame_may_be_64_levels_deep)
{
    struct client *client = client_open();
    client_send(client, nested(64));
    assert_error(client_next(client), "METHOD_NOT_FOUND", "none");
    expect_refusal(client, nested(65), "64");
    expect_refusal(client, nested(100000), "64");
}

TEST(a_frame_may_have_200000_values)
{
    struct client *client = client_open();
    client_send(client, with_params(fmt("[%s0]", repeat("0,", 199000))));
    assert_error(client_next(client), "METHOD_NOT_FOUND", "none");
    expect_refusal(client, with_params(fmt("[%s0]", repeat("0,", 200000))), "200000");
}

TEST(a_batch_may_have_1024_calls)
{
    struct client *client = client_open();
    client_send(client, fmt("[%s" JOBS "]", repeat(JOBS ",", 1023)));
    ck_assert_uint_eq(json_array_size(client_next(client)), 1024);
    expect_refusal(client, fmt("[%s" JOBS "]", repeat(JOBS ",", 1024)), "1024");
}

TEST(a_batch_may_have_64_mib_of_answers)
{
    json_t *batch = js("[]");
    const json_t *params =
        exec_params(READ_ONLY, "head -c 13000000 /dev/zero", "{'stream':false,'max_output':'16M'}");
    for (int id = 1; id <= 4; id++)
        json_array_append(
            batch, js("{'jsonrpc':'2.0','id':%d,'method':'exec','params':%s}", id, dump(params)));
    write_file("batch", dump(batch));
    daemon_ensure();
    assert_prints(unconfined("socat -b 262144 -t 100 - UNIX-CONNECT:$SBX_SOCKET <batch | tr -s A | "
                             "grep -oE 'exited|LIMIT_EXCEEDED'"),
                  "exited\nexited\nexited\nLIMIT_EXCEEDED\n");
}

TEST(a_command_may_have_1_mib)
{
    const char *full = fmt("echo ok #%s", repeat("x", MIB - strlen("echo ok #")));
    assert_prints(run(READ_ONLY, full), "ok\n");
    assert_refused(run(READ_ONLY, fmt("%sx", full)), "LIMIT_EXCEEDED", "command");
}

/* Sends to a daemon that may have hung up already. */
static void offer(const struct client *client, const char *bytes)
{
    fd_send(client_fd(client), bytes, strlen(bytes), NULL, 0);
}

TEST(a_connection_too_many_is_told_so_and_closed)
{
    daemon_start_tuned("'max_connections':2");
    struct client *first = client_open(), *second = client_open();
    client_result(second, "status", NULL);
    struct client *third = client_open();
    offer(third, JOBS "\n");
    assert_error(client_next(third), "LIMIT_EXCEEDED", "connections");
    ck_assert_ptr_null(client_next(third));

    client_close(second);
    WAIT_FOR(int_at(client_result(first, "status", NULL), "counters.connections") == 1);
    assert_ok(run(READ_ONLY, "true"));
}

TEST(a_connection_too_many_is_told_in_its_own_framing)
{
    daemon_start_tuned("'max_connections':1");
    client_result(client_open(), "status", NULL);
    struct client *second = client_open_headers();
    offer(second, fmt("Content-Length: %zu\r\n\r\n%s", strlen(JOBS), JOBS));
    assert_error(client_next(second), "LIMIT_EXCEEDED", "connections");
}

TEST(jobs_beyond_the_limit_wait_and_their_timeouts_do_not_run)
{
    daemon_start_tuned("'max_jobs':1");
    struct client *client = client_open();
    const int holder = client_exec_ready(client, READ_ONLY, HOLD, "{'timeout':1200}");
    const int id = client_exec(client, READ_ONLY, "echo ran", "{'timeout':'1s'}");
    assert_prints(client_finish(client, id), "ran\n");
    ck_assert(client_answered(client, holder));
}

TEST(connections_take_turns_and_each_keeps_its_order)
{
    daemon_start_tuned("'max_jobs':1");
    struct client *greedy = client_open(), *modest = client_open();
    client_exec_ready(client_open(), READ_ONLY, HOLD, NULL);
    for (int i = 1; i <= 5; i++)
        client_exec(greedy, WORKSPACE_WRITE, fmt("printf %d >>order", i), NULL);
    WAIT_FOR(daemon_counter("queued") == 5);
    for (int i = 0; i < 2; i++)
        client_exec(modest, WORKSPACE_WRITE, fmt("printf %c >>order", 'a' + i), NULL);
    WAIT_FOR(daemon_counter("queued") == 7);
    const json_t *running =
        find_match(at(daemon_call("jobs", NULL), "jobs"), js("{'state':'running'}"));
    daemon_call("cancel", js("{'job':'%s'}", text_at(running, "job")));
    assert_ok(client_finish(greedy, 5));
    ck_assert_str_eq(read_file("order"), "1a2b345");
}

TEST(a_full_queue_refuses_and_a_cancel_or_disconnect_makes_room)
{
    daemon_start_tuned("'max_jobs':1,'max_queue':2");
    struct client *client = client_open(), *leaving = client_open();
    const int holder = client_exec_ready(client, READ_ONLY, HOLD, NULL);
    const int queued = client_exec(client, WORKSPACE_WRITE, "touch cancelled", NULL);
    client_exec(leaving, WORKSPACE_WRITE, "touch abandoned", NULL);
    WAIT_FOR(daemon_counter("queued") == 2);
    assert_has_item(at(daemon_call("jobs", NULL), "jobs"),
                    "{'state':'queued','command':'touch cancelled'}");
    assert_refused(run(WORKSPACE_WRITE, "touch refused"), "LIMIT_EXCEEDED", "queue");

    client_act(client, "cancel", queued, NULL);
    assert_json(client_finish(client, queued).result,
                "{'status':'cancelled','exit_code':null,'signal':null}");
    client_close(leaving);
    WAIT_FOR(daemon_counter("queued") == 0);
    const int last = client_exec(client, WORKSPACE_WRITE, "touch admitted", NULL);
    client_act(client, "cancel", holder, NULL);
    assert_ok(client_finish(client, last));
    assert_prints(unconfined("ls"), "admitted\n");
}

TEST(the_queue_may_hold_256_mib)
{
    daemon_start_tuned("'max_jobs':1");
    struct client *client = client_open();
    client_exec_ready(client, READ_ONLY, HOLD, NULL);
    json_t *params = exec_params(READ_ONLY, "true", "{'env':{}}");
    for (int i = 0; i < 8; i++)
        json_object_set_new(at(params, "env"), fmt("A%d", i), json_string(repeat("x", 127 * KIB)));
    const char *frame =
        fmt("{\"jsonrpc\":\"2.0\",\"method\":\"exec\",\"params\":%s}\n", dump(params));
    int64_t sent = 0;
    for (; int_at(client_result(client, "status", NULL), "counters.queued") == sent; sent++) {
        ck_assert_int_lt(sent, 260);
        client_send_bytes(client, frame, strlen(frame));
    }
    ck_assert_int_gt(sent, 100);
    assert_error(client_call(client, "exec", params), "LIMIT_EXCEEDED", "256 MiB");
}

TEST(the_requests_of_running_jobs_count_too)
{
    struct client *client = client_open();
    json_t *params = exec_params(FULL_ACCESS, "exec sleep 600", "{'env':{}}");
    for (int i = 0; i < 8; i++)
        json_object_set_new(at(params, "env"), fmt("A%d", i), json_string(repeat("x", 127 * KIB)));
    const char *frame =
        fmt("{\"jsonrpc\":\"2.0\",\"method\":\"exec\",\"params\":%s}\n", dump(params));
    for (int sent = 0; int_at(client_result(client, "status", NULL), "counters.refused") == 0;
         sent++) {
        ck_assert_int_lt(sent, 260);
        client_send_bytes(client, frame, strlen(frame));
    }
    assert_error(client_call(client, "exec", params), "LIMIT_EXCEEDED", "256 MiB");
    assert_prints(run(READ_ONLY, "echo small"), "small\n");
}

TEST(with_no_queue_a_free_slot_is_still_used)
{
    daemon_start_tuned("'max_jobs':1,'max_queue':0");
    assert_ok(run(READ_ONLY, "true"));
    client_exec_ready(client_open(), READ_ONLY, HOLD, NULL);
    assert_refused(run(READ_ONLY, "true"), "LIMIT_EXCEEDED", "");
}

TEST(a_reload_that_raises_the_limit_starts_waiting_jobs)
{
    daemon_start_tuned("'max_jobs':1");
    struct client *client = client_open();
    client_exec_ready(client, READ_ONLY, HOLD, NULL);
    const int id = client_exec(client, READ_ONLY, "echo ran", NULL);
    WAIT_FOR(daemon_counter("queued") == 1);
    daemon_reload(tuned_policy("'max_jobs':2"));
    assert_prints(client_finish(client, id), "ran\n");
}

TEST(a_long_queue_of_failures_drains)
{
    daemon_start_tuned("'max_jobs':1");
    struct client *client = client_open();
    const int holder = client_exec_ready(client, READ_ONLY, HOLD, NULL);
    make_directory("gone");
    const char *there = in_directory("gone");
    int last = 0;
    for (int i = 0; i < 500; i++)
        last = client_exec(client, FULL_ACCESS, "true", there);
    WAIT_FOR(daemon_counter("queued") == 500);
    ck_assert_int_eq(rmdir("gone"), 0);
    client_act(client, "cancel", holder, NULL);
    assert_refused(client_finish(client, last), "INVALID_PARAMS", "cwd");
}

TEST(a_sandbox_too_many_is_refused_even_while_the_others_open)
{
    daemon_start_tuned("'max_sandboxes':2");
    struct client *client = client_open();
    for (int i = 0; i < 3; i++)
        client_request(client, "sandbox.open", exec_params(READ_ONLY, NULL, NULL));
    assert_error(client_response(client, 3), "LIMIT_EXCEEDED", "sandbox");
    client_result(client, "sandbox.close", at(client_response(client, 1), "result"));
    assert_ok(client_run_in(client, client_sandbox(client, READ_ONLY, NULL), "true"));
}

#define CAPTURED "{'stream':false,'max_output':'16M'}"

static struct client *fill_the_budget(void)
{
    /* Each is charged 22.5 MiB, so seven fit in 160 MiB. */
    struct client *holder = client_open();
    for (int i = 0; i < 7; i++) {
        client_exec(holder, WORKSPACE_WRITE,
                    fmt("head -c 15728640 /dev/zero; touch %d; sleep 600", i), CAPTURED);
        WAIT_FOR(exists(fmt("%d", i)));
    }
    return holder;
}

TEST(captures_beyond_the_budget_are_cut_with_a_warning)
{
    struct client *holder = fill_the_budget();
    const char *numbers = sh("seq 700000");
    const struct run cut = run_with(READ_ONLY, "seq 700000", CAPTURED);
    const size_t head = (size_t)json_integer_value(at(cut.result, "stdout_cut_at"));
    const size_t lost = (size_t)json_integer_value(at(cut.result, "stdout_truncated"));
    ck_assert(lost > 0 && head >= MIB / 2);
    ck_assert_uint_eq(cut.out_length + lost, strlen(numbers));
    ck_assert(memcmp(cut.out, numbers, head) == 0);
    ck_assert(strcmp(cut.out + head, numbers + head + lost) == 0);
    ck_assert_ptr_nonnull(strstr(dump(at(cut.result, "warnings")), "max_output"));
    assert_prints(run_with(READ_ONLY, "seq 100000", CAPTURED), sh("seq 100000"));

    client_close(holder);
    WAIT_FOR(daemon_counter("finished") == 9);
    assert_bytes(run_with(READ_ONLY, "seq 700000", CAPTURED), numbers, strlen(numbers));
}

TEST(a_client_with_many_captures_leaves_room_for_the_others)
{
    struct client *holder = client_open();
    enum { COUNT = 160 };
    for (int i = 0; i < COUNT; i++)
        client_exec(holder, FULL_ACCESS,
                    fmt("head -c 1048576 /dev/zero; touch %d; exec sleep 600", i),
                    "{'stream':false}");
    for (int i = 0; i < COUNT; i++)
        WAIT_FOR(exists(fmt("%d", i)));
    assert_prints(run_with(READ_ONLY, "seq 100000", CAPTURED), sh("seq 100000"));
}

TEST(the_client_that_holds_most_is_closed_when_the_budget_is_spent)
{
    const json_t *job = daemon_call(
        "exec", exec_params(WORKSPACE_WRITE,
                            "head -c 1000000 /dev/zero; until test -e go; do sleep 0.05; done",
                            "{'detach':true,'stream':false,'max_output':'16M'}"));
    struct client *greedy = client_open();
    for (int i = 0; i < 90; i++)
        client_request(greedy, "wait", job);
    client_result(greedy, "jobs", NULL);
    struct client *holder = fill_the_budget();
    write_file("go", "");
    WAIT_FOR(daemon_counter("connections") == 2);
    ck_assert_uint_eq(json_array_size(at(client_result(holder, "jobs", NULL), "jobs")), 7);
}

/* A call gives up on the grants' lock after 5 s, and a very slow machine may get there first. */
#define SKIP_IF_CALLS_ENDED(start)                                                                 \
    SKIP_UNLESS(now_ms() - (start) < 4500, "the calls may have stopped waiting for the lock")

/* Leaves calls behind that wait for the grants' lock, which is held until the result is closed. */
static int abandon_calls(int connections, const json_t *paths)
{
    json_t *params = js("{'cwd':%s,'allow_write':%s,'allow_read':%s}", quoted(fx.workspace),
                        dump(paths), dump(paths));
    sh(fmt("mkdir -p '%s'", fx.state));
    const int lock = open(fmt("%s/grants.lock", fx.state), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    ck_assert_int_eq(flock(lock, LOCK_EX), 0);
    for (int i = 0; i < connections; i++) {
        struct client *client = client_open();
        for (int call = 0; call < 9; call++)
            client_request(client, "revoke", params);
        client_result(client, "jobs", NULL);
        client_close(client);
    }
    return lock;
}

TEST(a_closed_connection_counts_until_its_calls_have_ended)
{
    daemon_start_tuned("'max_connections':2");
    struct client *watcher = client_open();
    client_result(watcher, "jobs", NULL);
    const int64_t start = now_ms();
    const int lock = abandon_calls(1, js("['a']"));
    WAIT_FOR(int_at(client_result(watcher, "status", NULL), "counters.connections") == 1);
    const struct run refused = program(fx.sbxctl, "exec", "true");
    SKIP_IF_CALLS_ENDED(start);
    assert_contains(refused.err, "max_connections");
    close(lock);
    WAIT_FOR(program(fx.sbxctl, "exec", "true").exit_code == 0);
}

TEST(large_frames_wait_while_closed_connections_hold_much)
{
    json_t *paths = js("[]");
    for (int i = 0; i < 256; i++)
        json_array_append_new(paths, json_string(fmt("%d%s", i, repeat("/abcdefg", 480))));
    struct client *client = client_open();
    const int64_t start = now_ms();
    const int lock = abandon_calls(2, paths);
    WAIT_FOR(int_at(client_result(client, "status", NULL), "counters.connections") == 1);
    client_send(client, fmt("%s%s", JOBS, repeat(" ", 200 * KIB)));
    const int answers = poll(&(struct pollfd){.fd = client_fd(client), .events = POLLIN}, 1, 200);
    SKIP_IF_CALLS_ENDED(start);
    ck_assert_int_eq(answers, 0);
    client_result(client_open(), "jobs", NULL);
    close(lock);
    assert_json(client_next(client), "{'id':0,'result':{}}");
}
