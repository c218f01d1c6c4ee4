/* Git as agents use it: what works by default, and what works under git-commit. */
#include "tests/integration/git-fixture.h"

#define CLEAN "{'exit_code':0,'changes':[],'warnings':[]}"

static void works(const char *command)
{
    const struct run done = committing(command);
    assert_ok(done);
    assert_json(done.result, "{'warnings':[]}");
}

static const char *const reads[] = {
    "git status --short",
    "git diff",
    "git log -p",
    "git blame a",
    "git describe --always --dirty",
    "git stash list",
    "git worktree list",
    "git submodule status",
    "git grep one",
    "git fsck",
    "git archive HEAD | cksum",
};

TEST_EACH(reading_gives_what_it_gives_unconfined, sandboxed_modes)
{
    clone_project();
    sh("git submodule -q add \"$PWD/../outside/lib\" sub && git commit -qm sub && "
       "git worktree add -q w && echo two >> a");
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        const char *command = fmt("(%s) | sed 's/ 20[0-9][0-9]-.*//'", reads[i]);
        assert_ok(run(sandboxed_modes[_i], reads[i]));
        assert_prints(run(sandboxed_modes[_i], command), sh(command));
    }
}

TEST_LOOP(lfs_reads_work_and_leave_the_store_alone, 4)
{
    SKIP_UNLESS(unconfined("git lfs version").exit_code == 0, "git-lfs is not installed");
    clone_project();
    sh("git lfs install && git lfs track '*.bin' && echo old > f.bin && git add -A && "
       "git commit -qm lfs");
    if (_i >= 2)
        sh("mkdir ../outside/main && mv .git .gitattributes * ../outside/main && "
           "git -C ../outside/main worktree add -q \"$PWD\"");
    const char *store = "find $(git rev-parse --git-common-dir)/lfs | sort";
    sh("echo new > f.bin");
    const char *before = sh(store);
    const char *mode = sandboxed_modes[_i % 2];
    assert_prints(run(mode, "git status --short"), " M f.bin\n");
    assert_prints(run(mode, "git diff --name-only; git cat-file --filters HEAD:f.bin"),
                  "f.bin\nold\n");
    assert_prints(unconfined(store), before);
    works("git commit -qam new");
    assert_prints(unconfined("rm f.bin; git checkout -q f.bin; cat f.bin"), "new\n");
}

TEST(an_upstream_is_saved)
{
    clone_project();
    assert_json(committing("git switch -c t origin/main").result, CLEAN);
    assert_json(run_with(WORKSPACE_WRITE, "git switch -c topic && git push -u origin topic",
                         fmt("{'profile':'git-commit','allow_write':['%s/origin']}", fx.outside))
                    .result,
                CLEAN);
    assert_prints(unconfined("git rev-parse --abbrev-ref t@{u} topic@{u}"),
                  "origin/main\norigin/topic\n");
}

TEST(branches_are_renamed_and_deleted_and_the_users_text_stays)
{
    clone_project();
    sh("printf '# mine\\n[alias]\\n  st=status ; short\\n' >> .git/config");
    const char *before = read_file(".git/config");
    works("git branch t origin/main");
    works("git branch -m t u");
    assert_prints(unconfined("git config --get-regexp '^branch.[tu]'"),
                  "branch.u.remote origin\nbranch.u.merge refs/heads/main\n");
    works("git branch -d u");
    ck_assert_str_eq(read_file(".git/config"), before);
}

TEST(stash_rebase_and_gc_work_beside_worktrees)
{
    clone_project();
    sh("git worktree add -q ../outside/v && git worktree add -q w && echo /w >> .git/info/exclude");
    works(
        "git switch -qc t && echo b > b && git add b && git commit -qm b && git switch -q main && "
        "git commit -q --allow-empty -m main && git switch -q t && echo two >> a && git stash -u "
        "&& "
        "git rebase main && git stash pop && git -C w commit --allow-empty -m w && git gc");
    assert_prints(unconfined("git log --format=%s; git status -s; git -C w log -1 --format=%s; "
                             "git -C ../outside/v status -s; git fsck --no-dangling"),
                  "b\nmain\nfirst\n M a\nw\n");
}

TEST_LOOP(a_worktree_is_added_used_and_removed, 2)
{
    clone_project();
    if (_i == 1)
        sh("mkdir ../outside/main && mv .git a ../outside/main && "
           "git -C ../outside/main worktree add -q \"$PWD\"");
    const char *before = sh("git worktree list");
    assert_json(committing("git worktree add -b t w origin/main").result, CLEAN);
    works("cd w && echo b > b && git add b && git commit -m b");
    assert_ok(committing_in("w", "git commit --allow-empty -m c"));
    assert_prints(unconfined("git -C w log --format=%s"), "c\nb\nfirst\n");
    assert_denied(WORKSPACE_WRITE, "touch w/.git");
    works("git worktree remove w && git branch -D t");
    assert_prints(unconfined("git worktree list"), before);
}

TEST(a_worktree_in_the_sandboxs_tmp_can_be_pruned)
{
    clone_project();
    works(fmt("git worktree add -q %s/gone", "$(mktemp -d)"));
    works("git worktree prune");
    ck_assert(!exists(".git/worktrees/gone"));
}

