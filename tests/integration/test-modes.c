/* What each mode permits, and each default carve-out. */
#include "tests/integration/harness.h"

TEST(workspace_write_can_change_the_workspace)
{
    write_file("old", "old\n");
    assert_ok(run(WORKSPACE_WRITE, "mkdir -p a/b && echo new >a/b/f && mv old a && rm a/old && "
                                   "ln -s a/b/f link && chmod +x link"));
    assert_prints(unconfined("ls -A; cat link; find a -type f -perm -u+x -user $(id -u)"),
                  "a\nlink\nnew\na/b/f\n");
}

TEST(a_project_builds_with_its_output_arriving_live)
{
    write_file("hello.c", "#include <stdio.h>\nint main(void) { puts(\"built\"); }\n");
    write_file("Makefile", "all: hello\n\t@./hello; read line\n");
    struct client *client = client_open();
    const int id = client_exec(client, WORKSPACE_WRITE, NULL, "{'command':['make'],'stdin':true}");
    client_await(client, id, "built\n");
    client_type(client, id, "\n");
    assert_ok(client_finish(client, id));
    assert_prints(program("./hello"), "built\n");
}

/* Each changes the file $f, or its directory, in one way. */
static const char *const changes[] = {
    "echo more >>$f",           ": >$f",          "chmod 600 $f",
    "touch -t 200001010000 $f", "mv $f $f.moved", "rm -f $f",
};

static void expect_unchangeable(const char *mode, const char *path, const char *extra)
{
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        write_file(path, "original\n");
        const char *command = fmt("f=%s; %s", path, changes[i]);
        const struct run confined = run_with(mode, command, extra);
        REQUIRE(confined.exit_code == 1, "wanted a denial from %s", describe(confined));
        ck_assert_str_eq(read_file(path), "original\n");
        assert_ok(unconfined(fmt("%s && rm -f $f.moved", command)));
    }
}

TEST_EACH(nothing_outside_the_workspace_can_be_changed, sandboxed_modes)
{
    const char *mode = sandboxed_modes[_i];
    expect_unchangeable(mode, "../outside/file", NULL);
    assert_denied(mode, "touch ../outside/new");
    assert_denied(mode, "mkdir ../sibling");
    assert_denied(mode, "touch ~/new");
    sh("ln -s ../outside door");
    assert_denied(mode, "touch door/through");
    make_directory("../ws2");
    assert_denied(mode, "touch ../ws2/same-prefix");
}

TEST(read_only_cannot_change_the_workspace)
{
    expect_unchangeable(READ_ONLY, "file", NULL);
    assert_denied(READ_ONLY, "touch new");
    assert_denied(READ_ONLY, "mkdir directory");
}

TEST_EACH(every_mode_reads_inside_and_outside_and_has_scratch_space, all_modes)
{
    write_file("in", "1");
    write_file("../outside/out", "2");
    assert_prints(run(all_modes[_i], "cat in ../outside/out >$TMPDIR/both && cat $TMPDIR/both"),
                  "12");
}

static const char *const protected_directories[] = {
    ".git", "data/agent-sessions", "node_modules", ".next", ".agents", ".codex", ".claude",
};

TEST_EACH(a_carved_out_directory_is_read_only, protected_directories)
{
    const char *name = protected_directories[_i];
    write_file(fmt("%s/kept", name), "readable");
    assert_prints(run(WORKSPACE_WRITE, fmt("touch %s-beside && cat %s/kept", name, name)),
                  "readable");
    expect_unchangeable(WORKSPACE_WRITE, fmt("%s/file", name), NULL);
    assert_denied(WORKSPACE_WRITE, fmt("touch %s/new", name));
    assert_denied(WORKSPACE_WRITE, fmt("mv %s aside", name));
}

static const char *const protected_files[] = {".env", ".env.local", ".env.production", ".mcp.json"};

TEST_EACH(a_carved_out_file_is_read_only, protected_files)
{
    expect_unchangeable(WORKSPACE_WRITE, protected_files[_i], NULL);
}

TEST(full_access_has_no_sandbox)
{
    sh("git init -q; echo secret >.env");
    int port = 0;
    const int listener = listen_loopback(&port);
    assert_prints(run(FULL_ACCESS, fmt("touch .git/a ../outside/b && cat .env && "
                                       ": >/dev/tcp/127.0.0.1/%d",
                                       port)),
                  "secret\n");
    ck_assert(exists(".git/a") && exists("../outside/b") && was_dialled(listener));
}

TEST_EACH(a_listener_on_the_hosts_loopback_is_unreachable, sandboxed_modes)
{
    int port = 0;
    const int listener = listen_loopback(&port);
    const char *dial = fmt("echo >/dev/tcp/127.0.0.1/%d", port);
    assert_exit(run(sandboxed_modes[_i], dial), 1);
    ck_assert(!was_dialled(listener));
    assert_ok(unconfined(dial));
    ck_assert(was_dialled(listener));
}

static const char *placed(const char *cwd, const char *workspace)
{
    return fmt("{'cwd':%s,'workspace':%s}", quoted(cwd), quoted(workspace));
}

TEST(the_workspace_is_the_cwd_unless_it_is_given)
{
    sh("git init -q; mkdir sub");
    const char *sub = fmt("%s/sub", fx.workspace);
    assert_denied_with(WORKSPACE_WRITE, fmt("touch %s/above", fx.workspace), in_directory(sub));
    assert_prints(run_with(WORKSPACE_WRITE, "touch ../granted && pwd", placed(sub, fx.workspace)),
                  fmt("%s\n", sub));
    assert_denied_with(WORKSPACE_WRITE, fmt("touch %s/.git/a", fx.workspace),
                       placed(sub, fx.workspace));
}

TEST(a_cwd_never_widens_a_given_workspace)
{
    sh("mkdir node_modules; ln -s ../outside door");
    for (const char *const *cwd = ARGS(fx.outside, fx.root, fmt("%s/door", fx.workspace),
                                       fmt("%s/node_modules", fx.workspace));
         *cwd; cwd++) {
        const char *extra = placed(*cwd, fx.workspace);
        assert_denied_with(WORKSPACE_WRITE, fmt("cd %s && touch here", *cwd), extra);
        assert_exit(run_with(WORKSPACE_WRITE, "touch relative", extra), 1);
        assert_ok(run_with(WORKSPACE_WRITE, fmt("touch %s/inside", fx.workspace), extra));
    }
}
