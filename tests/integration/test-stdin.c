/* A command's standard input. */
#include "tests/integration/harness.h"

#define OPEN "{'stdin':true}"
#define GATE "until test -e go; do sleep 0.01; done; "

static int send_write(struct client *client, int id, const char *text)
{
    return client_request(client, "write", js("{'id':%d,'data':'%s'}", id, text));
}

/* What `wc -c` printed. */
static long counted(struct client *client, int id)
{
    return strtol(client_finish(client, id).out, NULL, 10);
}

TEST_LOOP(stdin_is_at_its_end_unless_asked_for, SUPERVISIONS)
{
    assert_prints(run(start_supervision(_i, ""), "cat; echo $?"), "0\n");
}

TEST_LOOP(a_command_can_be_talked_to, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, "");
    struct client *client = client_open();
    const int id =
        client_exec(client, mode, "while read a; do echo \"<$a>\"; done </dev/stdin", OPEN);
    client_type(client, id, "one\n");
    client_await(client, id, "<one>");
    client_type(client, id, "é\n");
    client_await(client, id, "<é>");
    assert_json(client_act(client, "write", id, "{'close':true}"), "{'result':{'written':0}}");
    assert_prints(client_finish(client, id), "<one>\n<é>\n");
}

TEST_EACH(a_piped_stdin_is_handed_over_and_ends_when_the_client_closes_it, all_modes)
{
    struct client *client = client_open();
    const int id = client_exec(client, all_modes[_i], "cat", "{'pipes':true,'stdin':'pipe'}");
    client_event(client, id, "started");
    const int out = client_take_descriptor(client);
    close(client_take_descriptor(client));
    const int in = client_take_descriptor(client);
    ck_assert(fd_write_all(in, "direct", 6) && close(in) == 0);
    assert_ok(client_finish(client, id));
    char echoed[8] = "";
    ck_assert_int_eq(read(out, echoed, sizeof(echoed) - 1), 6);
    ck_assert_str_eq(echoed, "direct");
}

TEST(binary_input_is_exact_and_in_order)
{
    enum { PIECES = 8, PIECE = 3 * 40000 };
    const char *bytes = noise(PIECES * PIECE);
    write_bytes("noise", bytes, PIECES * PIECE);
    const char *encoded = sh("base64 <noise | tr -d '\\n'");
    struct client *client = client_open();
    const int id = client_exec(client, READ_ONLY, "cat", OPEN);
    for (int i = 0; i < PIECES; i++)
        client_notify(client, "write",
                      js("{'id':%d,'encoding':'base64','data':'%.*s'}", id, PIECE / 3 * 4,
                         encoded + i * (PIECE / 3 * 4)));
    client_notify(client, "write", js("{'id':%d,'close':true}", id));
    assert_bytes(client_finish(client, id), bytes, PIECES * PIECE);
}

TEST(text_input_may_hold_nul_and_come_from_another_connection)
{
    struct client *client = client_open();
    const int id = client_exec(client, READ_ONLY, "cat", OPEN);
    const char *job = text_at(client_event(client, id, "started"), "job");
    assert_json(daemon_call("write", js("{'job':'%s','data':'a\\u0000b','close':true}", job)),
                "{'written':3}");
    assert_bytes(client_finish(client, id), "a\0b", 3);
}

TEST(a_write_is_answered_only_once_the_command_has_taken_it)
{
    struct client *client = client_open();
    const int id = client_exec_ready(client, READ_ONLY, "echo ready >&2; " GATE "wc -c", OPEN);
    const int writing = send_write(client, id, repeat("x", 3 * MIB));
    assert_ok(client_finish(client, client_exec(client, READ_ONLY, "true", NULL)));
    ck_assert(!client_answered(client, writing));
    write_file("go", "");
    assert_json(client_response(client, writing), "{'result':{'written':%zu}}", 3 * MIB);
    client_act(client, "write", id, "{'close':true}");
    ck_assert_int_eq(counted(client, id), 3 * MIB);
}

static const char *const endings[] = {"exit", "exec <&-; sleep 600"};

TEST_EACH(a_write_that_the_command_abandons_is_answered_short, endings)
{
    struct client *client = client_open();
    const int id = client_exec(client, READ_ONLY, fmt("read -n 1; %s", endings[_i]), OPEN);
    const int64_t written = int_at(
        client_response(client, send_write(client, id, repeat("x", 3 * MIB))), "result.written");
    ck_assert(written > 0 && written < (int64_t)(3 * MIB));
}

TEST(a_cancel_overtakes_blocked_writes_and_answers_them)
{
    struct client *client = client_open();
    const int id = client_exec_ready(client, READ_ONLY, "echo ready; sleep 600", OPEN);
    const int first = send_write(client, id, repeat("x", 2 * MIB));
    const int second = send_write(client, id, "y");
    client_act(client, "cancel", id, NULL);
    assert_json(client_finish(client, id).result, "{'status':'cancelled'}");
    ck_assert_int_lt(int_at(client_response(client, first), "result.written"), 2 * MIB);
    assert_json(client_response(client, second), "{'result':{'written':0}}");
}

