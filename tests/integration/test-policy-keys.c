/* Each key of the policy file, in effect. The keys of `daemon`, and `upstream`, are tested with
 * what they tune. */
#include "tests/integration/harness.h"

#define POLICY(members) "{'version':1," members "}"

TEST(modes_switches_full_access_off)
{
    assert_ok(run(FULL_ACCESS, "true"));
    daemon_reload(POLICY("'modes':['read_only','workspace_write']"));
    assert_refused(run(FULL_ACCESS, "touch ran"), "POLICY_DENIED", "`modes`");
    assert_error(client_call(client_open(), "sandbox.open", exec_params(FULL_ACCESS, NULL, NULL)),
                 "POLICY_DENIED", "`modes`");
    ck_assert(!exists("ran"));
    assert_ok(run(WORKSPACE_WRITE, "touch ran"));
}

TEST_EACH(workspaces_is_checked_after_symlinks, all_modes)
{
    sh("mkdir sub ../ws2; ln -s ../outside out; ln -s ws ../link");
    const char *const barred[] = {fx.outside, fmt("%s2", fx.workspace), fmt("%s/out", fx.workspace),
                                  fmt("%s/../outside", fx.workspace)};
    for (size_t i = 0; i < COUNT_OF(barred); i++)
        assert_ok(run_with(all_modes[_i], "true", in_directory(barred[i])));
    daemon_reload(fmt(POLICY("'workspaces':['%s/link/']"), fx.root));
    for (size_t i = 0; i < COUNT_OF(barred); i++)
        assert_refused(run_with(all_modes[_i], "true", in_directory(barred[i])), "POLICY_DENIED",
                       "workspaces");
    assert_ok(run(all_modes[_i], "true"));
    assert_ok(run_with(all_modes[_i], "true", in_directory(fmt("%s/sub", fx.workspace))));
}

TEST(a_narrower_workspace_keeps_the_rules_of_a_permitted_one)
{
    write_file("secrets/key", "hush");
    sh("mkdir -p ci/jobs src");
    daemon_start(.policy = fmt("{'version':1,'workspaces':[%s],'deny_read':['secrets'],'carve_outs'"
                               ":{'add':['ci/jobs']}}",
                               quoted(fx.workspace)));
    const struct run reading =
        run_with(WORKSPACE_WRITE, "touch a; cat ../secrets/key", in_directory("src"));
    assert_lacks(reading.out, "hush");
    ck_assert(exists("src/a"));
    assert_exit(run_with(WORKSPACE_WRITE, "touch a && touch jobs/a", in_directory("ci")), 1);
    ck_assert(exists("ci/a") && !exists("ci/jobs/a"));
    assert_refused(run_with(WORKSPACE_WRITE, "touch a", in_directory("ci/jobs")), "POLICY_DENIED",
                   "protects");
    assert_refused(run_with(READ_ONLY, "cat key", in_directory("secrets")), "POLICY_DENIED",
                   "protects");
    assert_prints(unconfined("touch ci/jobs/a; cat secrets/key"), "hush");
}

TEST(only_a_worktree_can_be_a_workspace_inside_a_carve_out)
{
    sh("git init -q; " EMPTY_COMMIT ";"
       "git worktree add -q .claude/worktrees/task; cp -r .claude/worktrees/task .claude/copy;"
       "git init -q --separate-git-dir .git/module .claude/module");
    daemon_start(.policy = fmt(POLICY("'workspaces':[%s]"), quoted(fx.workspace)));
    assert_ok(run_with(WORKSPACE_WRITE, "touch a", in_directory(".claude/worktrees/task")));
    assert_refused(run_with(WORKSPACE_WRITE, "touch a", in_directory(".claude/module")),
                   "POLICY_DENIED", "protects");
    assert_refused(run_with(WORKSPACE_WRITE, "touch a", in_directory(".claude/copy")),
                   "POLICY_DENIED", "protects");
    assert_ok(unconfined("touch .claude/module/a .claude/copy/a"));
}

TEST(a_worktree_of_any_project_can_lie_in_a_carve_out_of_the_home_directory)
{
    sh("git init -q; " EMPTY_COMMIT "; git worktree add -q ~/.codex/worktrees/task");
    daemon_start(.policy = POLICY("'workspaces':['~']"));
    const char *inside = fmt("%s/.codex/worktrees", fx.home);
    assert_ok(run_with(WORKSPACE_WRITE, "touch a", in_directory(fmt("%s/task", inside))));
    assert_refused(run_with(WORKSPACE_WRITE, "touch a", in_directory(inside)), "POLICY_DENIED",
                   "outside it");
}

