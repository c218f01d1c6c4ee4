/* The index of a workspace: one set of watches, within one budget, and the same answers without. */
#include "tests/integration/boundary/checks.h"
#include "tests/integration/undo.h"

#include "src/os/file.h"

#include <sched.h>
#include <unistd.h>

#define DIRECTORIES 600
#define MAKE_DIRECTORIES "mkdir -p d{1..20}/{1..29};"

static int watches_held(void)
{
    return (int)strtol(
        sh(fmt("cat /proc/%d/fdinfo/* 2>/dev/null | grep -c '^inotify wd'", (int)daemon_pid())),
        NULL, 10);
}

static json_t *status(void)
{
    return json_object_get(client_call(client_open(), "status", NULL), "result");
}

/* A user namespace has a limit of its own, of which the daemon takes a quarter: 400. */
static void allow_few_watches(void)
{
    const char *users = fmt("%d %d 1", (int)geteuid(), (int)geteuid());
    const char *groups = fmt("%d %d 1", (int)getegid(), (int)getegid());
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 || !file_write("/proc/self/setgroups", "deny") ||
        !file_write("/proc/self/uid_map", users) || !file_write("/proc/self/gid_map", groups) ||
        !file_write("/proc/sys/user/max_inotify_watches", "1600"))
        _exit(1);
}

/* The host hides a secret deep down, and then a command edits a file there. */
static void expect_changes_seen(void)
{
    sh("echo " SECRET " >d7/7/.env; echo mine >d7/7/file");
    const char *before = snapshot();
    assert_hidden(WORKSPACE_WRITE, "cat d7/7/.env", SECRET);
    assert_json(run(WORKSPACE_WRITE, "echo gone >d7/7/file; rmdir d9/9").result,
                "{'files':{'added':[],'modified':['d7/7/file'],'removed':['d9/9']}}");
    must("undo", "");
    ck_assert_str_eq(snapshot(), before);
}

TEST(every_rule_set_and_undo_share_one_watch_for_each_directory)
{
    sh(MAKE_DIRECTORIES);
    assert_ok(run(WORKSPACE_WRITE, "true"));
    const int first = watches_held();
    ck_assert_int_ge(first, DIRECTORIES);
    ck_assert_int_lt(first, 2 * DIRECTORIES);
    for (int i = 0; i < 4; i++)
        assert_ok(run_with(i % 2 ? READ_ONLY : WORKSPACE_WRITE, "true",
                           fmt("{'deny_read':['absent%d']}", i)));
    ck_assert_int_lt(watches_held() - first, DIRECTORIES);
    ck_assert_int_gt(int_at(status(), "watches.used"), DIRECTORIES);
    assert_json(status(), "{'features':{'watch':true},'watches':{'unwatched':[]}}");
    expect_changes_seen();
}

TEST(past_the_budget_it_says_so_and_misses_nothing)
{
    sh(MAKE_DIRECTORIES "git init -q");
    daemon_start(.hook = allow_few_watches);
    assert_json(run(WORKSPACE_WRITE, "true").result, "{'warnings':[{'code':'unwatched'}]}");
    assert_json(run(WORKSPACE_WRITE, "true").result, "{'warnings':[{'repeated':true}]}");
    assert_json(status(),
                "{'features':{'watch':false},'watches':{'budget':400,"
                "'unwatched':[%s]}}",
                quoted(fx.workspace));
    ck_assert_int_lt(watches_held(), 200);
    expect_changes_seen();

    sh("rm -r d1? d20 d[1-5]");
    assert_ok(run(WORKSPACE_WRITE, "true"));
    assert_json(run(WORKSPACE_WRITE, "touch d6/1/a").result,
                "{'warnings':[],'files':{'added':['d6/1/a']}}");
    assert_json(status(), "{'features':{'watch':true}}");
}

