/* The git-commit profile, in a clone and in a worktree. */
#include "tests/integration/harness.h"

#define PROFILE "{'profile':'git-commit'}"
#define COMMON "$(git rev-parse --git-common-dir)"
#define OWN "$(git rev-parse --git-dir)"

static const char *const checkouts[] = {
    "git clone -q ../outside/main .",
    "git -C ../outside/main worktree add -q \"$PWD\"",
};

/* The workspace becomes a checkout that tracks `a` and `.env.tracked`. */
static void check_out(int how)
{
    write_file("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n"
                                     "[maintenance]\nauto = false\n");
    sh("git init -q ../outside/main && cd ../outside/main && echo one > a && "
       "echo A=1 > .env.tracked && git add -A && git commit -qm first");
    sh(checkouts[how]);
}

static struct run committing(const char *command)
{
    return run_with(WORKSPACE_WRITE, command, PROFILE);
}

/* `probe` succeeds after `change` has run unconfined, and not after it has run with the profile. */
static void assert_not_saved(const char *change, const char *probe)
{
    ck_assert_ptr_nonnull(committing(change).result);
    assert_exit(unconfined(probe), 1);
    sh(change);
    assert_ok(unconfined(probe));
}

TEST_EACH(add_and_commit_work, checkouts)
{
    check_out(_i);
    assert_ok(committing("echo two >> a && echo new > b && git add a b && git commit -m second"));
    assert_prints(unconfined("git log --format=%s; git show HEAD:a HEAD:b; git status -s; "
                             "git fsck --no-dangling"),
                  "second\nfirst\none\ntwo\nnew\n");
    assert_ok(committing("git switch -c topic && git commit --amend -m third && git tag t"));
    assert_denied(WORKSPACE_WRITE, "git commit --allow-empty -m without");
    assert_denied_with(READ_ONLY, "git commit --allow-empty -m read-only", PROFILE);
}

TEST(the_policy_can_grant_it_to_every_command)
{
    check_out(0);
    daemon_start(.policy = "{'version':1,'git_commit':true}");
    assert_ok(run(WORKSPACE_WRITE, "git commit --allow-empty -m second"));
}

TEST_EACH(hooks_and_config_stay_read_only, checkouts)
{
    check_out(_i);
    assert_not_saved("git config a.b c", "git config a.b");
    assert_not_saved("echo '[d] e = f' >> " COMMON "/config", "git config d.e");
    assert_denied_with(WORKSPACE_WRITE, "touch " COMMON "/hooks/post-commit", PROFILE);
    assert_denied_with(WORKSPACE_WRITE, "cd " COMMON " && mv hooks old && mv old hooks", PROFILE);
    assert_denied_with(WORKSPACE_WRITE, "cd " COMMON " && mv config old && mv old config", PROFILE);
    assert_denied_with(WORKSPACE_WRITE, "mv .git old && mv old .git", PROFILE);
    assert_denied_with(WORKSPACE_WRITE, "touch ../outside/main/a", PROFILE);
}

TEST_EACH(existing_hooks_run_inside_the_sandbox, checkouts)
{
    check_out(_i);
    write_script(sh("printf %s " COMMON "/hooks/pre-commit"), "touch hooked ../outside/hooked; :");
    assert_ok(committing("git commit --allow-empty -m second"));
    ck_assert(exists("hooked") && !exists("../outside/hooked"));
}

/* Each of these would change which hooks or settings the user's own git obeys. */
static const char *const redirections[] = {
    "mkdir -p " COMMON "/hooks && echo > " COMMON "/hooks/post-commit",
    "git config -f " OWN "/config.worktree sbx.planted yes",
    "cp -r " COMMON " other && git config -f other/config sbx.planted yes && "
    "echo $PWD/other > " OWN "/commondir",
};

TEST_LOOP(missing_hooks_and_settings_cannot_be_planted,
          COUNT_OF(checkouts) * COUNT_OF(redirections))
{
    check_out(_i % 2);
    sh("git config extensions.worktreeConfig true && rm -r " COMMON "/hooks");
    const char *planted = "git config sbx.planted || test -e " COMMON "/hooks/post-commit";
    ck_assert_ptr_nonnull(committing(redirections[_i / 2]).result);
    assert_exit(unconfined(planted), 1);
    sh("rm -rf other");
    sh(redirections[_i / 2]);
    assert_ok(unconfined(planted));
}

TEST(a_submodules_hooks_and_config_stay_read_only)
{
    check_out(0);
    sh("git -c protocol.file.allow=always submodule -q add \"$PWD/../outside/main\" sub");
    assert_ok(committing("git commit -m second"));
    assert_not_saved("git -C sub config a.b c", "git -C sub config a.b");
    assert_denied_with(WORKSPACE_WRITE, "touch .git/modules/sub/hooks/post-commit", PROFILE);
    sh("git submodule -q deinit -f sub");
    assert_not_saved("echo '[d] e = f' >> .git/modules/sub/config",
                     "grep -F '[d]' .git/modules/sub/config");
}

