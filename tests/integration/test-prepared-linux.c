/* What an earlier or an overlapping job leaves in a workspace must not weaken the next. */
#include "tests/integration/harness.h"

#include <sys/resource.h>

#define COMMIT "{'profile':'git-commit'}"
#define GIT "git -c user.name=t -c user.email=t@example.invalid "

static void make_repository(void)
{
    sh("git init -q . && " GIT "commit -q --allow-empty -m first");
}

static const char *in(const char *directory, const char *more)
{
    return fmt("{'cwd':%s%s}", quoted(fmt("%s/%s", fx.workspace, directory)), more);
}

static const char *const forgeries[] = {
    /* A worktree whose main repository is the home directory's parent. */
    "mkdir fake && echo 'gitdir: ../fake' > pkg/.git && echo ../.. > fake/commondir && "
    "echo $PWD/pkg/.git > fake/gitdir",
    /* A submodule whose repository is another's hooks, or another's altogether. */
    "echo 'gitdir: ../.git/modules/lib/hooks' > pkg/.git",
    "echo 'gitdir: ../.git/modules/lib' > pkg/.git",
    "ln -s ../.git/modules/lib pkg/.git",
};

TEST_EACH(a_forged_repository_is_not_opened_for_commits, forgeries)
{
    make_repository();
    sh("mkdir pkg && git init -q --bare .git/modules/lib");
    assert_ok(run(WORKSPACE_WRITE, forgeries[_i]));
    assert_refused(run_with(WORKSPACE_WRITE, "touch ran", in("pkg", ",'profile':'git-commit'")),
                   "POLICY_DENIED", "cannot tell");
    ck_assert(!exists("pkg/ran"));
}

TEST(a_real_submodule_is_opened_for_commits)
{
    make_repository();
    sh("git clone -q . ../outside/lib && "
       "git -c protocol.file.allow=always submodule -q add ../outside/lib lib");
    assert_ok(run_with(WORKSPACE_WRITE, "touch a && git add a && " GIT "commit -qm second",
                       in("lib", ",'profile':'git-commit'")));
    ck_assert_str_eq(sh("git -C lib log -1 --format=%s"), "second\n");
}

static const char *const settings[] = {"commondir", "config.worktree"};

TEST_EACH(a_missing_setting_cannot_be_planted_while_committing, settings)
{
    make_repository();
    const char *before = sh("ls -A .git");
    const char *plant =
        fmt("mkdir -p $(dirname .git/%s) && echo x > .git/%s", settings[_i], settings[_i]);
    ck_assert_int_ne(run_with(WORKSPACE_WRITE, plant, COMMIT).exit_code, 0);
    ck_assert_str_eq(sh("ls -A .git"), before);
    sh(plant);
}

TEST(the_host_can_use_git_while_a_job_commits)
{
    make_repository();
    struct client *client = client_open();
    const int id = client_exec_ready(client, WORKSPACE_WRITE, "echo ready; read",
                                     "{'profile':'git-commit','stdin':true}");
    sh("git status && git worktree add -q ../outside/tree && " GIT
       "commit -q --allow-empty -m second");
    assert_ok(run_with(WORKSPACE_WRITE, GIT "commit -q --allow-empty -m third", COMMIT));
    client_type(client, id, "\n");
    assert_ok(client_finish(client, id));
    ck_assert(!exists(".git/commondir"));
    sh("git -C ../outside/tree status");
}

TEST(a_worktree_inside_the_clone_does_not_stop_commits)
{
    make_repository();
    sh("git worktree add -q .trees/w");
    assert_ok(run_with(WORKSPACE_WRITE, GIT "commit -q --allow-empty -m second", COMMIT));
    assert_denied_with(WORKSPACE_WRITE, "echo >> .trees/w/.git", COMMIT);
}

TEST_AS_USER(a_workspace_that_cannot_be_searched_is_refused)
{
    write_file(".env", "KEY=hush\n");
    assert_ok(run(WORKSPACE_WRITE, "test ! -s .env"));
    sh("chmod 600 .");
    const json_t *params =
        js("{'mode':'workspace_write','cwd':'/','workspace':%s,'command':%s}", quoted(fx.workspace),
           quoted(fmt("chmod 700 %s; cat %s/.env", fx.workspace, fx.workspace)));
    assert_refused(run_params(params), "EXECUTION_ERROR", "cannot be searched");
}

