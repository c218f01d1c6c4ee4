/* Both framings and JSON-RPC itself, as a client sees them. */
#include "tests/integration/harness.h"

#include <sys/socket.h>

#define JOBS(id) "{\"jsonrpc\":\"2.0\",\"id\":" id ",\"method\":\"jobs\"}"
#define FRAMINGS 2

static struct client *open_framing(int index)
{
    return index ? client_open_headers() : client_open();
}

static void send_raw(struct client *client, const char *bytes)
{
    client_send_bytes(client, bytes, strlen(bytes));
}

/* `id` is JSON text. */
static const char *exec_call(const char *id, const char *command, const char *extra)
{
    return dump(js("{'jsonrpc':'2.0','id':%s,'method':'exec','params':%s}", id,
                   dump(exec_params(WORKSPACE_WRITE, command, extra))));
}

static json_t *next_answer(struct client *client)
{
    json_t *frame = client_next(client);
    while (at(frame, "method"))
        frame = client_next(client);
    return frame;
}

/* The connection works, and holds no frame that the test did not expect. */
static void expect_in_step(struct client *client)
{
    client_send(client, JOBS("\"probe\""));
    assert_json(client_next(client), "{'id':'probe','result':{}}");
}

TEST_LOOP(a_command_runs_in_either_framing, FRAMINGS)
{
    struct client *client = open_framing(_i);
    client_send(client, exec_call("7", "echo é", NULL));
    const json_t *started = client_next(client);
    assert_json(started, "{'jsonrpc':'2.0','method':'started','params':{'id':7}}");
    ck_assert_ptr_null(at(started, "id"));
    assert_json(client_next(client),
                "{'jsonrpc':'2.0','method':'output','params':{'id':7,'stream':'stdout','data':%s}}",
                quoted("é\n"));
    assert_json(client_next(client), "{'jsonrpc':'2.0','id':7,'result':{'job':'%s'}}",
                text_at(started, "params.job"));
    expect_in_step(client);
}

TEST(blank_lines_crlf_and_a_bom_are_accepted)
{
    struct client *client = client_open();
    send_raw(client, "\xEF\xBB\xBF" JOBS("1") "\r\n\r\n\n  \n" JOBS("2") "\n" JOBS("3") "\r\n");
    for (int id = 1; id <= 3; id++)
        assert_json(client_next(client), "{'id':%d,'result':{}}", id);
    expect_in_step(client);
}

TEST(other_headers_and_a_body_of_many_lines_are_accepted)
{
    struct client *client = client_open_headers();
    const char *body = "{\n  \"jsonrpc\": \"2.0\",\n  \"id\": \"é\",\n  \"method\": \"jobs\"\n}\n";
    send_raw(client, fmt("content-length: %zu\r\nContent-Type: application/vscode-jsonrpc; "
                         "charset=utf-8\r\n\r\n%s",
                         strlen(body), body));
    assert_json(client_next(client), "{'id':'é','result':{}}");
    expect_in_step(client);
}

TEST(an_unreadable_length_is_explained_and_ends_the_connection)
{
    struct client *client = client_open_headers();
    send_raw(client, "Content-Length: many\r\n\r\n");
    assert_error(client_next(client), "PARSE_ERROR", "Content-Length");
    ck_assert_ptr_null(client_next(client));
    expect_in_step(client_open());
}

TEST_LOOP(bytes_may_arrive_one_at_a_time, FRAMINGS)
{
    struct client *client = open_framing(_i), *other = client_open();
    const char *call = exec_call("1", "printf 日本", "{'stream':false}");
    const char *frame = _i ? fmt("Content-Length: %zu\r\n\r\n%s", strlen(call), call)
                           : fmt("\xEF\xBB\xBF%s\r\n", call);
    for (const char *byte = frame; *byte; byte++) {
        client_send_bytes(client, byte, 1);
        expect_in_step(other); /* a turn of the daemon's loop, in which it reads that byte alone */
    }
    assert_prints(run_from_response(next_answer(client)), "日本");
}

static const char *const ids[] = {
    "0", "-5", "9007199254740993", "1.5", "\"\"", "\"1\"", "\"a\\\"b\\\\\\n日\"", "null",
};

TEST(every_kind_of_id_comes_back)
{
    struct client *client = client_open();
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        client_send(client, exec_call(ids[i], "echo hi", NULL));
        assert_json(client_next(client), "{'method':'started','params':{'id':%s}}", ids[i]);
        assert_json(client_next(client), "{'method':'output','params':{'id':%s}}", ids[i]);
        assert_json(client_next(client), "{'id':%s,'result':{'exit_code':0}}", ids[i]);
    }
}

