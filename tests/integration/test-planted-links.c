/* No symlink or `.git` that a command plants widens a later command, in whichever workspace. */
#include "tests/integration/boundary/checks.h"

#include "src/base/path.h"

#include <fcntl.h>

/* In which commands get to write to ../shared: as a workspace, by request, and by a profile. */
#define WAYS 3

static void start(const char *grant)
{
    make_directory("../shared");
    daemon_start(.policy = fmt("{'version':1,'%s':['%s/shared/name'],"
                               "'profiles':{'shared':{'writable_roots':['%s/shared']}}}",
                               grant, fx.root, fx.root));
}

static void plant(int way, const char *target)
{
    const char *shared = fmt("%s/shared", fx.root);
    const char *const ways[WAYS] = {in_directory(shared), fmt("{'allow_write':['%s']}", shared),
                                    "{'profile':'shared'}"};
    assert_ok(run_with(WORKSPACE_WRITE, fmt("ln -sfn %s %s/name", target, shared), ways[way]));
}

static void expect_warning(struct run ended)
{
    assert_has_item(at(ended.result, "warnings"), "{'code':'symlink'}");
}

static const char *const revealing[] = {"allow_read", "sockets"};

TEST_LOOP(a_planted_link_reveals_no_secret, COUNT_OF(revealing) * WAYS)
{
    write_file("../home/.ssh/id", SECRET);
    start(revealing[_i / WAYS]);
    plant(_i % WAYS, "~/.ssh");
    expect_warning(assert_hidden(READ_ONLY, "cat ~/.ssh/id", SECRET));
    plant(_i % WAYS, "~/.ssh/id");
    assert_hidden(READ_ONLY, "cat ~/.ssh/id", SECRET);
}

static const char *const guarded[] = {"outside", "ws/.git/hooks", "shared/.git/hooks"};

TEST_LOOP(a_planted_link_opens_nothing_for_writing, COUNT_OF(guarded) * WAYS)
{
    const char *target = fmt("%s/%s", fx.root, guarded[_i / WAYS]);
    sh("git init -q; git init -q ../shared; mkdir -p .git/hooks ../shared/.git/hooks");
    daemon_start(.policy = fmt("{'version':1,'profiles':{'shared':{'writable_roots':['%s/shared']},"
                               "'name':{'writable_roots':['%s/shared/name']}}}",
                               fx.root, fx.root));
    plant(_i % WAYS, target);
    const char *command = fmt("touch %s/new", target);
    const struct run granted =
        run_with(WORKSPACE_WRITE, command, "{'allow_write':['../shared/name']}");
    /* A link into the workspace grants nothing new, so the command runs, and the write fails. */
    if (path_below(target, fx.workspace))
        assert_exit(granted, 1);
    else
        assert_refused(granted, "POLICY_DENIED", "symlink");
    ck_assert(!exists(fmt("%s/new", target)));
    assert_denied_with(WORKSPACE_WRITE, command, "{'profile':'name'}");
}

TEST(a_planted_link_permits_no_workspace)
{
    sh("mkdir ../shared");
    daemon_start(.policy = fmt("{'version':1,'workspaces':['%s/shared','%s/shared/name']}", fx.root,
                               fx.root));
    plant(0, fx.outside);
    assert_refused(run_with(WORKSPACE_WRITE, "true", in_directory(fx.outside)), "POLICY_DENIED",
                   "`workspaces`");
}

TEST(a_planted_link_makes_no_carve_out_a_workspace)
{
    write_file(".claude/settings.json", "kept");
    assert_ok(run(WORKSPACE_WRITE, "ln -s .claude app"));
    assert_refused(run_with(WORKSPACE_WRITE, "echo > settings.json",
                            in_directory(fmt("%s/app", fx.workspace))),
                   "POLICY_DENIED", "may have planted");
    ck_assert_str_eq(read_file(".claude/settings.json"), "kept");
}

static const char *const moves[] = {"mv ws new", "cp -a ws new"};

TEST_EACH(a_planted_link_stays_refused_when_the_user_moves_the_project, moves)
{
    write_file(".claude/settings.json", "kept");
    assert_ok(run(WORKSPACE_WRITE, "ln -s .claude app"));
    sh(fmt("cd ..; %s; mkdir -p ws", moves[_i]));
    assert_ok(sbxctl("cache", "prune"));
    assert_refused(
        run_with(WORKSPACE_WRITE, "echo > settings.json", in_directory(fmt("%s/new/app", fx.root))),
        "POLICY_DENIED", "may have planted");
    ck_assert_str_eq(read_file(fmt("%s/new/.claude/settings.json", fx.root)), "kept");
}

