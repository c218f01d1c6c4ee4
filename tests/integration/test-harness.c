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

static const char *log_line(const char *result, const char *output)
{
    return fmt("%s\n", dump(js("{'name':'p','result':'%s','stdout':%s}", result, quoted(output))));
}

static struct run tally(void)
{
    return program("python3", fmt("%s/tests/tally.py", fx.source), ".");
}

TEST(the_tally_counts_what_no_run_could_check_as_skipped)
{
    write_file("user.json", log_line("OK", "SKIPPED a:0: needs root\nSKIPPED b:1: needs "
                                           "btrfs\n100%: Checks: 3, Failures: 0, Errors: 0\n"));
    assert_prints(
        tally(),
        "SKIPPED p: a:0: needs root\nSKIPPED p: b:1: needs btrfs\n1 passed, 0 failed, 2 skipped\n");
    write_file("root.json", log_line("OK", "SKIPPED b:1: needs btrfs\n100%: Checks: 3\n"));
    assert_prints(tally(), "SKIPPED p: b:1: needs btrfs\n2 passed, 0 failed, 1 skipped\n");
    write_file("root.json", log_line("FAIL", "66%: Checks: 3\nx.c:9:F:b:b:1: wrong\n"));
    assert_exit(tally(), 1);
    assert_contains(tally().out, "\n2 passed, 1 failed, 0 skipped\n");
}

TEST(the_tally_reads_the_skips_of_node)
{
    write_file("a.mjs", "import { test } from 'node:test';\ntest('runs', () => {});\n"
                        "test('does not', { skip: 'needs Linux' }, () => {});\n");
    write_file("node.json", log_line("OK", sh("node --test-reporter=tap a.mjs")));
    assert_prints(tally(), "SKIPPED p: does not: needs Linux\n1 passed, 0 failed, 1 skipped\n");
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
