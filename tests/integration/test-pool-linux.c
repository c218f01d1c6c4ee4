/* Sandboxes built ahead: they are used, used once, and never stale. */
#include "tests/integration/harness.h"

#include <stdio.h>
#include <string.h>

static void await_waiting(void)
{
    WAIT_FOR(daemon_counter("waiting") > 0);
}

/* Leaves a waiting sandbox for this mode, having shown that such a one would be used. */
static void warm(const char *mode, const char *extra)
{
    const int64_t hits = daemon_counter("pool_hits");
    WAIT_FOR(run_with(mode, "true", extra).exit_code == 0 && daemon_counter("pool_hits") > hits);
    await_waiting();
}

static const char *in_new_directory(const char *name)
{
    make_directory(name);
    return in_directory(name);
}

static const char *const workspaces[] = {"true", "git init -q; mkdir node_modules; echo a >.env"};

TEST_LOOP(a_repeat_command_is_a_hit, 4)
{
    const char *mode = sandboxed_modes[_i % 2];
    sh(workspaces[_i / 2]);
    assert_ok(run(mode, "true"));
    assert_json(daemon_status(), "{'counters':{'pool_hits':0,'pool_misses':1}}");
    for (int hits = 1; hits <= 3; hits++) {
        await_waiting();
        assert_prints(run_with(mode, fmt("echo %d $A", hits), fmt("{'env':{'A':'%d'}}", hits)),
                      fmt("%d %d\n", hits, hits));
        assert_json(daemon_status(), "{'counters':{'pool_hits':%d,'pool_misses':1}}", hits);
    }
}

TEST(ordinary_edits_do_not_spoil_a_waiting_sandbox)
{
    sh("git init -q; mkdir src");
    warm(WORKSPACE_WRITE, NULL);
    const int64_t hits = daemon_counter("pool_hits");
    sh("echo 1 >a.c; mkdir src/new; echo 2 >src/new/b.c; echo 3 >.git/note");
    assert_prints(run(WORKSPACE_WRITE, "cat a.c src/new/b.c .git/note"), "1\n2\n3\n");
    ck_assert_int_eq(daemon_counter("pool_hits"), hits + 1);
}

TEST(each_waiting_sandbox_is_used_once)
{
    warm(WORKSPACE_WRITE, NULL);
    const int64_t hits = daemon_counter("pool_hits");
    const char *command = "find /tmp /dev/shm -name mark; touch /tmp/mark /dev/shm/mark; cat";
    for (int round = 0; round < 3; round++) {
        await_waiting();
        struct client *client = client_open();
        for (int i = 1; i <= 3; i++)
            client_exec(client, WORKSPACE_WRITE, command, "{'stdin':true}");
        for (int i = 1; i <= 3; i++) {
            client_act(client, "write", i, "{'close':true}");
            assert_prints(client_finish(client, i), "");
        }
    }
    ck_assert_int_ge(daemon_counter("pool_hits"), hits + 3);
}

TEST(a_sandbox_built_for_other_rules_is_not_used)
{
    sh("git init -q; mkdir node_modules; echo secret >notes");
    const char *wide = "{'allow_write':['node_modules']}";
    warm(WORKSPACE_WRITE, wide);
    assert_denied(WORKSPACE_WRITE, "touch node_modules/a");
    warm(WORKSPACE_WRITE, NULL);
    assert_denied(READ_ONLY, "touch a");
    assert_hidden_with(WORKSPACE_WRITE, "cat notes", "{'deny_read':['notes']}", "secret");
    assert_denied_with(WORKSPACE_WRITE, fmt("touch %s/b", fx.workspace), in_new_directory("sub"));
    assert_prints(run_with(WORKSPACE_WRITE, "ulimit -f", "{'limits':{'file_size':'1M'}}"),
                  "1024\n");

    int port = 0;
    listen_loopback(&port);
    warm(WORKSPACE_WRITE, "{'network':'full'}");
    assert_denied(WORKSPACE_WRITE, fmt("echo >/dev/tcp/127.0.0.1/%d", port));
}

TEST(the_pool_is_bounded_and_favours_the_recent)
{
    daemon_start_tuned("'pool_size':2");
    for (int i = 0; i < 6; i++) {
        warm(READ_ONLY, in_new_directory(fmt("w%d", i)));
        ck_assert_int_le(daemon_counter("waiting"), 2);
    }
    WAIT_FOR(survivors(fx.bwrap) <= 2);
    ck_assert_uint_gt(survivors(fx.bwrap), 0);
}