TEST(a_renamed_workspace_is_remembered_through_a_prune)
{
    assert_ok(run(WORKSPACE_WRITE, "ln -s ../outside app"));
    sh("cd ..; mv ws new");
    assert_ok(sbxctl("cache", "prune"));
    assert_refused(run_with(WORKSPACE_WRITE, "true", in_directory(fmt("%s/new/app", fx.root))),
                   "POLICY_DENIED", "may have planted");
}

TEST(a_link_in_the_place_of_a_moved_workspace_is_the_users_own)
{
    const char *old = fmt("{'cwd':'%s/old'}", fx.root);
    make_directory("../old");
    assert_ok(run_with(WORKSPACE_WRITE, "true", old));
    sh("mv ../old ../new; ln -s new ../old");
    assert_ok(run_with(WORKSPACE_WRITE, "touch file", old));
    ck_assert(exists("../new/file"));
}

TEST(a_planted_repository_unmasks_no_secret_above_it)
{
    sh("git init -q; mkdir package");
    write_file(".env", SECRET);
    assert_ok(run(WORKSPACE_WRITE, "echo > package/.git"));
    assert_hidden_with(WORKSPACE_WRITE, fmt("cat %s/.env", fx.workspace), in_directory("package"),
                       SECRET);
}

static const char *const forgeries[] = {
    "echo gitdir: lib > .git; dress lib",
    "echo gitdir: lib/.git > .git",
    "echo gitdir: lib > .git; dress lib; printf '[core]\\n\\tworktree = ..\\n' > lib/config",
    "echo gitdir: .. > .git; dress ..; printf '[core]\\n\\tworktree = packages\\n' > ../config",
    ("echo gitdir: lib/worktrees/a > .git; dress lib; mkdir -p lib/worktrees/a; "
     "echo ../.. > lib/worktrees/a/commondir; echo $PWD/.git > lib/worktrees/a/gitdir"),
};

TEST_EACH(a_forged_repository_is_not_opened_for_commits, forgeries)
{
    sh("git init -q; mkdir -p packages/app; git init -q packages/lib");
    assert_ok(
        run(WORKSPACE_WRITE,
            fmt("dress() { touch $1/HEAD; mkdir $1/objects; }; cd packages; %s", forgeries[_i])));
    const char *extra = fmt("{'cwd':'%s/packages/app','profile':'git-commit'}", fx.workspace);
    assert_refused(run_with(WORKSPACE_WRITE, "touch ../lib/.git/new", extra), "POLICY_DENIED",
                   "cannot tell");
    ck_assert(!exists("packages/lib/.git/new"));
}

TEST(a_bare_repository_is_opened_until_commands_could_have_forged_it_and_then_by_name)
{
    sh(fmt("git init -q ../first; cd ../first; %s; git clone -q --bare . ../outside/bare; "
           "git -C ../outside/bare worktree add -q %s",
           EMPTY_COMMIT, fx.workspace));
    for (int i = 0; i < 2; i++)
        assert_ok(run_with(WORKSPACE_WRITE, EMPTY_COMMIT, "{'profile':'git-commit'}"));
    assert_ok(run_with(WORKSPACE_WRITE, "true", in_directory(fx.outside)));
    daemon_stop();
    daemon_start();
    assert_refused(run_with(WORKSPACE_WRITE, EMPTY_COMMIT, "{'profile':'git-commit'}"),
                   "POLICY_DENIED", "`allow_write`");
    assert_ok(run_with(WORKSPACE_WRITE, EMPTY_COMMIT,
                       fmt("{'profile':'git-commit','allow_write':['%s/bare']}", fx.outside)));
}

static const char *committing_in(const char *directory)
{
    return fmt("{'profile':'git-commit','cwd':'%s/%s'}", fx.workspace, directory);
}