static const char *const false_worktrees[] = {
    "mkdir x; echo gitdir: x > .git; echo .. > x/commondir; echo ../.git > x/gitdir",
    "git init -q ../x; cd ../x; " EMPTY_COMMIT "; git worktree add -q --detach ../.next",
    "ln -s ../real/.git .git",
};

TEST_EACH(a_command_cannot_dress_a_new_carve_out_up_as_a_worktree, false_worktrees)
{
    sh("git init -q; " EMPTY_COMMIT "; git worktree add -q real");
    daemon_start(.policy = fmt(POLICY("'workspaces':[%s]"), quoted(fx.workspace)));
    assert_ok(run(WORKSPACE_WRITE, fmt("set -e; mkdir .next; cd .next; %s", false_worktrees[_i])));
    assert_refused(run_with(WORKSPACE_WRITE, "touch a", in_directory(".next")), "POLICY_DENIED",
                   "protects");
    assert_ok(unconfined("touch .next/a"));
}

TEST(carve_outs_are_added_and_lifted)
{
    sh("mkdir -p ci/größe .next .claude; echo one > .env.test; echo hush > .env");
    assert_ok(run(WORKSPACE_WRITE, "touch ci/größe/a"));
    assert_denied(WORKSPACE_WRITE, "touch .next/a");
    assert_hidden(WORKSPACE_WRITE, "cat .env.test", "one");

    daemon_reload(POLICY("'carve_outs':{'add':['ci/größe/'],'lift':['.next','.env.test']}"));
    assert_denied(WORKSPACE_WRITE, "touch ci/größe/b");
    assert_denied(WORKSPACE_WRITE, "mv ci moved && mv moved ci");
    assert_prints(run(WORKSPACE_WRITE, "touch .next/b && echo two >> .env.test && cat .env.test"),
                  "one\ntwo\n");
    assert_denied(WORKSPACE_WRITE, "touch .claude/a");
    assert_hidden(WORKSPACE_WRITE, "cat .env", "hush");
}

TEST(a_bare_name_is_lifted_at_any_depth)
{
    sh("git init -q one; git init -q two");
    daemon_start(.policy = POLICY("'carve_outs':{'lift':['one/.git']}"));
    assert_ok(run(WORKSPACE_WRITE, "git -C one config a.b c"));
    assert_denied(WORKSPACE_WRITE, "git -C two config a.b c");
    daemon_reload(POLICY("'carve_outs':{'lift':['.git']}"));
    assert_ok(run(WORKSPACE_WRITE, "git init -q && git -C two config a.b d"));
}

TEST(guarded_names_cannot_be_created)
{
    daemon_start(.policy = POLICY("'guarded':['.claude']"));
    assert_exit(run(WORKSPACE_WRITE, "mkdir -p .claude && touch .claude/settings.json"), 1);
    WAIT_FOR(!exists(".claude"));
    assert_ok(unconfined("mkdir -p .claude && touch .claude/settings.json"));
}

TEST(writable_roots_apply_in_workspace_write)
{
    sh("mkdir ~/extra ~/other node_modules");
    daemon_start(.policy = POLICY("'writable_roots':['~/extra/','node_modules','~/no/such']"));
    assert_ok(run(WORKSPACE_WRITE, "touch ~/extra/a node_modules/a"));
    ck_assert(exists("../home/extra/a") && exists("node_modules/a"));
    assert_denied(WORKSPACE_WRITE, "touch ~/other/a");
    assert_denied(READ_ONLY, "touch ~/extra/b");
}

TEST(a_relative_root_does_not_follow_a_link_out_of_the_workspace)
{
    sh("ln -s ../outside out");
    daemon_start(.policy = POLICY("'writable_roots':['out']"));
    assert_exit(run(WORKSPACE_WRITE, "touch out/a"), 1);
    ck_assert(!exists("../outside/a"));
    assert_ok(unconfined("touch out/a"));
}