TEST(a_pool_of_0_builds_nothing_ahead)
{
    daemon_start_tuned("'pool_size':0");
    for (int i = 0; i < 3; i++) {
        assert_ok(run(READ_ONLY, "true"));
        WAIT_FOR(survivors("") == 1);
    }
    assert_json(daemon_status(), "{'counters':{'waiting':0,'pool_hits':0}}");
}

TEST(an_idle_pool_is_dropped)
{
    daemon_start_tuned("'pool_idle':'1s'");
    assert_ok(run(WORKSPACE_WRITE, "true"));
    await_waiting();
    WAIT_FOR(daemon_counter("waiting") == 0 && survivors("") == 1);
    assert_ok(run(WORKSPACE_WRITE, "true"));
    assert_json(daemon_status(), "{'counters':{'pool_hits':0,'pool_misses':2}}");
}

TEST_EACH(waiting_sandboxes_leave_nothing_in_the_workspace, workspaces)
{
    sh(workspaces[_i]);
    const char *before = sh("find . | sort");
    warm(WORKSPACE_WRITE, NULL);
    ck_assert_str_eq(sh("find . | sort"), before);
    daemon_end(SIGKILL);
    WAIT_FOR(survivors("") == 0);
    ck_assert_str_eq(sh("find . | sort"), before);
}

TEST(a_waiting_sandbox_still_guards_a_missing_repository)
{
    warm(WORKSPACE_WRITE, NULL);
    const int64_t hits = daemon_counter("pool_hits");
    assert_denied(WORKSPACE_WRITE, "mkdir -p .git/hooks");
    ck_assert_int_eq(daemon_counter("pool_hits"), hits + 1);
}

/* Returns how many there were. */
static size_t kill_daemons_children(void)
{
    size_t count = 0;
    for (const pid_t *pid = system_processes(); *pid; pid++)
        count += system_parent(*pid) == daemon_pid() && kill(*pid, SIGKILL) == 0;
    return count;
}

/* One that was not in `before`, a list of process ids between spaces, or 0. */
static pid_t new_child_of_daemon(const char *before)
{
    for (const pid_t *pid = system_processes(); *pid; pid++)
        if (system_parent(*pid) == daemon_pid() && !strstr(before, fmt(" %d ", (int)*pid)))
            return *pid;
    return 0;
}

static const char *list_children_of_daemon(void)
{
    const char *all = " ";
    for (pid_t pid; (pid = new_child_of_daemon(all));)
        all = fmt("%s%d ", all, (int)pid);
    return all;
}

/* Whether the command after a replacement of node_modules found a sandbox waiting. On a busy
 * machine it may not: the new child can be a sandbox for the moment between the two moves, or a
 * process that the last job left to the daemon. */
static bool hits_after_replacement(void)
{
    const int64_t hits = daemon_counter("pool_hits");
    sh("rm -rf ../outside/old; mkdir -p ../outside/staged/new");
    await_waiting();
    const char *before = list_children_of_daemon();
    sh("mv node_modules ../outside/old; mv ../outside/staged node_modules");
    WAIT_FOR(new_child_of_daemon(before) && daemon_counter("waiting") == 1);
    assert_prints(run(WORKSPACE_WRITE, "ls node_modules"), "new\n");
    return daemon_counter("pool_hits") > hits;
}

TEST(a_sandbox_that_the_host_outdates_is_built_again)
{
    sh("git init -q; mkdir -p node_modules/old");
    assert_ok(run(WORKSPACE_WRITE, "true"));
    WAIT_FOR(hits_after_replacement());
    assert_denied(WORKSPACE_WRITE, "touch node_modules/new/a");
}

TEST(building_it_again_creates_nothing_on_the_host)
{
    sh("git init -q; mkdir node_modules");
    assert_ok(run(WORKSPACE_WRITE, "true"));
    await_waiting();
    sh(fmt("rm -rf %s node_modules", fx.cache));
    WAIT_FOR(daemon_counter("waiting") == 0);
    ck_assert(!exists(fx.cache));
    assert_prints(run(WORKSPACE_WRITE, "echo served"), "served\n");
}