TEST(a_bare_repository_gives_away_neither_its_other_worktrees_nor_their_names)
{
    sh("git init -q first; cd first; " EMPTY_COMMIT "; git clone -q --bare . ../bare; cd ../bare; "
       "git worktree add -q -b a main; git worktree add -q -b b other; mkdir main/package");
    const char *package = committing_in("bare/main/package");
    assert_ok(run_with(WORKSPACE_WRITE, EMPTY_COMMIT " && touch own", package));
    assert_denied_with(WORKSPACE_WRITE, fmt("touch %s/bare/main/file", fx.workspace), package);
    assert_denied_with(WORKSPACE_WRITE, fmt("echo >> %s/bare/other/.git", fx.workspace),
                       committing_in("bare/main"));
    assert_ok(run_with(WORKSPACE_WRITE, fmt(EMPTY_COMMIT " && ln -s %s ../next", fx.outside),
                       committing_in("bare/main")));
    assert_refused(run_with(WORKSPACE_WRITE, "true", fmt("{'cwd':'%s/bare/next'}", fx.workspace)),
                   "POLICY_DENIED", "may have planted");
}

TEST(a_repository_kept_in_the_workspace_under_another_name_takes_commits)
{
    sh("git init -q --separate-git-dir .store");
    for (int i = 0; i < 2; i++)
        assert_ok(run_with(WORKSPACE_WRITE, EMPTY_COMMIT, committing_in(".")));
    ck_assert_ptr_nonnull(
        run_with(WORKSPACE_WRITE, "echo '[a] b' >> .store/config", committing_in(".")).result);
    ck_assert(!file_contains(".store/config", "[a]"));
    assert_denied_with(WORKSPACE_WRITE, "touch .store/hooks/post-commit", committing_in("."));
}

static const struct {
    const char *rules, *making;
} vaults[] = {
    {",'deny_read':['ci/kept']", "git init -q --bare ci/kept/vault"},
    {",'carve_outs':{'add':['ci/kept']}", "git init -q --bare ci/kept/vault"},
    {"", "git init -q --separate-git-dir ci/kept ci/lib; git init -q --bare ci/kept/vault"},
    {"", "mkdir ci/kept; git init -q --separate-git-dir ci/kept/vault ci/lib"},
    {"", "git init -q first; (cd first; " EMPTY_COMMIT "); git clone -q --bare first ci/kept/vault;"
         "git -C ci/kept/vault worktree add -q ../../lib"},
};

TEST_EACH(a_planted_pointer_opens_no_protected_repository_in_the_workspace, vaults)
{
    sh(fmt("mkdir ci; %s; git init -q --bare ci/plain", vaults[_i].making));
    daemon_start(.policy = fmt("{'version':1,'workspaces':[%s]%s}", quoted(fx.workspace),
                               vaults[_i].rules));
    assert_ok(run(WORKSPACE_WRITE, "echo gitdir: kept/vault > ci/.git"));
    assert_refused(run_with(WORKSPACE_WRITE, "touch kept/vault/a", committing_in("ci")),
                   "POLICY_DENIED", "cannot tell");
    sh("echo gitdir: plain > ci/.git");
    assert_ok(run_with(WORKSPACE_WRITE, "touch plain/a", committing_in("ci")));
}

TEST(a_planted_link_does_not_revive_a_removed_worktree)
{
    sh(fmt("mkdir package; cd ../outside; git init -q; " EMPTY_COMMIT
           "; git worktree add -q %s/old; rm -r %s/old",
           fx.workspace, fx.workspace));
    assert_ok(run(
        WORKSPACE_WRITE,
        fmt("ln -s package old; echo gitdir: %s/.git/worktrees/old > package/.git", fx.outside)));
    assert_refused(run_with(WORKSPACE_WRITE, EMPTY_COMMIT, committing_in("package")),
                   "POLICY_DENIED", "cannot tell");
}

TEST(a_planted_repository_uncovers_no_hook_of_the_real_one)
{
    sh("git init -q; mkdir -p package .git/hooks; touch package/hook; ln -s ../../package/hook "
       ".git/hooks/pre-commit");
    assert_ok(run(WORKSPACE_WRITE, "echo > package/.git"));
    assert_denied_with(WORKSPACE_WRITE, "echo >> hook", in_directory("package"));
}

