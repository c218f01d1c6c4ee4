/* sbx does not fight the host, and leaves nothing that grows without bound. */
#include "tests/integration/boundary/checks.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>

/* Returns once sbxd has restored the mounts since whatever the host did before. The paused command
 * must start with AWAIT_RESTORE, in a workspace that has `secret`. */
#define AWAIT_RESTORE                                                                              \
    "while grep -q " SECRET " secret; do sleep 0.01; done; echo restored; read -r; "
#define HIDES_SECRET "{'deny_read':['secret']}"

static void await_restore(struct paused job)
{
    sh("echo " SECRET " >../outside/staged; mv ../outside/staged secret");
    client_type(job.client, job.id, "\n");
    client_await(job.client, job.id, "restored");
}

TEST(the_host_can_remove_a_workspace_during_a_job)
{
    make_directory("../home/.claude");
    write_file("secret", "");
    const struct paused job = start_paused(WORKSPACE_WRITE, AWAIT_RESTORE ":", HIDES_SECRET);
    sh("rmdir .git; rm -rf .claude");
    await_restore(job);
    assert_prints(unconfined("ls -A"), "secret\n");
    ck_assert_int_eq(chdir(fx.root), 0);
    sh(fmt("rm -r %s", fx.workspace));
    resume(job);
    ck_assert(!exists(fx.workspace));
}

TEST(a_repository_planted_after_that_is_evicted_at_once)
{
    write_file("secret", "");
    write_file("staged/config", "planted");
    const struct paused job = start_paused(
        WORKSPACE_WRITE, AWAIT_RESTORE "mv -T staged .git && echo planted; read -r", HIDES_SECRET);
    sh("rmdir .git");
    await_restore(job);
    client_type(job.client, job.id, "\n");
    client_await(job.client, job.id, "planted");
    WAIT_FOR(!exists(".git/config"));
    assert_change(resume(job), ".git", "evicted");
    ck_assert(!exists(".git"));
    assert_prints(unconfined("cat sbx-evicted-*/config"), "planted");
}

/* A command repeats `plant` until the host's removal of the placeholder lets it succeed. */
static void assert_evicted_after_removal(const char *plant)
{
    const struct paused job =
        start_paused(WORKSPACE_WRITE, fmt("echo trying; until %s 2>&-; do :; done", plant), NULL);
    client_type(job.client, job.id, "\n");
    client_await(job.client, job.id, "trying");
    sh("rmdir .git");
    assert_change(client_finish(job.client, job.id), ".git", "evicted");
}

TEST(a_command_that_waits_for_the_removal_gains_nothing)
{
    write_file("staged/config", "planted");
    assert_evicted_after_removal("mv -T staged .git");
    ck_assert(!exists(".git"));
}

TEST(nor_does_one_that_plants_a_link_to_an_empty_directory)
{
    make_directory("empty");
    assert_evicted_after_removal("ln -sT empty .git");
    assert_prints(unconfined("find . -name .git"), "");
}

/* The host's write stands for one through a descriptor that was opened before the new mount. */
TEST(a_placeholder_that_was_lost_is_not_filled_while_old_processes_run)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    assert_ok(client_run_in(client, sandbox, "sleep 300 >/dev/null 2>&1 &"));
    sh("rmdir .git");
    assert_ok(client_run_in(client, sandbox, "test -d .git"));
    write_file(".git/config", "planted");
    assert_change(client_run_in(client, sandbox, ":"), ".git", "evicted");
    ck_assert(!exists(".git/config"));
}

TEST(a_forged_mark_does_not_remove_the_workspace)
{
    sh("mkdir -p a/b/.git; touch -d @1000000001.000001 a/b/.git");
    assert_ok(run_with(WORKSPACE_WRITE, ":", in_directory("a/b")));
    daemon_stop();
    ck_assert(exists("a/b"));
}