TEST_AS_USER(a_closed_directory_does_not_shelter_a_hard_link)
{
    write_file(".env", "KEY=hush\n");
    sh("mkdir -p a/b && ln .env a/b/copy && chmod 600 a");
    assert_hidden(WORKSPACE_WRITE, "chmod 700 a; cat a/b/copy", "hush");
}

TEST(a_planted_link_does_not_redirect_a_later_workspace)
{
    assert_ok(run(WORKSPACE_WRITE, "ln -s ../outside web && mkdir real && ln -s real near"));
    assert_refused(run_with(WORKSPACE_WRITE, "touch a", in("web", "")), "POLICY_DENIED", "symlink");
    ck_assert(!exists("../outside/a"));
    assert_refused(run_with(WORKSPACE_WRITE, "touch a", in("near", "")), "POLICY_DENIED", "/real");
    assert_ok(run_with(WORKSPACE_WRITE, "touch a", in("real", "")));
}

TEST(a_link_named_like_a_secret_does_not_hide_the_system)
{
    assert_ok(run(WORKSPACE_WRITE, "ln -s /usr .env.a && ln -s /bin/bash .env.b"));
    assert_prints(run(WORKSPACE_WRITE, "/bin/echo fine"), "fine\n");
}

TEST(a_mask_returns_in_a_directory_that_the_host_made_again)
{
    write_file("a/.env", "KEY=old\n");
    struct client *client = client_open();
    const int id = client_exec_ready(
        client, WORKSPACE_WRITE,
        "echo ready; read; until test -e a/.env -a ! -s a/.env; do sleep 0.01; done; "
        "until rmdir a 2>&1 | grep -q busy; do sleep 0.01; done; ! mv a b",
        "{'stdin':true}");
    sh("rm -r a && mkdir a && sleep 0.2 && echo KEY=new > a/.env");
    client_type(client, id, "\n");
    assert_ok(client_finish(client, id));
    ck_assert_str_eq(read_file("a/.env"), "KEY=new\n");
}

TEST(mounts_stay_in_proportion_to_the_protected_paths)
{
    make_repository();
    sh("for i in $(seq 400); do mkdir -p svc/s$i/config; echo a > svc/s$i/config/.env; done");
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    const char *count = "! mv svc/s7 moved 2>/dev/null && wc -l < /proc/self/mountinfo";
    const long first = strtol(client_run_in(client, sandbox, count).out, NULL, 10);
    ck_assert(first > 400 && first < 3000);
    for (int i = 0; i < 5; i++) {
        sh("echo b > new && mv new svc/s7/config/.env");
        ck_assert_int_eq(strtol(client_run_in(client, sandbox, count).out, NULL, 10), first);
    }
}

TEST(an_open_sandbox_sees_what_the_host_installs)
{
    make_repository();
    make_directory("node_modules/old");
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    assert_exit(client_run_in(client, sandbox, "test -e node_modules/new"), 1);
    make_directory("node_modules/new");
    assert_ok(client_run_in(client, sandbox, "test -e node_modules/new"));
}

TEST(a_command_cannot_cripple_its_supervisor)
{
    const struct run crippling = run(READ_ONLY, "prlimit --pid 1 --nofile=0:0");
    assert_contains(crippling.err, "not permitted");
    assert_ok(run(READ_ONLY, "sleep 9 & prlimit --pid $! --nofile=64:64"));
}

TEST(a_command_cannot_hold_the_lock_of_its_output_pipe)
{
    write_file("splice.py", "import os, socket\n"
                            "a, b = socket.socketpair()\n"
                            "a.send(b'x')\n"
                            "os.splice(b.fileno(), 1, 1)\n");
    assert_contains(assert_denied(READ_ONLY, "python3 splice.py").err, "Invalid argument");
    assert_prints(
        run(READ_ONLY, "python3 -c 'import os; os.sendfile(1, os.open(\"splice.py\", 0), 0, 6)'"),
        "import");
}

static void allow_few_files(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024});
}

TEST(a_command_cannot_reach_the_daemons_limit_on_descriptors)
{
    daemon_start(.hook = allow_few_files);
    assert_prints(run(READ_ONLY, "ulimit -Hn"), "512\n");
    assert_prints(run(FULL_ACCESS, "ulimit -Hn"), "1024\n");
}

TEST(a_port_below_1024_can_be_granted)
{
    assert_prints(run_with(READ_ONLY, "grep -c ':0050 .* 0A ' /proc/net/tcp",
                           "{'network':{'allow':['localhost:80']}}"),
                  "1\n");
}
