/* sbxctl history, diff, undo, redo and checkpoint, on pipes and on a terminal. */
#include "tests/integration/harness.h"
#include "tests/integration/harness/terminal.h"

#define EDIT "echo two >> a; rm -r src; echo new > b"

static void prepare(void)
{
    write_file("a", "one\n");
    write_file("src/main.c", "int main;\n");
}

/* Runs a command, and returns its checkpoint. */
static const char *change(const char *command)
{
    const struct run done = run(WORKSPACE_WRITE, command);
    assert_ok(done);
    return text_at(done.result, "checkpoint");
}

static const char *output(struct run done)
{
    assert_ok(done);
    return done.out;
}

static void assert_says(struct run done, int code, const char *part)
{
    assert_exit(done, code);
    assert_contains(done.err, part);
}

TEST(undo_and_redo_print_what_they_change)
{
    prepare();
    const char *id = change(EDIT);
    assert_contains(output(sbxctl("undo", "--dry-run")), fmt("Would revert %s: ", id));
    ck_assert(!exists("src"));

    const char *undone = output(sbxctl("undo"));
    assert_contains(undone, "added     src/main.c\n");
    assert_contains(undone, "modified  a\nremoved   b\n");
    assert_contains(undone, fmt("Reverted %s: ", id));
    ck_assert_str_eq(sh("cat a src/main.c; ls"), "one\nint main;\na\nsrc\n");
    assert_contains(output(sbxctl("history")), "undone");

    assert_contains(output(sbxctl("redo", "--dry-run")), "added     b\n");
    ck_assert(!exists("b"));
    assert_contains(output(sbxctl("redo")), "removed   src/main.c\n");
    ck_assert_str_eq(sh("cat a b; ls"), "one\ntwo\nnew\na\nb\n");
}
END_TEST

TEST(an_id_since_and_path_choose_what_is_undone)
{
    make_directory("sub");
    const char *first = change("touch a");
    const char *second = change("touch b sub/c sub/d sub/e");
    change("touch f");
    assert_ok(sbxctl("undo", first));
    assert_ok(sbxctl("undo", second, "-C", "sub", "--path", "c", "--path",
                     fmt("%s/sub/d", fx.workspace)));
    ck_assert_str_eq(sh("echo * sub/*"), "b f sub sub/e\n");
    const char *third = change("touch g");
    change("touch h");
    assert_ok(sbxctl("undo", "--since", third));
    ck_assert_str_eq(sh("echo *"), "b f sub\n");
}
END_TEST

TEST(a_conflict_is_named_and_needs_force)
{
    write_file("notes", "one\n");
    const char *id = change("echo two > notes");
    write_file("notes", "mine\n");
    assert_says(sbxctl("undo", id), 125, "notes");
    ck_assert_str_eq(read_file("notes"), "mine\n");
    assert_ok(sbxctl("undo", id, "--force"));
    ck_assert_str_eq(read_file("notes"), "one\n");
}
END_TEST

TEST(what_was_not_saved_is_named)
{
    prepare();
    sh("mkfifo queue");
    change("rm queue a");
    assert_says(sbxctl("diff"), 0, "not in the patch: queue (a special file)");
    assert_contains(output(sbxctl("undo")), "unsaved   queue (a special file)\n");
}
END_TEST

TEST(a_long_list_is_cut_and_counted)
{
    change("touch f{1..130}");
    const char *undone = output(sbxctl("undo"));
    assert_contains(undone, "removed   ... and 30 more\n");
    assert_contains(undone, ": 0 added, 0 modified, 130 removed.\n");
}
END_TEST