TEST(a_waiting_sandbox_that_has_died_costs_no_request)
{
    warm(READ_ONLY, NULL);
    WAIT_FOR(kill_daemons_children() == 0 && daemon_counter("waiting") == 0);
    assert_prints(run(READ_ONLY, "echo served"), "served\n");
}

/* What exists when the sandbox is built, what the host then does, and a command that must be
 * denied although it works unconfined. */
static const struct {
    const char *before, *change, *command;
} tightenings[] = {
    /* A carve-out is created. */
    {"git init -q", "mkdir node_modules", "touch node_modules/a"},
    {"git init -q", "mkdir -p data/agent-sessions", "touch data/agent-sessions/a"},
    {"mkdir data", "mkdir data/agent-sessions", "touch data/agent-sessions/a"},
    {"git init -q", "echo {} >.mcp.json", "echo >>.mcp.json"},
    {"true", "git init -q", "touch .git/hooks/pre-commit"},
    /* It is replaced. */
    {"mkdir .claude", "rmdir .claude; mkdir .claude", "touch .claude/a"},
    {"mkdir .claude", "mv .claude old; mkdir .claude", "touch .claude/a"},
    {"git init -q", "rm -rf .git; git init -q", "touch .git/hooks/pre-commit"},
    {"echo {} >.mcp.json", "echo {} >new; mv new .mcp.json", "echo >>.mcp.json"},
    {"mkdir -p data/agent-sessions", "mv data old; mkdir -p data/agent-sessions",
     "touch data/agent-sessions/a"},
    {"mkdir a b; ln -s a .claude", "ln -sfn b .claude", "touch b/settings.json"},
    {"mkdir a b; echo gitdir: a >.git", "echo gitdir: b >.git", "touch b/config"},
    /* The repository is removed, and must not be planted anew. */
    {"git init -q", "rm -rf .git", "mkdir -p .git/hooks"},
    /* A nested repository is added. */
    {"mkdir -p a/b", "git init -q a/b", "touch a/b/.git/hooks/pre-commit"},
    {"git init -q", "git init -q x/y/z", "touch x/y/z/.git/hooks/pre-commit"},
    {"git init -q ../outside/a/b", "mv ../outside/a .", "touch a/b/.git/hooks/pre-commit"},
    {"git init -q a", "mv a b", "touch b/.git/hooks/pre-commit"},
};

TEST_EACH(a_change_just_before_the_request_is_honoured, tightenings)
{
    sh(tightenings[_i].before);
    warm(WORKSPACE_WRITE, NULL);
    sh(tightenings[_i].change);
    assert_denied(WORKSPACE_WRITE, tightenings[_i].command);
}

static const struct {
    const char *before, *change, *path;
} secrets[] = {
    {"true", "echo secret >.env", ".env"},
    {"mkdir -p a/b", "echo secret >a/b/.env.local", "a/b/.env.local"},
    {"echo old >.env", "echo secret >new; mv new .env", ".env"},
    {"echo old >.env", "rm .env; echo secret >.env", ".env"},
    {"echo secret >.env.example", "mv .env.example .env", ".env"},
    {"true", "mkdir ~/.ssh; echo secret >~/.ssh/id", "~/.ssh/id"},
    {"mkdir ~/.config", "mkdir ~/.config/gh; echo secret >~/.config/gh/hosts.yml",
     "~/.config/gh/hosts.yml"},
    {"echo old >~/.netrc", "echo secret >~/new; mv ~/new ~/.netrc", "~/.netrc"},
    {"mkdir ~/.aws", "mv ~/.aws ~/old; mkdir ~/.aws; echo secret >~/.aws/credentials",
     "~/.aws/credentials"},
};

TEST_LOOP(a_secret_written_just_before_the_request_is_hidden, 2 * COUNT_OF(secrets))
{
    const char *mode = sandboxed_modes[_i % 2];
    sh(secrets[_i / 2].before);
    warm(mode, NULL);
    sh(secrets[_i / 2].change);
    assert_hidden(mode, fmt("cat %s", secrets[_i / 2].path), "secret");
}

TEST(a_change_with_no_pause_at_all_is_honoured)
{
    sh("git init -q; mkdir -p a/b");
    struct client *client = client_open();
    for (int i = 0; i < 20; i++) {
        if (i % 2)
            await_waiting();
        const char *name = fmt("a/b/.env.%d", i);
        write_file(name, "secret");
        const struct run ended = client_finish(
            client, client_exec(client, WORKSPACE_WRITE, fmt("cat %s; ls %s", name, name), NULL));
        assert_prints(ended, fmt("%s\n", name));
    }
}