TEST(a_writer_may_leave_while_its_write_waits)
{
    struct client *owner = client_open(), *writer = client_open();
    const int id = client_exec(owner, READ_ONLY, GATE "cat >/dev/null; echo done", OPEN);
    const char *job = text_at(client_event(owner, id, "started"), "job");
    client_request(writer, "write", js("{'job':'%s','data':'%s'}", job, repeat("x", 2 * MIB)));
    client_result(writer, "status", NULL);
    client_close(writer);
    WAIT_FOR(daemon_counter("connections") == 2);
    write_file("go", "");
    client_act(owner, "write", id, "{'close':true}");
    assert_prints(client_finish(owner, id), "done\n");
}

TEST(writing_to_a_stdin_that_is_not_open_is_an_error)
{
    struct client *client = client_open();
    const int never = client_exec(client, READ_ONLY, "sleep 600", NULL);
    assert_error(client_act(client, "write", never, "{'data':'a'}"), "INVALID_PARAMS", "stdin");
    const int closed = client_exec(client, READ_ONLY, "sleep 600", OPEN);
    client_act(client, "write", closed, "{'close':true}");
    assert_error(client_act(client, "write", closed, "{'data':'a'}"), "INVALID_PARAMS", "stdin");
}

TEST(input_for_a_queued_command_waits_for_it)
{
    daemon_start_tuned("'max_jobs':1");
    struct client *client = client_open();
    const int first = client_exec_ready(client, READ_ONLY, "echo ready; sleep 600", NULL);
    const int id = client_exec(client, READ_ONLY, "cat", OPEN);
    client_notify(client, "write", js("{'id':%d,'data':'early','close':true}", id));
    client_act(client, "cancel", first, NULL);
    assert_prints(client_finish(client, id), "early");
}

TEST_EACH(on_demand_announces_the_first_wait_to_read, all_modes)
{
    struct client *client = client_open();
    const int id = client_exec(client, all_modes[_i], "true | cat; head -n 1 | tr a-z A-Z",
                               "{'stdin':'on_demand'}");
    const char *job = text_at(client_event(client, id, "started"), "job");
    assert_json(client_event(client, id, "input"), "{'job':'%s'}", job);
    client_type(client, id, "asked\n");
    assert_prints(client_finish(client, id), "ASKED\n");
}

#ifdef __linux__
TEST_EACH(on_demand_is_silent_for_a_command_that_never_reads, all_modes)
{
    struct client *client = client_open();
    const int id = client_exec(client, all_modes[_i], "sleep 0.2 | cat", "{'stdin':'on_demand'}");
    assert_json(client_next(client), "{'method':'started'}");
    assert_json(client_next(client), "{'id':%d,'result':{'exit_code':0}}", id);
}
#endif

TEST(a_request_beyond_the_unwritten_bytes_is_refused_and_loses_nothing)
{
    struct client *client = client_open();
    const int id = client_exec_ready(client, READ_ONLY, "echo ready >&2; " GATE "wc -c", OPEN);
    const char *piece = repeat("x", 6 * MIB);
    send_write(client, id, piece);
    send_write(client, id, piece);
    assert_error(client_response(client, send_write(client, id, piece)), "LIMIT_EXCEEDED", "");
    write_file("go", "");
    client_act(client, "write", id, "{'close':true}");
    ck_assert_int_eq(counted(client, id), 12 * MIB);
}

enum { WRITES_MAX = 4096 };

/* Returns a command that does not read yet, and whose pipe is full. */
static int start_clogged(struct client *client)
{
    const int id = client_exec_ready(client, READ_ONLY, "echo ready >&2; " GATE "wc -c", OPEN);
    send_write(client, id, repeat("x", 2 * MIB));
    return id;
}

TEST(a_request_beyond_the_number_of_writes_is_refused)
{
    struct client *client = client_open();
    const int id = start_clogged(client);
    int last = 0;
    for (int i = 1; i < WRITES_MAX; i++)
        last = send_write(client, id, "y");
    assert_error(client_response(client, send_write(client, id, "z")), "LIMIT_EXCEEDED", "");
    ck_assert(!client_answered(client, last));
}

static void overfill(struct client *client, int id)
{
    const char *one =
        dump(js("{'jsonrpc':'2.0','method':'write','params':{'id':%d,'data':'y'}}", id));
    client_send(client, repeat(fmt("%s\n", one), WRITES_MAX + 10));
}

TEST(notifications_beyond_the_limit_pause_the_connection_and_lose_nothing)
{
    struct client *client = client_open();
    const int id = start_clogged(client);
    overfill(client, id);
    const int behind = client_exec(client, WORKSPACE_WRITE, "test -e go", NULL);
    assert_ok(run(WORKSPACE_WRITE, "true"));
    ck_assert_int_eq(daemon_counter("started"), 2);
    write_file("go", "");
    assert_ok(client_finish(client, behind));
    client_act(client, "write", id, "{'close':true}");
    ck_assert_int_eq(counted(client, id), 2 * MIB + WRITES_MAX + 10);
}

TEST(a_paused_connection_that_closes_still_cancels_its_jobs)
{
    struct client *client = client_open();
    const int id = start_clogged(client);
    overfill(client, id);
    assert_ok(run(READ_ONLY, "true"));
    client_close(client);
    WAIT_FOR(daemon_counter("running") == 0);
}