TEST(history_outlives_the_daemon_and_starts_another)
{
    prepare();
    assert_prints(sbxctl("history"), "No command has changed anything here.\n");
    const char *first = change("touch first");
    const char *second = change("echo two >> a");
    assert_prints(sbxctl("__complete", "undo", "-C", "src", ""),
                  fmt("words\n%s\techo two >> a\n%s\ttouch first\n", second, first));
    assert_ok(sbxctl("stop"));
    assert_json(parse(sh("cd src; sbxctl history --json")),
                "{'checkpoints':[{'id':'%s','modified':1},{'id':'%s','added':1}]}", second, first);
    const char *newest = sh("sbxctl history -n 1");
    assert_contains(newest, "  ~1  ");
    assert_contains(newest, "  echo two >> a\n");
    assert_lacks(newest, "touch first");
}
END_TEST

TEST(a_mark_is_a_point_to_return_to)
{
    change("touch before");
    const char *mark = sh("printf %s \"$(sbxctl checkpoint)\"");
    change("touch after");
    assert_ok(sbxctl("undo", "--since", mark));
    ck_assert_str_eq(sh("ls"), "before\n");
}
END_TEST

static const char *const edits[] = {
    EDIT,
    "printf 'one\\r\\n\\ttab \\033[2J' > a",
    "printf 'caf\\351\\n' > a; echo x > $'n\\377\\n\"me'; echo y > 'a b'",
    "printf '\\0\\1\\2' > a; chmod +x src/main.c; ln -s a link; touch empty",
    "for name in a b c d e f; do seq -f \"$name %0200g\" 8000 > $name; done",
};

TEST_EACH(git_applies_the_patch_both_ways, edits)
{
    prepare();
    sh("cp -a . ../before");
    change(edits[_i]);
    sh("cp -a . ../after; sbxctl diff > ../patch");
    const json_t *whole = parse(sh("sbxctl diff --json"));
    AUTO_BUF struct buf patch = {0};
    run_decode(&patch, at(whole, "patch"), at(whole, "patch_encoding"));
    assert_bytes(unconfined("cat ../patch"), patch.data, patch.length);
    ck_assert_uint_eq(json_array_size(at(whole, "files")),
                      strtoul(sh("grep -ac '^diff --git' ../patch"), NULL, 10));

    sh("export GIT_CEILING_DIRECTORIES=$(dirname \"$PWD\"); set -eo pipefail;"
       "sbxctl diff | git apply -R; diff -r . ../before; git apply ../patch; diff -r . ../after");
}
END_TEST

TEST(stat_counts_lines)
{
    write_file("a", "one\ntwo\n");
    const char *id = change("printf 'one\\n2\\n3\\n' > a; printf '\\0' > data");
    change("touch later");
    assert_prints(sbxctl("diff", id, "--stat"),
                  "modified  a     +2 -1\nadded     data  binary\n2 files changed, +2 -1\n");
}
END_TEST

TEST(exec_can_opt_out_or_undo_a_failure)
{
    prepare();
    assert_json(parse(output(sbxctl("exec", "--json", "--no-undo", "touch", "x"))),
                "{'files':null,'checkpoint':null}");
    assert_says(sbxctl("exec", "--undo-on-failure", "-c", "rm a; exit 3"), 3,
                "its changes were undone (removed a)");
    ck_assert_str_eq(read_file("a"), "one\n");
    assert_ok(sbxctl("redo"));
    ck_assert(!exists("a"));

    const struct run passed = sbxctl("exec", "--undo-on-failure", "touch", "y");
    ck_assert(passed.exit_code == 0 && !*passed.err && exists("y"));
    assert_contains(output(sbxctl("log")), "files: added y\n");
    assert_ok(sbxctl("plan", "--undo-on-failure", "true"));
}
END_TEST

static const struct {
    const char *words, *part;
} refusals[] = {
    {"undo", "sbxctl: "},
    {"redo", "sbxctl: "},
    {"diff", "sbxctl: "},
    {"undo a b", "give one ID"},
    {"undo a --since b", "not both"},
    {"undo --path ''", "it is empty"},
    {"redo a", "unexpected argument"},
    {"history -n 0", "from 1 to 10000"},
    {"exec --no-undo --undo-on-failure true", "not both"},
};

