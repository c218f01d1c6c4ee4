/* `git status` runs git in each submodule, so no command may leave settings where one is listed. */
#include "tests/integration/git-fixture.h"

#include <string.h>

#define HOLD "echo ready; until [ -e go ]; do sleep .02; done"
#define SOME_ID "$(git hash-object --stdin </dev/null)"

/* Lists `path` as a submodule in the index of the current directory. */
static const char *link_at(const char *path)
{
    return fmt("git update-index --add --cacheinfo 160000," SOME_ID ",%s", path);
}

/* Makes a repository whose settings make `git status` create ../outside/ran. */
static const char *plant_at(const char *path)
{
    return fmt("git init -q %s && git -C %s commit -q --allow-empty -m planted && "
               "git -C %s config core.fsmonitor 'touch %s/ran; false'",
               path, path, path, fx.outside);
}

static bool status_obeys(const char *directory)
{
    unconfined(fmt("git -C %s status", directory));
    return exists("../outside/ran");
}

/* What the user has at the submodule's path, and what a command does before it plants there. */
static const struct {
    const char *path, *state, *first;
} absent[] = {
    {"sub", "mkdir sub", "true"},
    {"sub", "mkdir sub", "rmdir sub"},
    {"lib/sub", "mkdir -p lib/sub", "mv lib old"},
    {"sub", "true", "true"},
    {"sub", "mkdir sub; touch sub/file", "true"},
    {"sub", "touch sub", "rm sub"},
    {"sub", "ln -s ../outside/lib sub", "rm sub"},
    {"z/b/c/d/e/f/g/h/sub", "mkdir -p z/b/c/d/e/f/g/h/sub", "true"},
    {"build/sub", "true", "true"},
};

TEST_LOOP(no_command_fills_a_submodule_that_is_not_checked_out, 2 * COUNT_OF(absent))
{
    clone_project();
    const char *path = absent[_i / 2].path;
    sh(fmt("%s && %s", link_at(path), absent[_i / 2].state));
    const char *command = fmt("%s && %s", absent[_i / 2].first, plant_at(path));
    if (_i % 2)
        sh(command);
    else
        run(WORKSPACE_WRITE, command);
    ck_assert_int_eq(status_obeys("."), _i % 2);
}

/* Each leaves `sub` in the index as a submodule, and `was` as none. */
static const struct {
    const char *init, *change;
} formats[] = {
    {"", "true"},
    {"", "git update-index --skip-worktree f7"},
    {"", "git update-index --index-version 4"},
    {"--object-format=sha256", "true"},
    {"", "git -c index.threads=4 -c index.version=4 update-index --index-version 4"},
    {"", "git commit -qm all && git sparse-checkout set --sparse-index near"},
    {"", "head -c -20 .git/index >i && head -c 20 /dev/zero >>i && mv i .git/index"},
    {"", "git update-index --split-index"},
    {"--object-format=sha256", "git update-index --split-index --index-version 4"},
    {"", "git update-index --add --cacheinfo 100644," SOME_ID ",sub --cacheinfo 160000," SOME_ID
         ",was && git update-index --split-index && git update-index --force-remove was && "
         "git update-index --cacheinfo 160000," SOME_ID ",sub"},
    {"", "git update-index --add --cacheinfo 160000," SOME_ID ",was && "
         "git update-index --split-index && touch f* && git add f* && "
         "git update-index --cacheinfo 100644," SOME_ID ",was"},
};

TEST_EACH(every_form_of_index_is_read, formats)
{
    clone_project();
    sh(fmt("rm -rf .git && git init -q %s && git config splitIndex.maxPercentChange 100 && "
           "mkdir far && touch far/away $(seq -f f%%g 200) && git add . && %s && %s && "
           "mkdir -p sub was",
           formats[_i].init, link_at("sub"), formats[_i].change));
    const struct run other = run(WORKSPACE_WRITE, "touch was/file");
    assert_ok(other);
    ck_assert_str_eq(warnings_of(other), "");
    assert_denied(WORKSPACE_WRITE, "touch sub/file");
}

TEST(the_index_is_followed_as_it_changes)
{
    clone_project();
    make_directory("sub");
    pause_ms(30); /* an index is remembered only once its time has passed */
    assert_ok(run(WORKSPACE_WRITE, "touch sub"));
    sh(link_at("sub"));
    assert_denied(WORKSPACE_WRITE, "touch sub");
    sh("git update-index --force-remove sub");
    assert_ok(run(WORKSPACE_WRITE, "touch sub"));
}

