/* Large requests and results arrive whole, and large frames take turns. */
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