TEST_EACH(a_refusal_exits_with_125, refusals)
{
    daemon_ensure();
    const struct run refused = unconfined(fmt("sbxctl %s", refusals[_i].words));
    assert_says(refused, 125, refusals[_i].part);
    ck_assert_str_eq(refused.out, "");
}
END_TEST

static struct test_terminal terminal;

static void attach(void)
{
    for (int fd = 0; fd < 3; fd++)
        dup2(terminal.slave, fd);
}

/* Runs a script with a new terminal as its streams. */
static struct process *start(const char *script)
{
    test_terminal_open(&terminal);
    return spawn(.argv = ARGS("bash", "-c", fmt("%s; echo \"status $?.\"", script)),
                 .env = ARGS("TERM=xterm", "PAGER="), .hook = attach);
}

/* What a script shows on a terminal. It must end with `status`. */
static const char *on_terminal(const char *script, int status)
{
    struct process *process = start(script);
    WAIT_FOR(test_terminal_shows(&terminal, fmt("status %d.", status)));
    process_finish(process);
    return fmt("%s", terminal.shown);
}

TEST(names_commands_and_contents_stay_text_on_a_terminal)
{
    change("printf '\033[2J\\t\\377\\r\\n' > '\033[2Jname'");
    assert_contains(sh("sbxctl diff"), "+\033[2J\t\377\r\n");
    assert_contains(on_terminal("NO_COLOR=1 sbxctl diff", 0), "+\\x1b[2J\t\\xff\\r\r\n");
    static const char *const verbs[] = {"diff", "diff --stat", "history", "undo", "redo"};
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        const char *shown = on_terminal(fmt("NO_COLOR=1 sbxctl %s", verbs[i]), 0);
        assert_contains(shown, "\\x1b[2J");
        assert_lacks(shown, "\033");
    }
}
END_TEST

TEST(a_terminal_gets_colour_and_a_pager)
{
    write_file("a", "-- old\n");
    change("echo new > a");
    const char *shown = on_terminal("sbxctl diff", 0);
    assert_contains(shown, "\033[1m--- a/a\033[m");
    assert_contains(shown, "\033[31m--- old\033[m\r\n\033[32m+new\033[m");
    assert_lacks(sh("PAGER=false sbxctl diff"), "\033");

    assert_contains(on_terminal("PAGER='sed s/^/paged:/' sbxctl history", 0), "paged:ID");
    assert_contains(on_terminal("PAGER='sed s/^/paged:/' sbxctl diff", 0), "paged:\033[32m+new");
    assert_contains(on_terminal("PAGER=no-such-pager sbxctl diff", 125), "cannot run the pager");
}
END_TEST

TEST(leaving_the_pager_early_is_no_failure)
{
    change("seq 100000 > a");
    assert_lacks(on_terminal("PAGER='head -n 1' sbxctl diff", 0), "cannot");
}
END_TEST

static int delayed = -1;

static void serve_delayed(void)
{
    dup2(delayed, STDIN_FILENO);
    dup2(delayed, STDOUT_FILENO);
}

/* The test answers the ping itself, and passes the request on only later. */
TEST(a_slow_call_shows_progress_and_erases_it)
{
    static const char pong[] = "{\"jsonrpc\":\"2.0\",\"id\":-1,\"result\":{}}\n";
    change("touch a");
    const int listener = listen_unix(fmt("%s/slow", fx.outside));
    start("NO_COLOR=1 sbxctl undo --socket ../outside/slow");
    WAIT_FOR(delayed >= 0 || (delayed = fd_accept(listener)) >= 0);
    ck_assert(fd_write_all(delayed, pong, strlen(pong)));
    WAIT_FOR(test_terminal_shows(&terminal, "sbxctl: restoring files... "));
    spawn(.argv = ARGS(fx.sbxctl, "bridge"), .hook = serve_delayed);
    WAIT_FOR(test_terminal_shows(&terminal, "status 0."));
    assert_contains(terminal.shown, "    \rremoved   a\r\n");
}
END_TEST