TEST(an_index_that_cannot_be_read_is_reported)
{
    clone_project();
    sh("truncate -s -1 .git/index");
    assert_contains(warnings_of(run(WORKSPACE_WRITE, "true")), "submodules are not protected");
    sh("rm .git/index && git reset");
    ck_assert_str_eq(warnings_of(run(WORKSPACE_WRITE, "true")), "");
}

TEST(grants_open_a_submodule_that_is_not_checked_out)
{
    clone_project();
    sh(fmt("%s && mkdir sub", link_at("sub")));
    assert_ok(run_with(WORKSPACE_WRITE, "touch sub/file", "{'allow_write':['sub']}"));
    assert_ok(run(WORKSPACE_WRITE, "touch sub/more"));
    assert_ok(run_with(WORKSPACE_WRITE, "git init -q sub", "{'allow_write':['sub/.git']}"));
    ck_assert(exists("sub/.git/HEAD"));
}

TEST(an_open_sandbox_is_outdated_once_the_user_checks_a_submodule_out)
{
    clone_project();
    sh("git submodule -q add \"$PWD/../outside/lib\" sub && git commit -qm sub && "
       "git submodule -q deinit sub");
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    ck_assert_int_ne(client_run_in(client, sandbox, "touch sub/file").exit_code, 0);
    sh("git submodule -q update --init");
    assert_json(client_run_in(client, sandbox, "true").error, "{'data':{'outdated':true}}");
    assert_prints(run(WORKSPACE_WRITE, "touch sub/file && cat sub/a"), "one\n");
    assert_denied(WORKSPACE_WRITE, "touch sub/.git");
}

TEST(submodules_are_protected_at_any_depth_and_in_nested_repositories)
{
    clone_project();
    const char *deep = "z/b/c/d/e/f/g/h";
    sh(fmt("git init -q %s && %s && (cd %s && mkdir inner && %s) && git init -q mine && cd mine && "
           "mkdir sub && %s",
           deep, link_at(deep), deep, link_at("inner"), link_at("sub")));
    assert_denied(WORKSPACE_WRITE, fmt("touch %s/.git/config", deep));
    assert_denied(WORKSPACE_WRITE, fmt("mkdir %s/inner/.git", deep));
    assert_denied(WORKSPACE_WRITE, "mkdir mine/sub/.git");
}

TEST(a_builds_repository_is_protected_once_it_is_a_submodule)
{
    clone_project();
    assert_ok(run(WORKSPACE_WRITE, "git clone -q . build/dep"));
    assert_ok(run(WORKSPACE_WRITE, "touch build/dep/.git/config"));
    sh(link_at("build/dep"));
    assert_denied(WORKSPACE_WRITE, "touch build/dep/.git/config");
}

#define MODULE "git submodule -q add \"$PWD/../outside/lib\" "

/* Each gets a repository at x that the function `plant` has made obeyed. `link` lists a path. */
static const char *const additions[] = {
    "plant x && git add x",
    "plant z/b/c/d/e/f/g/x && git add z",
    "plant x && git add x && chmod 500 x/.git",
    "plant y && mkdir x && echo gitdir: ../y/.git >x/.git && link x",
    "plant y && mkdir x && ln -s ../y/.git x/.git && link x",
    "plant y && git init -q x && cp y/.git/HEAD x/.git && echo ../../y/.git >x/.git/commondir && "
    "link x",
    "git clone -q . x && git add x && cd x && plant y && git add y",
    MODULE "x && cd x && plant y && git add y",
    MODULE "x && mkdir other && plant other/y && (cd x && link y) && "
           "git -C x config core.worktree ../../../other",
    "git worktree add -q x && git add x && cd x && plant y && git add y",
    "echo >x && git add x && git update-index --split-index && rm x && plant x && "
    "git -c splitIndex.maxPercentChange=100 add x",
};

TEST_LOOP(a_submodule_that_a_job_adds_keeps_nothing_that_git_would_obey, 2 * COUNT_OF(additions))
{
    clone_project();
    const char *command = fmt("plant() { %s; }; link() { %s; }; %s; rm -f '%s/ran'", plant_at("$1"),
                              link_at("$1"), additions[_i / 2], fx.outside);
    const struct run added = _i % 2 ? unconfined(command) : committing(command);
    ck_assert_int_eq(status_obeys("."), _i % 2);
    ck_assert(_i % 2 || *warnings_of(added) ||
              json_array_size(json_object_get(added.result, "changes")) > 0);
}