TEST(a_change_made_by_the_previous_command_is_honoured)
{
    warm(WORKSPACE_WRITE, NULL);
    assert_ok(run(WORKSPACE_WRITE, "mkdir node_modules; git init -q nested"));
    assert_denied(WORKSPACE_WRITE, "touch node_modules/a || touch nested/.git/a");
}

TEST(a_secret_among_more_changes_than_the_kernel_queues_is_hidden)
{
    sh("git init -q; mkdir a; touch a/x");
    warm(WORKSPACE_WRITE, NULL);
    const long room = strtol(read_file("/proc/sys/fs/inotify/max_queued_events"), NULL, 10);
    kill(daemon_pid(), SIGSTOP);
    for (long i = 0; i <= room / 4 && i < 20000; i++)
        REQUIRE(rename("a/x", "a/y") == 0 && rename("a/y", "a/x") == 0, "cannot rename");
    write_file("a/.env", "secret");
    kill(daemon_pid(), SIGCONT);
    assert_hidden(WORKSPACE_WRITE, "cat a/.env", "secret");
}

TEST(what_was_removed_just_before_the_request_is_gone)
{
    sh("git init -q; git init -q a; mkdir node_modules .next; echo secret >.env");
    warm(WORKSPACE_WRITE, NULL);
    sh("rm -rf .env a/.git node_modules; mv .next plain");
    assert_prints(run(WORKSPACE_WRITE, "touch plain/a && ls -A . a"), ".:\n.git\na\nplain\n\na:\n");
}

/* Each leaves a new, empty directory at p/ws and the one that was there at old. */
static const char *const swaps[][2] = {
    {"mkdir -p p/ws", "mv p/ws old; mkdir p/ws"},
    {"mkdir -p p/ws", "mv p q; mkdir -p p/ws; ln -s q/ws old"},
    {"mkdir p old new; ln -s ../old p/ws", "ln -sfn ../new p/ws"},
    {"mkdir -p a/ws b/ws; ln -s a p; ln -s a/ws old", "ln -sfn b p"},
    {"mkdir -p p/ws old", "rmdir p/ws; mkdir p/ws"},
};

TEST_EACH(a_swapped_workspace_is_the_one_that_is_written, swaps)
{
    sh(swaps[_i][0]);
    const char *there = in_directory("p/ws");
    warm(WORKSPACE_WRITE, there);
    sh(swaps[_i][1]);
    assert_ok(
        run_with(WORKSPACE_WRITE, fmt("touch here && ! touch %s/old/stale", fx.workspace), there));
    assert_prints(unconfined("ls old/ p/ws/"), "old/:\n\np/ws/:\nhere\n");
}

TEST(a_reloaded_policy_is_honoured)
{
    sh("git init -q; mkdir docs; echo secret >notes");
    daemon_start(.policy = fmt("{'version':1,'writable_roots':[%s]}", quoted(fx.outside)));
    warm(WORKSPACE_WRITE, NULL);
    assert_ok(run(WORKSPACE_WRITE, "touch ../outside/a docs/a"));
    await_waiting();
    daemon_reload("{'version':1,'carve_outs':{'add':['docs']},'deny_read':['notes']}");
    assert_denied(WORKSPACE_WRITE, "touch ../outside/b || touch docs/b || grep secret notes");

    warm(WORKSPACE_WRITE, NULL);
    daemon_reload("{'version':1,'modes':['read_only'],'daemon':{'pool_size':0}}");
    assert_refused(run(WORKSPACE_WRITE, "true"), "POLICY_DENIED", "modes");
    WAIT_FOR(daemon_counter("waiting") == 0 && survivors("") == 1);
}

TEST(a_request_straight_after_sighup_gets_the_new_policy)
{
    sh("git init -q; mkdir docs");
    warm(WORKSPACE_WRITE, NULL);
    write_policy("{'version':1,'carve_outs':{'add':['docs']}}");
    struct client *client = client_open();
    kill(daemon_pid(), SIGHUP);
    assert_exit(client_finish(client, client_exec(client, WORKSPACE_WRITE, "touch docs/a", NULL)),
                1);
    assert_ok(unconfined("touch docs/a"));
}
