/* What a request can add to its sandbox, and how the policy forbids it. */
#include "tests/integration/harness.h"

TEST(allow_write_lifts_a_carve_out_with_no_policy_file)
{
    sh("mkdir -p node_modules/old .next");
    const char *install = "rm -rf node_modules/* && mkdir node_modules/new";
    assert_ok(sbxctl("exec", "--allow-write", "node_modules", "-c", install));
    ck_assert(exists("node_modules/new") && !exists("node_modules/old"));
    assert_denied(WORKSPACE_WRITE, install);
    assert_denied_with(WORKSPACE_WRITE, "touch .next/a", "{'allow_write':['node_modules']}");
}

TEST(npm_ci_works_with_that_grant)
{
    write_file("dep/package.json", tighten("{'name':'dep','version':'1.0.0'}"));
    write_file("package.json", tighten("{'dependencies':{'dep':'file:dep'}}"));
    write_file(".npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n");
    sh("npm install --package-lock-only; mkdir -p node_modules/stale");
    assert_ok(sbxctl("exec", "--allow-write", "node_modules", "--", "npm", "ci"));
    ck_assert(exists("node_modules/dep/package.json") && !exists("node_modules/stale"));
}

TEST(allow_write_opens_only_what_it_names)
{
    sh("mkdir -p node_modules/a ../outside/a ~/a; touch ../outside/file");
    const char *grants =
        "{'allow_write':['node_modules/a','../outside/a','../outside/file','~/a']}";
    assert_ok(run_with(WORKSPACE_WRITE,
                       "touch node_modules/a/f ../outside/a/f ~/a/f && echo x > ../outside/file",
                       grants));
    ck_assert(exists("node_modules/a/f") && file_contains("../outside/file", "x"));
    assert_denied_with(WORKSPACE_WRITE, "touch node_modules/f", grants);
    assert_denied_with(WORKSPACE_WRITE, "touch ../outside/f", grants);
}

TEST(a_grant_above_a_protected_path_leaves_it_protected)
{
    sh("mkdir -p data/agent-sessions ~/.config/gh; echo hush | tee .env ~/.config/gh/hosts.yml");
    const char *grants = "{'allow_write':['.','data','~/.config']}";
    assert_denied_with(WORKSPACE_WRITE, "touch data/agent-sessions/a", grants);
    assert_hidden_with(WORKSPACE_WRITE, "cat .env ~/.config/gh/hosts.yml", grants, "hush");
}

TEST(a_grant_that_would_undo_the_sandbox_is_refused)
{
    const char *const paths[] = {"/", "~", fx.root, "/proc/sys", "/sys", "/dev"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_refused(
            run_with(WORKSPACE_WRITE, "touch ran", fmt("{'allow_write':['%s']}", paths[i])),
            "POLICY_DENIED", "");
    ck_assert(!exists("ran"));
}

TEST(a_grant_does_not_follow_a_link_that_a_command_planted)
{
    sh("ln -s ../outside node_modules");
    assert_refused(
        run_with(WORKSPACE_WRITE, "touch node_modules/a", "{'allow_write':['node_modules']}"),
        "POLICY_DENIED", "symlink");
    assert_exit(
        run_with(WORKSPACE_WRITE, "touch node_modules/a", "{'profile':'npm','network':'none'}"), 1);
    assert_exit(sbxctl("exec", "--allow-write", "node_modules", "touch", "node_modules/a"), 125);
    ck_assert(!exists("../outside/a"));
    assert_ok(unconfined("touch node_modules/a"));
}

TEST(a_missing_path_outside_is_named)
{
    const struct run refused = run_with(WORKSPACE_WRITE, "true", "{'allow_write':['~/typo']}");
    assert_contains(text_at(refused.error, "message"), "typo");
    ck_assert(!exists("../home/typo"));
}

TEST(a_profile_applies_only_when_named)
{
    sh("mkdir ~/out; echo hush > notes");
    daemon_start(.policy = "{'version':1,'profiles':{'out':{'writable_roots':['~/out']},"
                           "'shy':{'deny_read':['notes']}}}");
    assert_denied(WORKSPACE_WRITE, "touch ~/out/a");
    assert_prints(run_with(WORKSPACE_WRITE, "touch ~/out/b && cat notes", "{'profile':'out'}"),
                  "hush\n");
    assert_hidden_with(WORKSPACE_WRITE, "cat notes", "{'profile':['out','shy']}", "hush");
    assert_refused(run_with(WORKSPACE_WRITE, "true", "{'profile':'uot'}"), "INVALID_PARAMS",
                   "out, shy");
}

static const struct {
    const char *widen, *params;
} prohibitions[] = {
    {"false", "{'allow_write':['../outside']}"},
    {"false", "{'network':'full'}"},
    {"false", "{'profile':'git-commit'}"},
    {"{'allow_write':false}", "{'allow_write':['node_modules']}"},
    {"{'allow_write':false}", "{'profile':'npm'}"},
    {"{'network':false}", "{'network':{'allow':['a.test']}}"},
    {"{'network':['b.test']}", "{'network':{'allow':['a.test']}}"},
    {"{'profile':['go']}", "{'profile':'git-commit'}"},
};

TEST_EACH(the_policy_forbids_widening, prohibitions)
{
    const char *params = prohibitions[_i].params;
    assert_ok(run_with(WORKSPACE_WRITE, "true", params));
    daemon_reload(fmt("{'version':1,'widen':%s}", prohibitions[_i].widen));
    assert_refused(run_with(WORKSPACE_WRITE, "touch ran", params), "POLICY_DENIED", "`widen.");
    assert_error(
        client_call(client_open(), "sandbox.open", exec_params(WORKSPACE_WRITE, NULL, params)),
        "POLICY_DENIED", "`widen.");
    ck_assert(!exists("ran"));
}

TEST(a_permitted_host_still_needs_asking_for)
{
    int port = 0;
    listen_loopback(&port);
    const char *connect = fmt("exec 3<>/dev/tcp/127.0.0.1/%d", port);
    daemon_start(.policy = fmt("{'version':1,'widen':{'network':['localhost:%d']}}", port));
    assert_denied(WORKSPACE_WRITE, connect);
    assert_ok(
        run_with(WORKSPACE_WRITE, connect, fmt("{'network':{'allow':['localhost:%d']}}", port)));
}

TEST(tightening_needs_no_permission)
{
    write_file("notes", "hush");
    daemon_start(.policy = "{'version':1,'widen':false}");
    assert_hidden_with(WORKSPACE_WRITE, "cat notes", "{'deny_read':['notes'],'network':'none'}",
                       "hush");
}