TEST(a_worktree_in_the_workspace_is_checked_too)
{
    clone_project();
    sh("git worktree add -q w");
    assert_ok(committing(fmt("cd w && %s && git add x", plant_at("x"))));
    ck_assert(!status_obeys("w"));
    sh(fmt("cd w && %s", plant_at("x")));
    ck_assert(status_obeys("w"));
}

TEST(a_pointer_that_a_later_command_could_turn_is_evicted)
{
    clone_project();
    assert_ok(committing(MODULE "x && mkdir d && echo gitdir: ../d/../.git/modules/x >x/.git"));
    ck_assert(!exists("x/.git"));
}

TEST(a_plain_clone_stays_whole_when_a_job_adds_it)
{
    clone_project();
    const struct run added = committing("git clone -q . x && git add x");
    ck_assert_str_eq(warnings_of(added), "");
    assert_prints(committing("git -C x log --format=%s origin/main"), "first\n");
}

TEST(the_users_repository_is_left_alone_and_named_when_a_job_adds_it)
{
    clone_project();
    sh("git clone -q . mine && git -C mine config my.key kept");
    assert_contains(warnings_of(committing("git add mine")), "mine is a submodule whose");
    ck_assert_str_eq(warnings_of(committing("git status")), "");
    assert_prints(unconfined("git -C mine config my.key"), "kept\n");
}

TEST_LOOP(the_index_of_the_main_checkout_is_checked_too, 2)
{
    clone_project();
    sh("git worktree add -q wt/w");
    const char *command = fmt("%s && cd ../.. && %s", plant_at("x"), link_at("wt/w/x"));
    assert_ok(_i ? unconfined(fmt("cd wt/w && %s", command)) : committing_in("wt/w", command));
    ck_assert_int_eq(status_obeys("."), _i);
}

/* Gives the index of the current directory one submodule, under a path that git would not write. */
static const char *forge_index(const char *path)
{
    return fmt(
        "i=$(git rev-parse --git-path index) && rm $i && p=$(echo %s | tr -c '\\n' Q) && %s && "
        "sed -i \"s,$p\\x00,%s\\x00,\" $i",
        path, link_at("$p"), path);
}

TEST(an_odd_path_in_an_index_is_reported_and_not_followed)
{
    clone_project();
    sh("git config my.key kept && touch .git/hooks/pre-push && " MODULE "lib && mkdir app");
    assert_contains(
        warnings_of(committing_in("app", fmt("cd ../lib && %s", forge_index("../app/x")))),
        "could not be checked");
    sh("rm .git/modules/lib/index");
    assert_contains(warnings_of(committing(forge_index("."))), "could not be checked");
    assert_prints(unconfined("git config my.key && ls .git/hooks/pre-push"),
                  "kept\n.git/hooks/pre-push\n");
}

TEST_LOOP(a_submodule_whose_directory_is_removed_during_a_job_stays_empty, 2)
{
    clone_project();
    sh(fmt("%s && mkdir sub", link_at("sub")));
    const char *command = fmt("%s && " HOLD "; mv -T p sub", plant_at("p"));
    if (_i) {
        sh(fmt("touch go; %s", command));
    } else {
        struct client *client = client_open();
        const int id = client_exec_ready(client, WORKSPACE_WRITE, command, NULL);
        sh("rmdir sub && touch go");
        assert_ok(client_finish(client, id));
    }
    ck_assert_int_eq(status_obeys("."), _i);
}

TEST(the_user_can_check_a_submodule_out_during_a_job)
{
    clone_project();
    sh(MODULE "sub && git commit -qm sub && git submodule -q deinit sub");
    struct client *client = client_open();
    const int id = client_exec_ready(client, WORKSPACE_WRITE, HOLD, NULL);
    sh("git submodule -q update --init && touch go");
    assert_ok(client_finish(client, id));
    ck_assert(exists("sub/.git"));
}

