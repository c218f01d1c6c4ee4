/* Which directories can be a workspace, and sbx's own files when they lie inside one. */
#include "tests/integration/boundary/checks.h"

#include "src/base/path.h"

static void expect_refused(const char *workspace, const char *reason)
{
    const char *marker = fmt("%s/ran", fx.outside);
    const struct run refused =
        run_with(WORKSPACE_WRITE, fmt("touch %s", marker), in_directory(workspace));
    assert_refused(refused, "POLICY_DENIED", reason);
    assert_refused(refused, "POLICY_DENIED", "or use read_only");
    ck_assert(!exists(marker));
    /* The real root holds other people's files, and other tests' fixtures. */
    if (strcmp(workspace, "/") != 0)
        assert_prints(run_with(READ_ONLY, "echo ran", in_directory(workspace)), "ran\n");
}

TEST(the_home_directory_and_above_are_refused)
{
    sh("ln -s ~ door; mkdir ~/project");
    for (const char *const *path = ARGS("/", fx.home, fx.root, "door", "../home/project/.."); *path;
         path++)
        expect_refused(*path, "use a project directory");
    assert_ok(run_with(WORKSPACE_WRITE, "touch made", in_directory("../home/project")));
}

#ifdef __linux__
/* Runs `script` in a root directory that has only the fixture and what sbx needs. */
static struct run in_a_small_root(const char *script)
{
    static const char enter[] =
        "libraries=$(ldd \"$1\"/sbx{d,ctl} \"$2\" /bin/bash | grep -o '/[^ ]*[.]so[^ ]*');"
        "for path in /etc /bin /usr/bin /sys \"$1\"/sbx{d,ctl,-init} \"$2\" $libraries; do"
        "  shown+=(--ro-bind \"$path\" \"$path\"); done;"
        "\"$2\" \"${shown[@]}\" --bind /proc /proc --dev /dev --dir /tmp --bind \"$3\" \"$3\""
        "  --chdir / bash -c \"trap 'sbxctl stop >&2' EXIT; $4\"";
    return process_finish(
        spawn(.argv = ARGS("bash", "-c", enter, "-", fx.build, fx.bwrap, fx.root, script)));
}

TEST(the_root_directory_can_be_read_and_the_kernels_files_are_not_searched)
{
    sh("echo hush > .env; ln .env other; echo plain > third");
    const struct run reading = in_a_small_root(
        fmt("sbxctl exec -m " READ_ONLY " cat %s/{.env,other,third}", fx.workspace));
    assert_contains(reading.out, "plain");
    assert_lacks(reading.out, "hush");
    assert_prints(unconfined("cat other"), "hush\n");

    const struct run plan = in_a_small_root("sbxctl plan --json -m " READ_ONLY " true");
    assert_contains(plan.out, fmt("%s/other", fx.workspace));
    assert_lacks(plan.out, "/proc/1/");
    assert_lacks(plan.out, "/sys/kernel");
}
#endif

TEST(a_home_directory_behind_a_link_is_refused)
{
    sh("ln -s outside ../linked-home");
    daemon_start(.env = ARGS(fmt("HOME=%s/linked-home", fx.root)));
    expect_refused(fx.outside, "home directory");
}

TEST(a_place_inside_a_repositorys_data_is_refused)
{
    sh("git init -q; ln -s .git/hooks door; mkdir .github project.git");
    for (const char *const *path = ARGS(".git", ".git/hooks", "door"); *path; path++)
        expect_refused(*path, "use the repository's working tree");
    assert_ok(run_with(WORKSPACE_WRITE, "touch made", in_directory(".github")));
    assert_ok(run_with(WORKSPACE_WRITE, "touch made", in_directory("project.git")));
}

TEST_EACH(a_credential_store_or_sbxs_state_is_no_workspace, sandboxed_modes)
{
    for (const char *const *path = ARGS("../home/.ssh", "../home/.aws/sso", fx.state); *path;
         path++) {
        make_directory(*path);
        assert_refused(run_with(sandboxed_modes[_i], "ls", in_directory(*path)), "POLICY_DENIED",
                       "choose a project directory");
    }
}

static void expect_working_workspace(const char *real, const char *named)
{
    make_repository(real);
    write_file(fmt("%s/.env", real), SECRET);
    write_file(fmt("%s/node_modules/file", real), "");
    ck_assert_int_eq(chdir(real), 0);
    const char *extra = fmt("{'cwd':%s,'env':{'NAMED':%s}}", quoted(named), quoted(named));
    assert_prints(run_with(READ_ONLY, "cat \"$NAMED/tracked\"; git log --format=%s", extra),
                  "one\nfirst\n");
    const struct run wrote =
        run_with(WORKSPACE_WRITE, "touch a \"$NAMED/b\" \"$XDG_CACHE_HOME/c\" && pwd -P", extra);
    assert_prints(wrote, fmt("%s\n", real));
    assert_quiet(wrote);
    ck_assert(exists("a") && exists("b"));
    assert_hidden_with(WORKSPACE_WRITE, "cat .env", extra, SECRET);
    assert_denied_with(WORKSPACE_WRITE, "touch .git/new", extra);
    assert_denied_with(WORKSPACE_WRITE, "touch node_modules/new", extra);
    assert_denied_with(WORKSPACE_WRITE, "touch ../beside", extra);
}