TEST(a_new_clone_in_the_workspaces_place_is_left_alone)
{
    make_directory("project");
    const struct paused job = start_paused(WORKSPACE_WRITE, ":", in_directory("project"));
    sh("rm -r project; git init -q project");
    resume(job);
    ck_assert(exists("project/.git/HEAD"));
}

static const char *const replacements[] = {
    "rm -rf node_modules; mkdir -p node_modules/a",
    "mv node_modules old; mkdir -p node_modules/a; rm -rf old",
    "echo A=$RANDOM >staged; mv staged .env",
};

TEST_EACH(replacing_a_protected_path_adds_no_mounts, replacements)
{
    sh("mkdir -p node_modules/a a/b/.git; echo A=1 >.env");
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    const char *counts[12];
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        sh(replacements[_i]);
        const struct run ended = client_run_in(
            client, sandbox, "touch node_modules/.cache/a && wc -l </proc/self/mountinfo");
        assert_ok(ended);
        counts[i] = ended.out;
    }
    ck_assert_str_eq(counts[COUNT_OF(counts) - 1], counts[1]);
}

static bool mount_state(void)
{
    make_directory(fx.state);
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("state", fx.state, "tmpfs", 0, "size=1g,mode=700") == 0;
}

static void fill_state(void)
{
    ck_assert_int_eq(mount(NULL, fx.state, NULL, MS_REMOUNT, "size=2m"), 0);
    sh(fmt("cat /dev/zero >%s/filler 2>&- || true", fx.state));
}

static void free_state(void)
{
    ck_assert_int_eq(mount(NULL, fx.state, NULL, MS_REMOUNT, "size=1g"), 0);
}

TEST_IF(no_warning_outlasts_a_full_state_directory, mount_state(), "needs to mount")
{
    daemon_ensure();
    fill_state();
    assert_has_item(at(run(WORKSPACE_WRITE, "echo 1 >a").result, "warnings"), "{'code':'audit'}");
    ck_assert_str_ne(text_at(daemon_status(), "audit.error"), "");
    free_state();
    WAIT_FOR(json_is_null(at(daemon_status(), "audit.error")));
    assert_quiet(run(WORKSPACE_WRITE, "echo 2 >a"));
}

TEST_LOOP(undo_saves_what_it_had_no_room_for, 3)
{
    SKIP_UNLESS(mount_state(), "needs to mount");
    assert_quiet(run(WORKSPACE_WRITE, "echo 0 >a"));
    fill_state();
    if (_i)
        sh(fmt("rm %s/filler", fx.state)); /* which leaves room for rows, but not for contents */
    for (int round = 0; round < 2; round++)
        assert_ok(run(WORKSPACE_WRITE, "head -c 300000 /dev/urandom >a"));
    if (_i == 2) {
        daemon_stop();
        daemon_start();
    }
    free_state();
    assert_quiet(run(WORKSPACE_WRITE, "echo 2 >a"));
}

TEST_IF(a_placeholder_that_could_not_be_recorded_is_cleared, mount_state(), "needs to mount")
{
    make_directory("../home/.claude");
    fill_state();
    start_paused(WORKSPACE_WRITE, ":", NULL);
    daemon_end(SIGKILL);
    ck_assert(exists(".git"));
    daemon_start();
    assert_ok(run(WORKSPACE_WRITE, ":"));
    assert_prints(unconfined("ls -A"), "");
}

/* A daemon makes a pass after its first job, and finishes it before it stops. */
static void prune_after(int days)
{
    sh(fmt("find %s %s -exec touch -h -d '%d days ago' {} +", fx.state, fx.cache, days));
    daemon_start();
    assert_ok(run_with(WORKSPACE_WRITE, ":", in_directory("other")));
    daemon_stop();
}

/* A letter for each thing that is kept: cache, private directory, grants, and the marks by path and
 * by identity. */