static const char *const stagings[] = {
    "git commit -am second",
    "git add -A; git commit -m second",
    "git add -f .env .env.tracked; git add a; git commit -m second",
};

TEST_LOOP(a_masked_file_is_never_committed_as_empty, COUNT_OF(checkouts) * COUNT_OF(stagings))
{
    check_out(_i % 2);
    sh("echo hush > .env; echo two >> a");
    ck_assert_ptr_nonnull(committing(stagings[_i / 2]).result);
    assert_prints(unconfined("git ls-files; git ls-tree --name-only HEAD; "
                             "git show :.env.tracked HEAD:.env.tracked; cat .env .env.tracked"),
                  ".env.tracked\na\n.env.tracked\na\nA=1\nA=1\nhush\nA=1\n");
}

TEST_EACH(an_ignored_secret_does_not_get_in_the_way, checkouts)
{
    check_out(_i);
    sh("git rm -q .env.tracked; echo .env > .gitignore; echo hush > .env");
    assert_ok(committing("git add -A && git commit -m second"));
    assert_prints(unconfined("git ls-tree --name-only HEAD"), ".gitignore\na\n");
}

/* `directory` becomes a worktree of ../outside/bare. */
static void check_out_bare(const char *directory)
{
    check_out(0);
    sh(fmt("rm -rf .git a .env.tracked; git clone -q --bare ../outside/main ../outside/bare;"
           "git -C ../outside/bare worktree add -q -b own %s",
           directory));
}

static const char *const planted_in[] = {COMMON, OWN};

/* Git looks for DIRECTORY/.git before it takes DIRECTORY for a repository. */
TEST_EACH(no_repository_can_be_planted_in_the_real_one, planted_in)
{
    check_out_bare(fx.workspace);
    const char *plant =
        fmt("cp -rT ../outside/main/.git %s/.git && git config -f %s/.git/config sbx.planted yes",
            planted_in[_i], planted_in[_i]);
    const char *planted = fmt("git -C %s config sbx.planted", planted_in[_i]);
    assert_exit(committing(plant), 1);
    assert_exit(unconfined(planted), 1);
    assert_ok(committing("git -C " COMMON " log --oneline && git commit --allow-empty -m second"));
    assert_prints(unconfined("find ../outside/bare -name .git"), "");
    assert_prints(unconfined(fmt("%s && %s", plant, planted)), "yes\n");
}

TEST(a_submodule_of_a_bare_repositorys_worktree_takes_commits)
{
    check_out_bare(fx.workspace);
    sh("git -c protocol.file.allow=always submodule -q add \"$PWD/../outside/main\" sub");
    assert_ok(committing("git commit -m second"));
    assert_ok(run_with(WORKSPACE_WRITE, "git commit --allow-empty -m inner",
                       fmt("{'profile':'git-commit','cwd':'%s/sub'}", fx.workspace)));
}

TEST(another_worktree_inside_a_bare_repository_can_be_granted)
{
    check_out_bare("own");
    sh("git -C ../outside/bare worktree add -q other");
    const char *place = fmt("'profile':'git-commit','cwd':'%s/bare/own'", fx.outside);
    const char *granted = fmt("{%s,'allow_write':['%s/bare/other']}", place, fx.outside);
    assert_exit(run_with(WORKSPACE_WRITE, "touch ../other/b", fmt("{%s}", place)), 1);
    assert_ok(run_with(WORKSPACE_WRITE, "touch ../other/b", granted));
    assert_denied_with(WORKSPACE_WRITE, fmt("echo >> %s/bare/other/.git", fx.outside), granted);
}

TEST_EACH(go_keeps_its_version_stamp, checkouts)
{
    check_out(_i);
    assert_prints(committing("echo \"$GOFLAGS\""), "\n");
}

TEST(a_project_with_its_repository_and_worktrees_side_by_side_reports_no_change)
{
    check_out(0);
    sh("rm -rf .git a .env.tracked; git clone -q --bare ../outside/main .bare;"
       "echo gitdir: .bare > .git; git worktree add -q own");
    struct client *client = client_open();
    client_exec(client, WORKSPACE_WRITE,
                "git branch made; until [ -e own/done ]; do sleep .05; done", PROFILE);
    WAIT_FOR(exists(".bare/refs/heads/made"));
    assert_json(
        run(WORKSPACE_WRITE, "touch own/done; while [ -e .bare/.git ]; do sleep .05; done").result,
        "{'exit_code':0,'changes':[]}");
}
