/* The harness's own judgements, on which every other test rests. */
#include "tests/integration/harness.h"

TEST(the_fixture_is_the_whole_environment)
{
    assert_prints(unconfined("echo $PWD $HOME; ls -A . ../outside | grep -vc '^$'"),
                  fmt("%s %s\n2\n", fx.workspace, fx.home));
    write_file("a/b", "text");
    ck_assert(file_contains("a/b", "ex") && !file_contains("a/c", ""));
}

TEST(patterns_match_subsets_only)
{
    const json_t *value = js("{'a':[1,{'b':null,'c':%s}]}", quoted("it's"));
    ck_assert_str_eq(text_at(value, "a.1.c"), "it's");
    ck_assert_ptr_null(at(value, "a.name"));
    ck_assert(matches(value, js("{'a':[1,{'b':null}]}")));
    ck_assert(!matches(value, js("{'a':[1]}")));
    ck_assert(!matches(value, js("{'b':null}")));
    ck_assert(!matches(NULL, js("{}")));
}

TEST(a_process_is_fed_and_collected)
{
    struct process *process = spawn(.argv = ARGS("bash", "-c", "cat; echo $A >&2; exit 3"),
                                    .env = ARGS("A=b"), .open_stdin = true);
    process_write(process, repeat("x", MIB));
    const struct run ended = process_finish(process);
    assert_exit(ended, 3);
    ck_assert_uint_eq(ended.out_length, MIB);
    ck_assert_str_eq(ended.err, "b\n");
}

TEST(an_orphan_is_found)
{
    ck_assert_uint_eq(survivors("sleep 600"), 0);
    sh("sleep 600 >/dev/null 2>&1 &");
    WAIT_FOR(survivors("sleep 600") == 1);
    ck_assert(!fixture_owns(1));
}

TEST(the_client_decodes_output)
{
    const int listener = listen_unix(fx.socket);
    struct client *client = client_open_at(fx.socket);
    const int id = client_exec(client, READ_ONLY, "true", NULL);
    const char *frames = tighten(
        "{'method':'output','params':{'id':1,'stream':'stdout','data':'/wA=','encoding':'base64'}}"
        "\n{'jsonrpc':'2.0','id':1,'result':{'status':'exited','exit_code':4}}\n");
    ck_assert(fd_write_all(fd_accept(listener), frames, strlen(frames)));
    const struct run ended = client_finish(client, id);
    assert_exit(ended, 4);
    ck_assert_uint_eq(ended.out_length, 2);
    ck_assert_mem_eq(ended.out, "\xff", 2);
}