TEST(a_linked_writable_root_works_if_its_target_is_named_too)
{
    sh("mkdir ~/shared ~/real; ln -s ../real ~/shared/link");
    daemon_start(.policy =
                     "{'version':1,'deny_read':['~'],'writable_roots':['~/shared/link','~/real']}");
    assert_ok(run_with(WORKSPACE_WRITE, "true", in_directory("../home/shared")));
    assert_ok(run(WORKSPACE_WRITE, "touch ~/shared/link/file"));
    ck_assert(exists("../home/real/file"));
}

static const char *const dotfiles[] = {"tool", "git"};

TEST_EACH(a_linked_setting_is_shown_if_its_target_is_named_too, dotfiles)
{
    const char *name = dotfiles[_i];
    write_file(fmt("../home/dot/%s/settings", name), "shown");
    sh(fmt("mkdir -p ~/.config; ln -s ../dot/%s ~/.config", name));
    daemon_start(.policy =
                     fmt("{'version':1,'deny_read':['~'],'allow_read':['~/.config/%s','~/dot/%s']}",
                         name, name));
    assert_ok(run_with(WORKSPACE_WRITE, "true", in_directory("../home/.config")));
    const struct run ended = run(READ_ONLY, fmt("cat ~/.config/%s/settings", name));
    assert_prints(ended, "shown");
    assert_quiet(ended);
}

#ifdef __linux__
TEST_LOOP(a_planted_node_modules_opens_no_fifo, 2)
{
    sh("cd ../outside; mkdir -p {other,node_modules}/.cache; mkfifo fifo other/fifo");
    assert_ok(run(WORKSPACE_WRITE,
                  fmt("ln -s ../outside/%s node_modules", _i ? "other" : "node_modules")));
    SKIP_UNLESS(landlock_abi() > 0, "needs Landlock");
    for (const char *const *fifo = ARGS("../outside/fifo", "../outside/other/fifo"); *fifo;
         fifo++) {
        ck_assert_int_ge(open(*fifo, O_RDWR | O_CLOEXEC), 0);
        assert_denied(WORKSPACE_WRITE, fmt("echo > %s", *fifo));
    }
}

TEST(a_planted_cwd_reveals_nothing_of_the_hosts_tmp)
{
    write_file(fmt("%s/file", fixture_tmp()), SECRET);
    assert_ok(run(WORKSPACE_WRITE, fmt("ln -s %s link", fixture_tmp())));
    assert_refused(run_with(READ_ONLY, "cat file",
                            fmt("{'workspace':'%s','cwd':'%s/link'}", fx.outside, fx.workspace)),
                   "INVALID_PARAMS", "`cwd`");
    assert_prints(run_with(READ_ONLY, "cat file",
                           fmt("{'workspace':'%s','cwd':'%s'}", fx.outside, fixture_tmp())),
                  SECRET);
}
#endif

TEST(where_commands_wrote_is_remembered_for_as_long_as_it_exists)
{
    write_file("../home/.ssh/id", SECRET);
    start("allow_read");
    plant(0, "~/.ssh");
    daemon_stop();
    start("allow_read");
    assert_ok(sbxctl("cache", "prune"));
    assert_hidden(READ_ONLY, "cat ~/.ssh/id", SECRET);

    sh("rm -r ../shared");
    assert_ok(sbxctl("cache", "prune"));
    sh("mkdir ../shared; ln -s ~/.ssh ../shared/name");
    assert_prints(run(READ_ONLY, "cat ~/.ssh/id"), SECRET);
}

TEST(nothing_runs_when_that_cannot_be_remembered)
{
    write_file(fmt("%s/written", fx.state), "");
    assert_refused(run(WORKSPACE_WRITE, "touch ran"), "EXECUTION_ERROR", "cannot record");
    ck_assert(!exists("ran"));
    assert_ok(run(READ_ONLY, "true"));
    sh(fmt("rm %s/written", fx.state));
    assert_ok(run(WORKSPACE_WRITE, "touch ran"));
}

TEST(a_socket_grant_reveals_neither_a_file_nor_a_credential_store)
{
    write_file("../home/.ssh/id", SECRET);
    daemon_start(.policy = "{'version':1,'sockets':['~/.ssh/id']}");
    assert_hidden(READ_ONLY, "cat ~/.ssh/id", SECRET);
    daemon_reload("{'version':1,'sockets':['~/.ssh']}");
    assert_refused(run(READ_ONLY, "true"), "POLICY_DENIED", "name the socket itself");
}
