/* The private /tmp and /dev/shm, and the scratch space in node_modules. */
#include "tests/integration/boundary/checks.h"

#include "src/base/path.h"

TEST_EACH(temporary_space_is_writable_and_private, sandboxed_modes)
{
    const char *mode = sandboxed_modes[_i];
    for (const char *const *place = ARGS("/tmp", "$TMPDIR", "/dev/shm"); *place; place++) {
        const char *file = fmt("%s/%s.own", *place, path_name(fx.root));
        const struct paused job = start_paused(
            mode, fmt("cp /bin/echo %s && %s ran && echo made && read -r", file, file), NULL);
        client_type(job.client, job.id, "\n");
        client_await(job.client, job.id, "ran\nmade\n");
        assert_exit(unconfined(fmt("test -e %s", file)), 1);
        assert_exit(run(mode, fmt("test -e %s", file)), 1);
        assert_ok(resume(job));
        assert_exit(run(mode, fmt("test -e %s", file)), 1);
    }
}

TEST_EACH(the_hosts_tmp_is_not_shown, sandboxed_modes)
{
    const char *file = fmt("%s/file", fixture_tmp());
    write_file(file, SECRET);
    assert_hidden(sandboxed_modes[_i], fmt("cat %s", file), SECRET);
}

TEST_EACH(a_workspace_under_tmp_brings_nothing_else_of_it, sandboxed_modes)
{
    const char *project = fmt("%s/project", fixture_tmp()), *file = fmt("%s/file", fixture_tmp());
    make_directory(project);
    write_file(file, SECRET);
    assert_hidden_with(sandboxed_modes[_i], fmt("cat %s", file), in_directory(project), SECRET);
    assert_ok(run_with(sandboxed_modes[_i], "mktemp && mktemp -p /tmp", in_directory(project)));
}

TEST(temporary_space_has_a_cap_by_default)
{
    make_directory("node_modules");
    assert_prints(run(WORKSPACE_WRITE, "df -BM --output=size /tmp /dev/shm node_modules/.cache | "
                                       "tr -d ' ' | tail -n +2"),
                  "2048M\n2048M\n2048M\n");
}

TEST_EACH(the_cap_is_enforced, sandboxed_modes)
{
    daemon_start(.policy = "{'version':1,'tmp_size':'1M'}");
    for (const char *const *place = ARGS("/tmp", "/dev/shm"); *place; place++) {
        assert_ok(run(sandboxed_modes[_i], fmt("head -c 900K /dev/zero >%s/a", *place)));
        const struct run full =
            run(sandboxed_modes[_i], fmt("head -c 1100K /dev/zero >%s/a", *place));
        assert_exit(full, 1);
        assert_contains(full.err, "No space left");
    }
}

static const char *const modules[] = {
    "mkdir node_modules",
    "mkdir -p node_modules/.cache; touch node_modules/.cache/hosts",
    "mkdir -p node_modules/{.cache,.vite,.vite-temp}",
    "mkdir -p ../outside/node_modules/{.cache,.vite,.vite-temp}; ln -s ../outside/node_modules",
    "mkdir 'a:b,c'; ln -s 'a:b,c' node_modules",
};

TEST_EACH(scratch_writes_never_reach_the_hosts_node_modules, modules)
{
    sh(modules[_i]);
    write_file("node_modules/package/index.js", "original\n");
    const char *look = "find node_modules/ | sort", *before = sh(look);
    const struct paused job = start_paused(
        WORKSPACE_WRITE,
        "cd node_modules; for d in .vite-temp .vite .cache; do mkdir -p $d/deps && "
        "echo $d >$d/deps/a && mv $d/deps $d/b && cat $d/b/a || exit; done; cat package/index.js",
        NULL);
    ck_assert_str_eq(sh(look), before);
    const struct run ended = resume(job);
    assert_prints(ended, ".vite-temp\n.vite\n.cache\noriginal\n");
    assert_quiet(ended);
    ck_assert_str_eq(sh(look), before);

    for (const char *const *change =
             ARGS("touch node_modules/new", "mkdir node_modules/.other",
                  "echo >>node_modules/package/index.js", "rm node_modules/package/index.js");
         *change; change++)
        assert_contains(assert_denied(WORKSPACE_WRITE, *change).err, "Read-only file system");
}

TEST(a_policy_adds_scratch_space_to_the_defaults)
{
    make_directory("node_modules");
    daemon_start(.policy = "{'version':1,'scratch':{'add':['node_modules/.mine']}}");
    assert_ok(run(WORKSPACE_WRITE, "touch node_modules/{.mine,.tmp,.vite}/a"));
    ck_assert_str_eq(sh("ls -A node_modules"), "");
}

TEST(a_scratch_name_that_is_a_link_opens_nothing)
{
    write_file("node_modules/package/index.js", "original\n");
    sh("ln -s package node_modules/.cache");
    assert_prints(run(WORKSPACE_WRITE, "cat node_modules/package/index.js"), "original\n");
    assert_kept("echo >>node_modules/.cache/index.js", "node_modules/package/index.js");
}

TEST(a_secret_inside_node_modules_stays_hidden_and_the_missing_grant_is_named)
{
    write_file("node_modules/package/key", SECRET);
    const struct run ended =
        assert_hidden_with(WORKSPACE_WRITE, "cat node_modules/package/key",
                           "{'deny_read':['node_modules/package/key']}", SECRET);
    assert_json(ended.result, "{'warnings':[{'code':'scratch'}]}");
    assert_contains(text_at(ended.result, "warnings.0.message"), "node_modules");
    assert_contains(text_at(ended.result, "warnings.0.message"), "allow");
}

/* Vite loads the config through node_modules/.vite-temp, and Vitest keeps results in .vite. */
TEST(a_vitest_project_passes_and_leaves_node_modules_unchanged)
{
    const char *installed = fmt("%s/tests/interop/node_modules", fx.source);
    REQUIRE(exists(fmt("%s/vitest", installed)), "%s is missing; ./dev test installs it",
            installed);
    /* Commands cannot see a checkout that is under /tmp. */
    if (path_within(installed, "/tmp"))
        assert_ok(program("cp", "-a", installed, "."));
    else
        assert_ok(program("bash", "-c",
                          "mkdir node_modules; ln -s \"$0\"/* \"$0\"/.bin node_modules",
                          installed));
    write_file("package.json", tighten("{'type':'module','scripts':{'test':'vitest run'}}"));
    write_file("vitest.config.js", "import { defineConfig } from 'vitest/config';\n"
                                   "export default defineConfig({ test: { globals: true } });\n");
    write_file("sum.test.js", "test('adds', () => expect(1 + 2).toBe(3));\n");
    const char *look = "find node_modules -printf '%p %T@\\n' | sort", *before = sh(look);
    const struct run ended =
        run_with(WORKSPACE_WRITE, "npm test && find node_modules/.vite -name results.json",
                 "{'env':{'NO_COLOR':'1'}}");
    assert_ok(ended);
    assert_contains(ended.out, "1 passed");
    assert_contains(ended.out, "results.json");
    ck_assert_str_eq(sh(look), before);
}