/* Once a file is older than a tick of the clock, only its status tells that it has changed. */
TEST(without_watches_an_edit_that_keeps_the_size_and_time_is_seen)
{
    sh(MAKE_DIRECTORIES "echo a >d1/1/a");
    daemon_start(.hook = allow_few_watches);
    for (int i = 0; i < 3; i++)
        assert_json(run(WORKSPACE_WRITE, "sleep 0.03").result, "{'checkpoint':null}");
    assert_json(
        run(WORKSPACE_WRITE, "cp -p d1/1/a /tmp; echo b >d1/1/a; touch -r /tmp/a d1/1/a").result,
        "{'files':{'modified':['d1/1/a']}}");
}

TEST(an_overflow_of_the_queue_is_counted_and_loses_nothing)
{
    sh(MAKE_DIRECTORIES "touch a b; echo old >d3/3/file");
    assert_ok(run(WORKSPACE_WRITE, "true"));
    kill(daemon_pid(), SIGSTOP);
    sh("python3 -ISc 'import os\n"
       "for _ in range(int(open(\"/proc/sys/fs/inotify/max_queued_events\").read())):\n"
       "    os.utime(\"a\"); os.utime(\"b\")';"
       "echo " SECRET " >d2/2/.env; echo new >d3/3/file; mv d4 moved; mkdir -p d4/1");
    kill(daemon_pid(), SIGCONT);
    assert_hidden(WORKSPACE_WRITE, "cat d2/2/.env", SECRET);
    ck_assert_int_gt(int_at(status(), "watches.overflows"), 0);
    assert_json(run(WORKSPACE_WRITE, "rm d3/3/file; touch d4/1/x moved/1/y").result,
                "{'files':{'added':['d4/1/x','moved/1/y'],'removed':['d3/3/file']}}");
    must("undo", "");
    ck_assert_str_eq(read_file("d3/3/file"), "new\n");
    expect_changes_seen();
}

TEST(a_mount_inside_the_workspace_is_searched_and_followed)
{
    sh("mkdir -p a/b ../outside/b; echo " SECRET " >../outside/b/.env");
    daemon_start(.hook = allow_few_watches);
    assert_ok(run(WORKSPACE_WRITE, "true"));
    sh(fmt("python3 -ISc 'import ctypes, os; c = ctypes.CDLL(None)\n"
           "for n in [os.open(\"/proc/%d/ns/\" + n, 0) for n in (\"user\", \"mnt\")]:\n"
           "    assert not c.setns(n, 0)\n"
           "assert not c.mount(b\"%s\", b\"%s/a\", None, 4096, None)'",
           (int)daemon_pid(), fx.outside, fx.workspace));
    const struct run ended = run(WORKSPACE_WRITE, "cat a/b/.env; ls -A a/b; touch a/b/new");
    assert_contains(ended.out, ".env");
    ck_assert_ptr_null(strstr(ended.out, SECRET));
    assert_json(ended.result, "{'files':{'added':['a/b/new']}}");
    ck_assert(exists("../outside/b/new"));
}

TEST(many_changes_on_the_host_are_saved_before_the_next_command_and_are_not_its_own)
{
    sh(MAKE_DIRECTORIES "git init -q");
    assert_ok(run_with(WORKSPACE_WRITE, "true", "{'deny_read':['key']}"));
    sh("echo " SECRET " >key; for d in d*/*; do echo built-on-the-host >$d/a.o; done");
    assert_json(run_with(WORKSPACE_WRITE, "true", "{'deny_read':['key']}").result,
                "{'checkpoint':null}");
    sh("for d in d*/*; do echo built-again >$d/a.o; done");
    WAIT_FOR(unconfined(fmt("grep -rq built-again %s/undo", fx.state)).exit_code == 0);
    assert_exit(unconfined(fmt("grep -rq " SECRET " %s/undo", fx.state)), 1);
    assert_json(must("history", ""), "{'checkpoints':[]}");
}
