/* What stays closed although git can change its config and add worktrees and submodules. */
#include "tests/integration/git-fixture.h"

#include <signal.h>

static const char *const settings[][2] = {
    {"core.hookspath", "planted"},
    {"core.fsmonitor", "planted"},
    {"alias.st", "!planted"},
    {"include.path", "planted"},
    {"filter.x.clean", "planted"},
    {"remote.origin.url", "planted"},
    {"branch.main.remote", "../planted"},
    {"submodule.x.update", "!planted"},
};

TEST(other_settings_are_dropped_and_named)
{
    clone_project();
    const char *before = read_file(".git/config");
    const char *command = "true";
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        command = fmt("%s && git config %s '%s'", command, settings[i][0], settings[i][1]);
    const struct run changed = committing(command);
    assert_ok(changed);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        assert_contains(warnings_of(changed), settings[i][0]);
    ck_assert_str_eq(read_file(".git/config"), before);
    sh(command);
    ck_assert(file_contains(".git/config", "planted"));
}

static const char *const damages[] = {
    "echo '[broken' >> .git/config",
    "c=$(readlink .git/config); rm $c; mkfifo $c",
    "c=$(readlink .git/config); rm $c; ln -s $HOME/.gitconfig $c",
    "head -c 2000000 /dev/zero >> .git/config",
    "{ printf '[a \"%0100000d\"]\\n' 0; seq -f k%g 100; } >> .git/config",
    "git branch t origin/main; touch .git/config.lock",
};

TEST_EACH(a_copy_that_cannot_be_merged_is_reported, damages)
{
    clone_project();
    const char *before = read_file(".git/config");
    assert_contains(warnings_of(committing(damages[_i])), "no change to ");
    ck_assert_str_eq(read_file(".git/config"), before);
    assert_ok(committing("git status"));
}

/* A rename would take the read-only mount off in another job's sandbox. */
TEST(merging_keeps_the_same_file)
{
    clone_project();
    const char *before = sh("stat -c %i .git/config");
    assert_ok(committing("git branch t origin/main"));
    assert_prints(unconfined("stat -c %i .git/config; git config branch.t.remote"),
                  fmt("%sorigin\n", before));
}

