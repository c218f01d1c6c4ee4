/* Large requests and results arrive whole, and all clients together get bounded memory. */
#include "tests/integration/harness.h"

#include <poll.h>
#include <sys/socket.h>

#define JOBS "{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"jobs\"}"
#define CAPTURED "{'stream':false,'max_output':'16M'}"

static struct client *open_with_framing(int headers)
{
    daemon_ensure();
    return headers ? client_open_headers() : client_open();
}

static const char *padded_request(size_t size)
{
    return fmt("%s%s", JOBS, repeat(" ", size - strlen(JOBS)));
}

static void await_bytes(const struct client *client)
{
    struct pollfd polled = {.fd = client_fd(client), .events = POLLIN};
    ck_assert_int_eq(poll(&polled, 1, PATIENCE_MS), 1);
}

TEST_LOOP(a_large_result_arrives_whole_and_before_what_follows_it, 2)
{
    const char *text = repeat("\x01\"é\\\n", 100000);
    write_file("text", text);
    struct client *client = open_with_framing(_i);
    const int large = client_exec(client, READ_ONLY, "cat text", CAPTURED);
    await_bytes(client);
    WAIT_FOR(daemon_counter("finished") == 1);
    const int small = client_request(client, "jobs", NULL);
    const int streamed = client_exec(client, READ_ONLY, "echo after", NULL);
    assert_json(client_response(client, small), "{'result':{'jobs':[]}}");
    ck_assert(client_answered(client, large));
    assert_bytes(client_finish(client, large), text, strlen(text));
    assert_prints(client_finish(client, streamed), "after\n");
}

TEST_LOOP(large_and_small_requests_are_carried_out_in_order, 2)
{
    struct client *client = open_with_framing(_i);
    client_send(client, padded_request(MIB));
    client_send(client, fmt("{%s", padded_request(MIB)));
    client_send(client, fmt("[%s," JOBS "]", padded_request(MIB)));
    client_send(client, "{\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"jobs\"}");
    ck_assert_int_eq(shutdown(client_fd(client), SHUT_WR), 0);
    assert_json(client_next(client), "{'id':0,'result':{}}");
    assert_error(client_next(client), "PARSE_ERROR", "invalid JSON");
    ck_assert_uint_eq(json_array_size(client_next(client)), 2);
    assert_json(client_next(client), "{'id':7,'result':{}}");
    ck_assert_ptr_null(client_next(client));
}

TEST(a_client_may_leave_while_its_large_request_is_parsed)
{
    for (int i = 0; i < 12; i++) {
        struct client *client = open_with_framing(0);
        client_send(client, padded_request(MIB));
        client_close(client);
    }
    struct client *client = client_open();
    client_send(client, padded_request(MIB));
    assert_json(client_next(client), "{'id':0,'result':{}}");
    WAIT_FOR(daemon_counter("connections") == 2);
}

TEST_LOOP(an_unfinished_large_frame_gives_way_to_one_that_waits, 2)
{
    struct client *stalled[8];
    const char *frame = padded_request(MIB + 1);
    const char *begun = fmt("%s%s", _i ? "Content-Length: 1048577\r\n\r\n" : "", frame);
    for (size_t i = 0; i < COUNT_OF(stalled); i++) {
        stalled[i] = open_with_framing(_i);
        client_send_bytes(stalled[i], begun, strlen(begun) - 1);
    }
    assert_prints(run(READ_ONLY, "echo served"), "served\n");
    struct client *late = client_open();
    client_send(late, frame);
    assert_json(client_next(late), "{'id':0,'result':{}}");

    /* Only the oldest was dropped, and its connection goes on. */
    for (size_t i = 0; i < COUNT_OF(stalled); i++)
        client_send_bytes(stalled[i], " \n", _i ? 1 : 2);
    assert_error(client_next(stalled[0]), "LIMIT_EXCEEDED", "unfinished");
    client_send(stalled[0], JOBS);
    for (size_t i = 0; i < COUNT_OF(stalled); i++)
        assert_json(client_next(stalled[i]), "{'id':0,'result':{}}");
}

TEST(captures_beyond_the_budget_are_cut_with_a_warning)
{
    /* Each is charged 22.5 MiB, so seven fit in 160 MiB. */
    struct client *holder = open_with_framing(0);
    for (int i = 0; i < 7; i++) {
        client_exec(holder, WORKSPACE_WRITE,
                    fmt("head -c 15728640 /dev/zero; touch %d; sleep 600", i), CAPTURED);
        WAIT_FOR(exists(fmt("%d", i)));
    }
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

TEST(a_client_that_holds_most_of_the_budget_is_closed)
{
    const json_t *job = daemon_call(
        "exec", exec_params(WORKSPACE_WRITE,
                            "until test -e go; do sleep 0.05; done; head -c 12000000 /dev/zero",
                            "{'detach':true,'stream':false,'max_output':'16M'}"));
    struct client *greedy = client_open(), *modest = client_open();
    for (int i = 0; i < 20; i++)
        client_request(greedy, "wait", job);
    client_result(greedy, "jobs", NULL);
    WAIT_FOR(daemon_counter("connections") == 3);
    write_file("go", "");
    WAIT_FOR(daemon_counter("connections") == 2);
    assert_json(client_result(modest, "jobs", NULL), "{'jobs':[]}");
}