TEST_EACH(deny_read_hides_and_allow_read_reopens, sandboxed_modes)
{
    const char *mode = sandboxed_modes[_i];
    sh("mkdir -p ~/docs/open/shut private; echo token > ~/.npmrc; echo fine > ~/docs/open/a;"
       "echo hush | tee ~/docs/a ~/docs/open/shut/a private/a ~/.netrc");
    assert_prints(run(mode, "cat ~/docs/a private/a"), "hush\nhush\n");
    assert_hidden(mode, "cat ~/.npmrc", "token");

    daemon_reload(POLICY("'deny_read':['~/docs','~/docs/open/shut','private','~/missing'],"
                         "'allow_read':['~/docs/open','~/.npmrc']"));
    assert_hidden(mode, "cat ~/docs/a ~/docs/open/shut/a private/a ~/.netrc", "hush");
    assert_prints(run(mode, "cat ~/docs/open/a ~/.npmrc"), "fine\ntoken\n");
    assert_denied(mode, "touch ~/docs/open/b");
    assert_denied(mode, "touch private/b");
    assert_hidden_with(mode, "cat ~/docs/open/a", "{'deny_read':['~/docs']}", "fine");
}

TEST_EACH(nothing_in_my_home_but_the_workspace, sandboxed_modes)
{
    const char *mode = sandboxed_modes[_i];
    sh("mkdir -p ~/src/p ~/src/hush; echo hush | tee ~/notes ~/src/p/.env; echo mine > ~/src/p/a");
    daemon_start(.policy = POLICY("'deny_read':['~']"));
    const char *project = in_directory(fmt("%s/src/p", fx.home));
    assert_hidden_with(mode, "cat ~/notes ~/src/p/.env; ls ~/src", project, "hush");
    assert_prints(run_with(mode, "cat a && touch $XDG_CACHE_HOME/a", project), "mine\n");
    assert_exit(run_with(mode, "touch b", project), strcmp(mode, READ_ONLY) == 0);
}

TEST(allow_read_does_not_undo_the_default_secrets_below_it)
{
    write_file("../home/.ssh/id", "hush");
    daemon_start(.policy = POLICY("'allow_read':['~']"));
    assert_hidden(READ_ONLY, "cat ~/.ssh/id", "hush");
}

TEST(allow_write_does_not_undo_deny_read)
{
    write_file("../outside/private/a", "hush");
    daemon_start(.policy = fmt(POLICY("'deny_read':['%s/private']"), fx.outside));
    assert_hidden_with(WORKSPACE_WRITE, "cat ../outside/private/a",
                       "{'allow_write':['../outside']}", "hush");
    const struct run named = run_with(WORKSPACE_WRITE, "cat ../outside/private/a",
                                      "{'allow_write':['../outside/private']}");
    assert_lacks(describe(named), "hush");
}

static const char *dial(const char *path)
{
    return fmt("socat -u /dev/null UNIX-CONNECT:%s", path);
}

TEST_EACH(sockets_grants_only_what_it_names, sandboxed_modes)
{
    const char *granted = fmt("%s/db", fx.outside);
    const char *other = fmt("%s/db2", fx.outside);
    const int listener = listen_unix(granted);
    listen_unix(other);
    daemon_start(.policy = fmt(POLICY("'sockets':['%s']"), granted));
    assert_ok(run(sandboxed_modes[_i], dial(granted)));
    ck_assert(was_dialled(listener));
    assert_denied(sandboxed_modes[_i], dial(other));
}

TEST(no_grant_opens_sbx_itself)
{
    daemon_start(.policy =
                     fmt(POLICY("'allow_read':['%s'],'writable_roots':['~/.config']"), fx.state));
    assert_denied(WORKSPACE_WRITE, fmt("echo >> %s", fx.policy));
    assert_hidden(WORKSPACE_WRITE, fmt("cat %s/audit.jsonl", fx.state), "workspace_write");
    daemon_reload(fmt(POLICY("'sockets':['%s']"), fx.root));
    assert_refused(run(WORKSPACE_WRITE, "true"), "POLICY_DENIED", "own socket");
}

TEST(network_is_granted_without_being_asked_for)
{
    int port = 0;
    listen_loopback(&port);
    const char *connect = fmt("exec 3<>/dev/tcp/127.0.0.1/%d", port);
    assert_denied(WORKSPACE_WRITE, connect);
    daemon_reload(fmt(POLICY("'network':{'allow':['localhost:%d']}"), port));
    assert_ok(run(WORKSPACE_WRITE, connect));
    assert_denied_with(WORKSPACE_WRITE, connect, "{'network':'none'}");

    daemon_reload(fmt(POLICY("'network':{'deny':['localhost:%d']}"), port));
    assert_denied_with(WORKSPACE_WRITE, connect,
                       fmt("{'network':{'allow':['localhost:%d']}}", port));
    assert_refused(run_with(WORKSPACE_WRITE, connect, "{'network':'full'}"), "POLICY_DENIED",
                   "denies localhost");
}