TEST(a_submodule_takes_commits_and_updates)
{
    clone_project();
    sh("git submodule -q add \"$PWD/../outside/lib\" libs/sub && git commit -qm sub");
    works("cd libs/sub && git switch -c t origin/main && git commit --allow-empty -m inner");
    assert_prints(
        unconfined("git -C libs/sub log -1 --format=%s; git -C libs/sub config branch.t.remote"),
        "inner\norigin\n");
    works("git submodule update");
    assert_prints(unconfined("git -C libs/sub log -1 --format=%s"), "first\n");
}

TEST(a_submodule_is_cloned)
{
    clone_project();
    sh("git submodule -q add \"$PWD/../outside/lib\" sub && git commit -qm sub && "
       "git submodule -q deinit -f sub && rm -rf .git/modules");
    const struct run cloned = committing("git submodule update --init");
    assert_ok(cloned);
    assert_contains(warnings_of(cloned), ": submodule.sub.url. ");
    assert_prints(unconfined("git status -s; git -C sub fetch; git submodule update; cat sub/a"),
                  "one\n");
    works("git -C sub commit --allow-empty -m inner && git submodule update");
    assert_ok(committing_in("sub", "git commit --allow-empty -m own"));
}

TEST(granting_a_repository_lets_its_worktree_commit)
{
    clone_project();
    sh("mkdir ../outside/main && mv .git a ../outside/main && "
       "git -C ../outside/main worktree add -q \"$PWD\"");
    assert_ok(run_with(WORKSPACE_WRITE, "git commit --allow-empty -m second",
                       fmt("{'allow_write':['%s/main/.git']}", fx.outside)));
    assert_denied(WORKSPACE_WRITE, "git commit --allow-empty -m third");
}

TEST(an_open_sandbox_follows_the_real_config)
{
    clone_project();
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, GIT_COMMIT);
    assert_ok(client_run_in(client, sandbox, "sleep 1000 >/dev/null 2>&1 &"));
    assert_contains(
        warnings_of(client_run_in(client, sandbox, "git branch t origin/main && git config a.b c")),
        ": a.b. ");
    sh("git config d.e f");
    assert_prints(client_run_in(client, sandbox, "git config a.b; git config d.e"), "f\n");
    assert_ok(client_run_in(client, sandbox, "git branch u origin/main && git worktree add w"));
    assert_ok(client_run_in(client, sandbox, "git worktree remove w"));
    assert_prints(
        unconfined("git config branch.t.remote; git config branch.u.remote; git config d.e"),
        "origin\norigin\nf\n");
}

TEST(overlapping_jobs_and_the_user_keep_each_others_changes)
{
    clone_project();
    struct client *client = client_open();
    const int id = client_exec_ready(
        client, WORKSPACE_WRITE,
        "git branch t origin/main; git config pull.ff only; git worktree add -q w; echo ready; "
        "until [ -e done ]; do sleep .05; done",
        GIT_COMMIT);
    sh("git config pull.ff false; git worktree add -q ../outside/mine");
    works("git branch u origin/main && git -C w commit --allow-empty -m w");
    assert_ok(committing_in("w", "git commit --allow-empty -m own"));
    assert_ok(committing_in("../outside/mine", "git commit --allow-empty -m during"));
    sh("touch done");
    assert_contains(warnings_of(client_finish(client, id)), ": pull.ff. ");
    assert_prints(
        unconfined("git config branch.t.remote; git config branch.u.remote; git config pull.ff"),
        "origin\norigin\nfalse\n");
    assert_ok(committing_in("../outside/mine", "git commit --allow-empty -m after"));
}

TEST(a_builds_clones_can_be_updated_and_removed)
{
    clone_project();
    assert_json(run(WORKSPACE_WRITE, "git clone -q . build/_deps/dep").result, CLEAN);
    assert_ok(run(WORKSPACE_WRITE, "git clone -q . build/_deps/other && cd build/_deps/other && "
                                   "git submodule -q add \"$OLDPWD/../outside/lib\" sub"));
    sh("git commit -q --allow-empty -m second");
    assert_prints(
        run(WORKSPACE_WRITE, "cd build/_deps/dep && git pull -q && git log -1 --format=%s"),
        "second\n");
    daemon_stop();
    daemon_start();
    assert_ok(run(WORKSPACE_WRITE, "rm -rf build"));
}

TEST(a_clone_in_a_granted_directory_can_be_removed)
{
    clone_project();
    make_directory("build");
    assert_ok(run_with(WORKSPACE_WRITE, "git clone -q . build/dep", "{'allow_write':['build']}"));
    assert_ok(run(WORKSPACE_WRITE, "rm -rf build"));
}

TEST(a_tracked_env_file_does_not_hold_a_commands_checkout_in_place)
{
    clone_project();
    sh("echo A=1 > .env.test && git add .env.test && git commit -qm env");
    works("git clone -q . build/dep && git clone -q . build/kept && git worktree add -q w");
    sh("echo hush > build/kept/.env");
    assert_hidden(WORKSPACE_WRITE, "cat build/kept/.env", "hush");
    works("rm -rf build/dep && git worktree remove w");
}