TEST(a_number_and_its_string_are_different_ids)
{
    struct client *client = client_open();
    client_send(client, exec_call("100", "sleep 600", NULL));
    client_send(client, exec_call("\"100\"", "sleep 601", NULL));
    WAIT_FOR(survivors("sleep 60") == 2);
    client_notify(client, "cancel", js("{'id':'100'}"));
    assert_json(next_answer(client), "{'id':'100','result':{'status':'cancelled'}}");
    ck_assert_uint_eq(survivors("sleep 600"), 1);
}

static const struct {
    const char *frame, *id, *name;
    int code;
} faults[] = {
    {"{'jsonrpc':'2.0','id':1,'method':'jobs'", "null", "PARSE_ERROR", -32700},
    {"hello", "null", "PARSE_ERROR", -32700},
    {"{} {}", "null", "PARSE_ERROR", -32700},
    {"{'jsonrpc':'2.0','id':1,'method':'\xff'}", "null", "PARSE_ERROR", -32700},
    {"{'jsonrpc':'2.0','id':1,'method':'jobs','method':'shutdown'}", "null", "PARSE_ERROR", -32700},
    {"42", "null", "INVALID_REQUEST", -32600},
    {"[]", "null", "INVALID_REQUEST", -32600},
    {"{}", "null", "INVALID_REQUEST", -32600},
    {"{'id':1,'method':'jobs'}", "1", "INVALID_REQUEST", -32600},
    {"{'jsonrpc':'1.0','id':1,'method':'jobs'}", "1", "INVALID_REQUEST", -32600},
    {"{'jsonrpc':'2.0','id':1}", "1", "INVALID_REQUEST", -32600},
    {"{'jsonrpc':'2.0','method':1,'params':'bar'}", "null", "INVALID_REQUEST", -32600},
    {"{'jsonrpc':'2.0','id':{},'method':'jobs'}", "null", "INVALID_REQUEST", -32600},
    {"{'jsonrpc':'2.0','id':1,'method':'jobs','params':3}", "1", "INVALID_REQUEST", -32600},
    {"{'jsonrpc':'2.0','id':1,'method':'shutdown\\u0000x'}", "1", "INVALID_REQUEST", -32600},
    {"{'jsonrpc':'2.0','id':'a','method':'exce'}", "\"a\"", "METHOD_NOT_FOUND", -32601},
    {"{'jsonrpc':'2.0','id':1,'method':'%s%n\\u001b'}", "1", "METHOD_NOT_FOUND", -32601},
    {"{'jsonrpc':'2.0','id':1,'method':'exec'}", "1", "INVALID_PARAMS", -32602},
    {"{'jsonrpc':'2.0','id':1,'method':'cancel','params':{'job':'j9'}}", "1", "NOT_FOUND", -32013},
};

TEST_LOOP(each_fault_gets_its_standard_error_and_the_connection_lives, FRAMINGS)
{
    struct client *client = open_framing(_i);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        client_send(client, tighten(faults[i].frame));
        const json_t *answer = client_next(client);
        assert_json(answer, "{'jsonrpc':'2.0','id':%s,'error':{'code':%d,'data':{'code':'%s'}}}",
                    faults[i].id, faults[i].code, faults[i].name);
        assert_lacks(text_at(answer, "error.message"), "\x1b");
        ck_assert_ptr_null(at(answer, "result"));
        expect_in_step(client);
    }
}

TEST(binary_noise_gets_only_errors)
{
    struct client *client = client_open();
    client_send_bytes(client, noise(64 * KIB), 64 * KIB);
    send_raw(client, "\n" JOBS("1") "\n");
    const json_t *frame = client_next(client);
    while (at(frame, "error"))
        frame = client_next(client);
    assert_json(frame, "{'id':1,'result':{}}");
}

TEST(a_notification_is_never_answered)
{
    struct client *client = client_open();
    client_notify(client, "status", NULL);
    client_notify(client, "no.such.method", NULL);
    client_notify(client, "cancel", js("{'id':99}"));
    client_notify(client, "exec", js("{'mode':'wrong'}"));
    client_notify(client, "plan", exec_params(READ_ONLY, "true", NULL));
    client_notify(client, "exec", exec_params(WORKSPACE_WRITE, "seq 200000; touch ran", NULL));
    WAIT_FOR(daemon_counter("finished") == 1);
    ck_assert(exists("ran"));
    expect_in_step(client);
}