TEST(environment_adds_and_removes)
{
    daemon_start(.env = ARGS("APP_A=1", "APP_KEY=2", "OTHER=3", "CI=4"));
    const char *show = "echo $APP_A,$APP_KEY,$OTHER,$CI";
    assert_prints(run(READ_ONLY, show), ",,,4\n");
    setenv("CI", "5", 1);
    assert_prints(sbxctl("exec", "-c", show), ",,,5\n");
    daemon_reload(POLICY("'environment':{'add':['APP_*'],'remove':['APP_KEY','CI']}"));
    assert_prints(run(READ_ONLY, show), "1,,,\n");
    assert_prints(sbxctl("exec", "-c", show), "1,,,\n");
}

TEST_EACH(limits_can_be_lowered_but_not_raised, all_modes)
{
    const char *mode = all_modes[_i];
    const char *write = "head -c 100000 /dev/zero > $TMPDIR/big";
    daemon_start(.policy = POLICY("'limits':{'file_size':'64K'}"));
    assert_json(assert_denied(mode, write).result, "{'limits':{'file_size':{'value':65536}}}");
    assert_denied_with(mode, write, "{'limits':{'file_size':'1G'}}");
    assert_json(run_with(mode, "true", "{'limits':{'file_size':'1K'}}").result,
                "{'limits':{'file_size':{'value':1024}}}");
}

#ifdef __linux__
TEST(scratch_takes_writes_and_keeps_none)
{
    sh("mkdir -p .next/cache node_modules");
    daemon_start(.policy = POLICY("'scratch':['.next/cache']"));
    assert_prints(run(WORKSPACE_WRITE, "echo a > .next/cache/a && cat .next/cache/a"), "a\n");
    ck_assert(!exists(".next/cache/a"));
    assert_denied(WORKSPACE_WRITE, "touch .next/a");
    assert_denied(WORKSPACE_WRITE, "mkdir -p node_modules/.vite/a");
}

TEST(tmp_size_caps_the_private_tmp)
{
    const char *fill = "head -c 2000000 /dev/zero > $TMPDIR/big";
    assert_ok(run(READ_ONLY, fill));
    daemon_reload(POLICY("'tmp_size':'1M'"));
    assert_contains(assert_denied(READ_ONLY, fill).err, "No space left");
}

TEST(default_processes_sets_the_cap)
{
    daemon_start(.policy = POLICY("'default_processes':700"));
    assert_json(run(READ_ONLY, "true").result, "{'limits':{'processes':{'value':700}}}");
    daemon_reload(POLICY("'default_processes':0"));
    ck_assert_ptr_null(at(run(READ_ONLY, "true").result, "limits.processes"));
}

TEST(nested_userns_lets_a_browser_make_its_own_sandbox)
{
    write_file(".env", "hush");
    daemon_start(.policy = POLICY("'profiles':{'browser':{'nested_userns':true}}"));
    const char *browser = "{'profile':'browser'}";
    assert_denied(WORKSPACE_WRITE, "unshare --user true");
    assert_ok(run_with(WORKSPACE_WRITE, "unshare --user true", browser));
    assert_hidden_with(WORKSPACE_WRITE, "unshare --user cat .env", browser, "hush");
}

/* The device is only looked at, never opened. A container may have none but the usual ones. */
TEST(devices_appear_in_the_sandbox)
{
    const char *device = sh("for d in /dev/fuse /dev/net/tun /dev/kmsg /dev/full; do "
                            "if test -c $d; then printf $d; break; fi; done");
    const char *usable = fmt("test -c %s && ! grep ' %s .*nodev' /proc/mounts", device, device);
    const bool hidden_by_default = strcmp(device, "/dev/full") != 0;
    if (hidden_by_default)
        assert_denied(READ_ONLY, usable);
    daemon_reload(fmt(POLICY("'devices':['%s','/dev/unplugged']"), device));
    assert_ok(run(READ_ONLY, usable));
    SKIP_UNLESS(hidden_by_default, "needs a device that a sandbox lacks by default");
}
#endif