static const char *kept_for(const char *name)
{
    return sh(fmt("w=%s/%s; cd %s; has() { grep -qsx $w \"$@\"; }; "
                  "has %s/workspaces/*/workspace && printf c; "
                  "has private-v1/*/workspaces/*/workspace && printf p; "
                  "grep -q $w grants.json && printf g; "
                  "find written -lname $w ! -name 'v*' | grep -q . && printf w; "
                  "find written -lname $w -name 'v*' | grep -q . && printf i; true",
                  fx.workspace, name, fx.state, fx.cache));
}

TEST(what_is_kept_for_a_missing_workspace_goes_by_age)
{
    sh("mkdir gone away stays other");
    const char *const names[] = {"gone", "away", "stays"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_ok(run_with(WORKSPACE_WRITE, "touch a",
                           fmt("{'cwd':'%s/%s','private_dir':'agent'}", fx.workspace, names[i])));
        sh(fmt("cd %s && sbxctl allow --allow-write %s", names[i], fx.outside));
    }
    daemon_stop();
    sh("rm -r gone; mv away aside");
    prune_after(400);
    ck_assert_str_eq(kept_for("gone"), "cpgwi");
    sh("mv aside away");
    prune_after(13);
    ck_assert_str_eq(kept_for("gone"), "cpgwi");
    prune_after(15);
    ck_assert_str_eq(kept_for("gone"), "pgwi");
    sh("mv away aside");
    prune_after(181);
    const bool has_births = *sh(fmt("find %s/written -name 'v1-*'", fx.state));
    ck_assert_str_eq(kept_for("gone"), has_births ? "i" : "wi");
    ck_assert_str_eq(kept_for("away"), "cpgwi");
    ck_assert_str_eq(kept_for("stays"), "cpgwi");
    ck_assert_str_eq(sh(fmt("ls %s/undo | wc -l", fx.state)), "1\n");
}

TEST(a_workspace_that_came_back_between_two_passes_starts_its_count_again)
{
    sh("mkdir away other");
    assert_ok(run_with(WORKSPACE_WRITE, ":", in_directory("away")));
    daemon_stop();
    sh("mv away aside");
    daemon_start();
    assert_ok(run_with(WORKSPACE_WRITE, ":", in_directory("other")));
    WAIT_FOR(exists(fmt("%s/missing-v1", fx.state)));
    sh("mv aside away");
    assert_ok(run_with(WORKSPACE_WRITE, ":", in_directory("away")));
    daemon_stop();
    sh("mv away aside");
    prune_after(15);
    ck_assert_int_eq(kept_for("away")[0], 'c');
}

TEST(the_mark_of_a_build_directory_goes_once_another_has_its_place)
{
    sh(fmt("mkdir -p other build %s %s/made; ln -s $PWD/build %s/made/v1-1-1", fx.cache, fx.state,
           fx.state));
    prune_after(13);
    ck_assert_str_eq(sh(fmt("ls %s/made", fx.state)), "v1-1-1\n");
    prune_after(15);
    const bool has_births = *sh(fmt("find %s/written -name 'v1-*'", fx.state));
    ck_assert_str_eq(sh(fmt("ls %s/made", fx.state)), has_births ? "" : "v1-1-1\n");
}

TEST(only_abandoned_sessions_are_pruned)
{
    make_directory("other");
    make_directory(fx.cache);
    write_file(fmt("%s/agents/sbx-session.dead/running", fx.state), "");
    write_file(fmt("%s/agents/sbx-session.live/running", fx.state), "");
    write_file(fmt("%s/agents/codex-home/running", fx.state), "");
    AUTO_CLOSE int lock =
        open(fmt("%s/agents/sbx-session.live/running", fx.state), O_RDWR | O_CLOEXEC);
    ck_assert_int_eq(flock(lock, LOCK_EX), 0);
    prune_after(15);
    ck_assert_str_eq(sh(fmt("ls %s/agents", fx.state)), "codex-home\nsbx-session.live\n");
}