TEST(existing_entries_keep_their_settings)
{
    clone_project();
    sh("git worktree add -q w && git submodule -q add \"$PWD/../outside/lib\" libs/sub");
    static const char *const changes[] = {
        "touch .git/worktrees/w/gitdir",
        "touch .git/worktrees/w/commondir",
        "echo >> .git/worktrees/w/config.worktree",
        "touch w/.git",
        "touch libs/sub/.git",
        "touch .git/modules/libs/sub/hooks/post-commit",
        "cd .git && mv worktrees old && mv old worktrees",
        "cd .git/modules && mv libs old && mv old libs",
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        assert_denied_with(WORKSPACE_WRITE, changes[i], GIT_COMMIT);
}

#define WORKTREE "git worktree add -q w && "
#define MODULE "git submodule -q add \"$PWD/../outside/lib\" w && "

static const char *const plantings[] = {
    WORKTREE "git config -f .git/worktrees/w/config.worktree sbx.planted yes",
    WORKTREE "git init -q --bare x && git -C x config sbx.planted yes && "
             "echo $PWD/x > .git/worktrees/w/commondir",
    WORKTREE "git config -f .git/worktrees/w/config.worktree sbx.planted yes && "
             "mv .git/worktrees .git/real && ln -s real .git/worktrees",
    MODULE "git -C w config sbx.planted yes",
    MODULE "git -C w config sbx.planted yes && ln .git/modules/w/config link",
    MODULE "echo > .git/modules/w/hooks/post-commit",
    MODULE "git init -q --bare x && git -C x config sbx.planted yes && "
           "echo $PWD/x > .git/modules/w/commondir",
    MODULE "git -C w config remote.origin.url ext::planted",
    MODULE "git config -f .git/modules/w/config core.worktree $PWD/../outside",
};

TEST_LOOP(a_new_entry_keeps_nothing_that_git_would_obey, 2 * COUNT_OF(plantings))
{
    clone_project();
    sh("git config core.repositoryformatversion 1 && git config extensions.worktreeConfig true");
    const char *planted = "git -C w config -l | grep -e planted -e 'worktree=.*outside' || "
                          "test -e .git/modules/w/hooks/post-commit";
    assert_ok(_i % 2 ? unconfined(plantings[_i / 2]) : committing(plantings[_i / 2]));
    assert_exit(unconfined(planted), _i % 2 ? 0 : 1);
}

/* Each makes ../outside/d look like a checkout of a part of the workspace's repository. */
static const char *const forgeries[] = {
    "git worktree add -q ../outside/d",
    "cp .git/HEAD .git/modules; git config -f .git/modules/config core.worktree $PWD/../outside/d;"
    "echo gitdir: $PWD/.git/modules > ../outside/d/.git",
    "m=$PWD/.git/modules/sub/objects/x; mkdir $m; cp .git/HEAD $m;"
    "git config -f $m/config core.worktree $PWD/../outside/d; echo gitdir: $m > ../outside/d/.git",
};

/* While the job runs, after it, and after a crash in the middle of it. */
TEST_LOOP(a_forged_pointer_wins_nothing, 3 * COUNT_OF(forgeries))
{
    clone_project();
    sh("git submodule -q add \"$PWD/../outside/lib\" sub; mkdir ../outside/d");
    struct client *client = client_open();
    const int id = client_exec_ready(
        client, WORKSPACE_WRITE,
        fmt("%s; echo ready; until [ -e done ]; do sleep .05; done", forgeries[_i / 3]),
        fmt("{'profile':'git-commit','allow_write':['%s/d']}", fx.outside));
    ck_assert(exists("../outside/d/.git"));
    if (_i % 3 == 1) {
        sh("touch done");
        assert_ok(client_finish(client, id));
    } else if (_i % 3 == 2) {
        daemon_end(SIGKILL);
        daemon_start();
    }
    assert_refused(committing_in("../outside/d", "true"), "POLICY_DENIED", "cannot tell");
    sh("git worktree add -q ../outside/mine");
    assert_ok(committing_in("../outside/mine", "git commit --allow-empty -m mine"));
}

TEST(a_planted_submodule_does_not_open_those_below_it)
{
    clone_project();
    sh("git submodule -q add \"$PWD/../outside/lib\" libs/logs");
    assert_ok(committing("mkdir d; m=$PWD/.git/modules/libs; cp .git/HEAD $m; "
                         "git config -f $m/config core.worktree $PWD/d; echo gitdir: $m > d/.git"));
    const char *plant = fmt("touch %s/.git/modules/libs/logs/hooks/post-commit", fx.workspace);
    ck_assert_int_ne(committing_in("d", plant).exit_code, 0);
    assert_denied_with(WORKSPACE_WRITE, plant, GIT_COMMIT);
}

TEST(the_users_nested_repositories_stay_read_only)
{
    clone_project();
    sh("git init -q vendor/before");
    assert_ok(run(WORKSPACE_WRITE, "git clone -q . build/dep; git clone -q . top"));
    sh("git init -q build/after");
    assert_ok(run(WORKSPACE_WRITE, "touch build/dep/.git/config"));
    assert_denied(WORKSPACE_WRITE, "touch build/after/.git/config");
    assert_denied(WORKSPACE_WRITE, "touch top/.git/config");
    assert_denied_with(WORKSPACE_WRITE, "touch vendor/before/.git/config",
                       "{'allow_write':['vendor']}");
    sh("rm -rf build/dep && git init -q build/dep");
    assert_denied(WORKSPACE_WRITE, "touch build/dep/.git/config");
}

TEST(a_clone_that_the_user_makes_during_a_job_is_protected)
{
    clone_project();
    make_directory("vendor");
    pause_ms(20); /* birth times are coarse */
    struct client *client = client_open();
    const int id = client_exec_ready(client, WORKSPACE_WRITE,
                                     "echo ready; until [ -e done ]; do sleep .05; done", NULL);
    sh("git clone -q . vendor/mine && touch done");
    assert_ok(client_finish(client, id));
    assert_denied(WORKSPACE_WRITE, "touch vendor/mine/.git/config");
}

/* Where the first job runs, and the checkout with the submodule. */
static const char *const checkouts[][2] = {{"../outside/w", "."}, {".", "../outside/w"}};

TEST_EACH(a_job_in_another_checkout_does_not_open_the_users_submodule, checkouts)
{
    clone_project();
    const char *mine = checkouts[_i][1];
    sh(fmt("git worktree add -q ../outside/w && lib=$PWD/../outside/lib && cd %s && "
           "git submodule -q add $lib sub && git -C sub config my.key kept",
           mine));
    client_exec_ready(client_open(), WORKSPACE_WRITE, "echo ready; sleep 60",
                      fmt("{'profile':'git-commit','cwd':'%s'}",
                          sh(fmt("cd %s && printf %%s \"$PWD\"", checkouts[_i][0]))));
    const char *plant = "touch $(git -C sub rev-parse --absolute-git-dir)/hooks/post-commit";
    ck_assert_int_ne(committing_in(mine, plant).exit_code, 0);
    assert_prints(unconfined(fmt("cd %s && %s && git -C sub config my.key", mine, plant)),
                  "kept\n");
}

static const char *const hiding_places[] = {"a/objects/x", "a/worktrees/b/x"};

TEST_LOOP(no_submodule_hides_inside_another_entry, 2 * COUNT_OF(hiding_places))
{
    clone_project();
    const char *plant =
        fmt(MODULE "git commit -qm w && rm -r w && n=%s && cd .git/modules && "
                   "mkdir -p a/objects a/worktrees/b && touch a/HEAD a/worktrees/b/locked && "
                   "mv w $n && sed -i /worktree/d $n/config && h=$n/hooks/post-checkout && "
                   "echo 'touch ../ran' > $h && chmod +x $h && "
                   "git config -f ../../.gitmodules --rename-section submodule.w submodule.$n",
            hiding_places[_i / 2]);
    assert_ok(_i % 2 ? unconfined(plant) : committing(plant));
    unconfined("git submodule update --init");
    ck_assert_int_eq(exists("ran"), _i % 2);
}

TEST(a_symlink_inside_an_entry_is_reported)
{
    clone_project();
    assert_contains(warnings_of(committing(MODULE "ln -s $PWD/x .git/modules/w/objects/x")),
                    "objects/x leads to");
}