TEST_LOOP(a_batch_is_answered_once_when_its_commands_have_ended, FRAMINGS)
{
    struct client *client = open_framing(_i);
    client_send(client, fmt("[%s,%s,%s,1,%s,%s]", exec_call("1", "exit 3", NULL), JOBS("2"),
                            tighten("{'jsonrpc':'2.0','method':'status'}"),
                            tighten("{'jsonrpc':'2.0','id':3,'method':'nope'}"),
                            exec_call("4", "printf four", "{'stream':false}")));
    const json_t *answers = next_answer(client);
    ck_assert_uint_eq(json_array_size(answers), 5);
    assert_has_item(answers, "{'id':1,'result':{'exit_code':3}}");
    assert_has_item(answers, "{'id':2,'result':{'sandboxes':[]}}");
    assert_has_item(answers, "{'id':null,'error':{'code':-32600}}");
    assert_has_item(answers, "{'id':3,'error':{'code':-32601}}");
    assert_has_item(answers, "{'id':4,'result':{'stdout':'four'}}");
    expect_in_step(client);
}

TEST(a_batch_of_one_is_a_list_and_one_of_notifications_is_silent)
{
    struct client *client = client_open();
    client_send(client, "[" JOBS("1") "]");
    assert_json(client_next(client), "[{'id':1,'result':{}}]");
    client_send(client,
                tighten("[{'jsonrpc':'2.0','method':'jobs'},{'jsonrpc':'2.0','method':'x'}]"));
    expect_in_step(client);
}

TEST(a_batch_can_feed_its_own_command)
{
    struct client *client = client_open();
    client_send(client, fmt("[%s,%s]", exec_call("1", "cat", "{'stdin':true,'stream':false}"),
                            tighten("{'jsonrpc':'2.0','id':2,'method':'write',"
                                    "'params':{'id':1,'data':'fed','close':true}}")));
    const json_t *answers = next_answer(client);
    assert_has_item(answers, "{'id':1,'result':{'stdout':'fed'}}");
    assert_has_item(answers, "{'id':2,'result':{'written':3}}");
}

TEST(leaving_in_the_middle_of_a_batch_or_a_frame_harms_nothing)
{
    struct client *client = client_open();
    client_send(client, fmt("[%s,%s]", JOBS("1"), exec_call("2", "sleep 600", NULL)));
    send_raw(client, "{\"jsonrpc\":\"2.0\",\"id\":3,\"meth");
    WAIT_FOR(survivors("sleep 600") == 1);
    client_close(client);
    WAIT_FOR(survivors("sleep 600") == 0 && daemon_counter("connections") == 1);
}

TEST_LOOP(a_half_closed_client_gets_every_answer, FRAMINGS)
{
    struct client *client = open_framing(_i);
    const int slow = client_exec(client, WORKSPACE_WRITE,
                                 "until test -e go; do sleep 0.01; done; echo late", NULL);
    const int reader = client_exec(client, READ_ONLY, "cat; echo .", "{'stdin':true}");
    client_notify(client, "write", js("{'id':%d,'data':'typed'}", reader));
    ck_assert_int_eq(shutdown(client_fd(client), SHUT_WR), 0);
    assert_prints(client_finish(client, reader), "typed.\n");
    write_file("go", "");
    assert_prints(client_finish(client, slow), "late\n");
    ck_assert_ptr_null(next_answer(client));
}

TEST(a_last_line_needs_no_newline)
{
    struct client *client = client_open();
    send_raw(client, JOBS("1"));
    ck_assert_int_eq(shutdown(client_fd(client), SHUT_WR), 0);
    assert_json(client_next(client), "{'id':1,'result':{}}");
    ck_assert_ptr_null(client_next(client));
}

TEST(closing_after_a_half_close_still_cancels)
{
    struct client *client = client_open();
    const int id = client_exec(client, READ_ONLY, "cat; echo ready; sleep 600", "{'stdin':true}");
    ck_assert_int_eq(shutdown(client_fd(client), SHUT_WR), 0);
    client_await(client, id, "ready");
    WAIT_FOR(survivors("sleep 600") == 1);
    client_close(client);
    WAIT_FOR(survivors("sleep 600") == 0);
}

TEST(discover_serves_the_document_and_each_of_its_methods_exists)
{
    struct client *client = client_open();
    const json_t *document = client_result(client, "rpc.discover", NULL);
    ck_assert(json_equal(document, parse(read_file(fmt("%s/proto/openrpc.json", fx.source)))));
    size_t i = 0;
    const json_t *method = NULL;
    json_array_foreach (at(document, "methods"), i, method)
        assert_error(client_call(client, text_at(method, "name"), js("{'misspelt':1}")),
                     "INVALID_PARAMS", "misspelt");
    ck_assert_uint_gt(i, 10);
}