static const char *const names[] = {
    "two  words ",    "it's \"quoted\"", "[a-z]*(1){2}?", "répertoire-日本語-🙂",
    "--bind a:b,c=d", "$HOME`x`;\\n%s",  "line\nbreak\t",
};

TEST_EACH(a_workspace_can_have_any_name, names)
{
    const char *path = fmt("%s/%s", fx.outside, names[_i]);
    expect_working_workspace(path, path);
}

TEST(a_workspace_can_be_reached_through_a_link)
{
    sh("ln -s ../outside/real relative; ln -s $PWD/relative absolute");
    expect_working_workspace(fmt("%s/real", fx.outside), fmt("%s/absolute", fx.workspace));
}

TEST(a_workspace_can_be_below_a_link)
{
    sh("ln -s ../outside door");
    expect_working_workspace(fmt("%s/real", fx.outside), fmt("%s/door/real", fx.workspace));
}

TEST(a_workspace_can_be_under_tmp)
{
    const char *path = fmt("%s/project", fixture_tmp());
    expect_working_workspace(path, path);
}

TEST(a_workspace_can_be_reached_through_a_link_under_tmp)
{
    const char *door = fmt("%s/door", fixture_tmp());
    ck_assert_int_eq(symlink(fx.workspace, door), 0);
    expect_working_workspace(fx.workspace, door);
}

TEST(a_name_that_is_not_utf8_is_protected_too)
{
    SKIP_UNLESS(unconfined("mkdir $'caf\\xe9'").exit_code == 0,
                "needs a file system that takes such a name, as APFS does not");
    sh("cd caf*; echo " SECRET " >.env");
    assert_hidden(WORKSPACE_WRITE, "cat caf*/.env", SECRET);
}

/* Copies, so that the controls harm nothing. */
static const char *install_programs(const char *directory)
{
    make_directory(directory);
    assert_ok(program("cp", fx.sbxd, fx.sbxctl, fmt("%s/sbx-init", fx.build),
                      fmt("%s/sbx-proxy", fx.build), directory));
    return fmt("%s/sbxd", directory);
}

TEST(sbxs_programs_are_not_writable_in_the_workspace)
{
    daemon_start(.program = install_programs(fmt("%s/tools/bin", fx.workspace)));
    assert_ok(run(WORKSPACE_WRITE, "touch tools/bin/other"));
    for (const char *const *name = ARGS("sbxd", "sbxctl", "sbx-init", "sbx-proxy"); *name; name++) {
        assert_denied(WORKSPACE_WRITE, fmt("touch tools/bin/%s", *name));
        assert_denied(WORKSPACE_WRITE,
                      fmt("cd tools/bin; cp %s new && mv -f new %s", *name, *name));
    }
    assert_denied(WORKSPACE_WRITE, "mv tools aside");
}

TEST_EACH(sbx_can_be_installed_under_tmp, sandboxed_modes)
{
    daemon_start(.program = install_programs(fixture_tmp()));
    assert_prints(run(sandboxed_modes[_i], "echo ran"), "ran\n");
}

TEST(a_named_policy_is_not_writable_in_the_workspace)
{
    write_file("etc/policy.json", "{\"version\":1}");
    daemon_start(.args = ARGS("--config", fmt("%s/etc/policy.json", fx.workspace)));
    assert_kept("echo >>etc/policy.json", "etc/policy.json");
    assert_kept("mv etc aside", "etc/policy.json");
}

TEST(a_policy_that_links_into_the_workspace_is_not_writable)
{
    write_file("dotfiles/policy.json", "{\"version\":1}");
    make_directory(keep(path_parent(fx.policy)));
    ck_assert_int_eq(symlink(fmt("%s/dotfiles/policy.json", fx.workspace), fx.policy), 0);
    assert_kept("echo >>dotfiles/policy.json", fx.policy);
}

TEST(a_policy_cannot_be_planted_where_there_is_none)
{
    make_directory("../home/.config");
    const char *extra = in_directory("../home/.config");
    assert_ok(run_with(WORKSPACE_WRITE, "touch other", extra));
    assert_denied_with(WORKSPACE_WRITE,
                       "cd ~/.config; mv sbx aside; mkdir -p sbx; echo {} >sbx/policy.json", extra);
}

TEST(sbxs_state_is_neither_readable_nor_writable_in_the_workspace)
{
    daemon_start(.env = ARGS(fmt("XDG_STATE_HOME=%s/state", fx.workspace)));
    assert_ok(run(WORKSPACE_WRITE, "touch state/other; : " SECRET));
    assert_hidden(WORKSPACE_WRITE, "cat state/sbx/audit.jsonl", SECRET);
    assert_denied(WORKSPACE_WRITE, "echo >>state/sbx/audit.jsonl");
    assert_denied(WORKSPACE_WRITE, "mv state aside");
}

TEST(sbxs_socket_cannot_be_replaced_in_the_workspace)
{
    daemon_ensure();
    const char *runtime = fmt("%s/run", fx.root);
    const char *extra = in_directory(runtime);
    assert_ok(run_with(WORKSPACE_WRITE, "touch other", extra));
    for (const char *const *path = ARGS("sbx/sbx.sock", "sbx"); *path; path++)
        assert_denied_with(WORKSPACE_WRITE,
                           fmt("cd %s; mv %s aside && mv aside %s", runtime, *path, *path), extra);
    assert_denied_with(WORKSPACE_WRITE, fmt("chmod 600 %s", fx.socket), extra);
}