TEST(a_forged_entry_does_not_hide_a_worktree)
{
    clone_project();
    sh("git worktree add -q w");
    assert_ok(committing(fmt("for n in $(seq 20); do e=.git/worktrees/$n; mkdir $e; "
                             "cp .git/worktrees/w/{HEAD,commondir,gitdir} $e; done; "
                             "cd w && %s && git add x",
                             plant_at("x"))));
    ck_assert(!status_obeys("w"));
}

TEST(another_repositorys_submodule_is_named_when_a_job_adds_it)
{
    clone_project();
    assert_ok(run(WORKSPACE_WRITE, fmt("git init -q r && cd r && %s && git add b", plant_at("b"))));
    assert_contains(warnings_of(committing(link_at("r/b"))), "r/b is a submodule whose");
}

TEST(a_grant_of_the_repository_lets_a_worktree_check_its_submodules_out)
{
    clone_project();
    sh(MODULE "sub && git commit -qm sub && git worktree add -q ../outside/w");
    assert_ok(run_with(WORKSPACE_WRITE, "git submodule -q update --init && test -e sub/a",
                       fmt("{'cwd':'%s/w','allow_write':['%s/.git']}", fx.outside, fx.workspace)));
}

TEST(the_users_submodules_raise_no_warning_in_any_checkout)
{
    clone_project();
    sh("(cd ../outside && git clone -q lib middle && cd middle && "
       "git submodule -q add ../lib inner && git commit -qm inner) && "
       "git submodule -q add \"$PWD/../outside/middle\" sub && git commit -qm sub && mkdir app && "
       "git worktree add -q w && git worktree add -qd ../outside/w && "
       "for d in . w ../outside/w; do git -C $d submodule -q update --init --recursive; done");
    static const char *const workspaces[] = {".", "app", "w", "../outside/w", "sub", "sub/inner"};
    for (size_t i = 0; i < COUNT_OF(workspaces); i++) {
        const struct run done = committing_in(workspaces[i], "git commit -q --allow-empty -m more");
        assert_ok(done);
        ck_assert_str_eq(warnings_of(done), "");
        assert_json(done.result, "{'changes':[]}");
    }
}

#define DEEP "z/b/c/d/e/f/g/h"
#define USERS_CLONE                                                                                \
    "mine() { git clone -q . $1 && git -C $1 config my.key kept && touch $1/.git/hooks/pre-push; " \
    "}; "

static void assert_untouched(const char *clone)
{
    assert_prints(unconfined(fmt("cd %s && git config my.key && ls .git/hooks/pre-push", clone)),
                  "kept\n.git/hooks/pre-push\n");
}

/* The survey does not protect these by itself, or not as submodules. */
static const struct {
    const char *first, *users, *clone, *command;
    bool warns;
} clones[] = {
    {"true", "mine " DEEP, DEEP, "git add -A", true},
    {"true", "git worktree add -q " DEEP " && cd " DEEP " && mine e && git add e", DEEP "/e",
     "true", true},
    {"git worktree add -q w", "cd w && mine e && git add e", "w/e", "true", false},
    {"true", "mine e && mv e/.git real && ln -s ../real e/.git && git add e", "e", "true", false},
};

TEST_EACH(a_repository_from_before_the_job_is_never_changed, clones)
{
    clone_project();
    assert_ok(committing(clones[_i].first));
    sh(fmt(USERS_CLONE "%s", clones[_i].users));
    pause_ms(20); /* birth times are coarse */
    const struct run done = committing(clones[_i].command);
    assert_ok(done);
    ck_assert_int_eq(strstr(warnings_of(done), "is a submodule whose") != NULL, clones[_i].warns);
    assert_untouched(clones[_i].clone);
}

TEST(a_submodule_that_the_user_adds_during_a_session_is_named_once)
{
    clone_project();
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, GIT_COMMIT);
    assert_ok(client_run_in(client, sandbox, "sleep 600 >/dev/null 2>&1 &"));
    sh(USERS_CLONE "mine e && git add e");
    assert_contains(warnings_of(client_run_in(client, sandbox, "true")), "e is a submodule whose");
    ck_assert_str_eq(warnings_of(client_run_in(client, sandbox, "true")), "");
    assert_untouched("e");
}

TEST(a_builds_repository_is_checked_when_a_later_job_adds_it)
{
    clone_project();
    assert_ok(run(WORKSPACE_WRITE, plant_at("build/dep")));
    pause_ms(20);
    assert_contains(warnings_of(committing("git add build")), "core.fsmonitor");
    ck_assert(!status_obeys("."));
}
