/* Tool caches go to a directory for each workspace, which persists until it is pruned. */
#include "tests/integration/boundary/checks.h"

#include "src/base/path.h"

static const char *printed_by(const char *mode, const char *command, const char *extra)
{
    const struct run ended = run_with(mode, fmt("printf %%s \"$(%s)\"", command), extra);
    assert_ok(ended);
    return ended.out;
}

static const char *cache_of(const char *mode, const char *workspace)
{
    make_directory(workspace);
    return printed_by(mode, "cd $XDG_CACHE_HOME && touch mark && pwd", in_directory(workspace));
}

TEST_EACH(caches_go_neither_to_the_users_own_nor_into_the_workspace, sandboxed_modes)
{
    const char *const *names = ARGS("XDG_CACHE_HOME", "npm_config_cache", "PIP_CACHE_DIR",
                                    "UV_CACHE_DIR", "GOCACHE", "GOMODCACHE");
    for (const char *const *name = names + 1; *name; name++)
        setenv(*name, fmt("%s/real-%s", fx.home, *name), 1);
    for (const char *const *name = names; *name; name++) {
        const char *place =
            printed_by(sandboxed_modes[_i],
                       fmt("mkdir -p $%s && cd $%s && touch a && pwd", *name, *name), NULL);
        REQUIRE(path_below(place, fx.cache) && exists(fmt("%s/a", place)), "%s is %s", *name,
                place);
    }
    assert_prints(unconfined("ls -A; ls ~; ls ~/.cache"), "sbx\n");
    assert_denied(sandboxed_modes[_i], "mkdir ~/.cache/pip");
}

TEST(npm_fills_the_workspaces_cache)
{
    write_file("package/package.json", tighten("{'name':'fixture','version':'1.0.0'}"));
    assert_ok(run(WORKSPACE_WRITE, "cd package && tar czf ../a.tgz -C .. package && "
                                   "npm cache add --offline ../a.tgz"));
    assert_contains(sh(fmt("grep -rl a.tgz %s", cache_of(WORKSPACE_WRITE, "."))), "/npm/_cacache/");
    ck_assert(!exists("../home/.npm"));
}

#ifdef __linux__
TEST(tools_are_spared_what_the_mounts_would_break_unless_the_request_says_otherwise)
{
    const char *command = "echo $UV_LINK_MODE,$GOFLAGS";
    assert_prints(run(WORKSPACE_WRITE, command), "copy,-buildvcs=false\n");
    assert_prints(run(FULL_ACCESS, command), ",\n");
    sh("git init -q");
    assert_prints(run_with(WORKSPACE_WRITE, command, "{'env':{'UV_LINK_MODE':'symlink'}}"),
                  "symlink,\n");
}
#endif

TEST(sbxctl_does_not_send_its_callers_caches)
{
    setenv("npm_config_cache", fmt("%s/.npm", fx.home), 1);
    const char *cache = cache_of(WORKSPACE_WRITE, ".");
    assert_prints(sbxctl("exec", "-c", "echo $XDG_CACHE_HOME $npm_config_cache"),
                  fmt("%s %s/npm\n", cache, cache));
}

TEST_EACH(a_cache_outlives_its_job_and_the_daemon, sandboxed_modes)
{
    assert_ok(run(sandboxed_modes[_i], "echo kept >$XDG_CACHE_HOME/a"));
    daemon_stop();
    daemon_start();
    sh("ln -s ws ../alias");
    assert_prints(run_with(sandboxed_modes[_i], "cat $XDG_CACHE_HOME/a", in_directory("../alias")),
                  "kept\n");
}

TEST(one_workspace_cannot_read_or_poison_anothers_cache)
{
    const char *theirs = cache_of(WORKSPACE_WRITE, fx.outside);
    write_file(fmt("%s/mark", theirs), SECRET);
    assert_hidden(WORKSPACE_WRITE, fmt("cat %s/mark", theirs), SECRET);
    assert_denied(WORKSPACE_WRITE, fmt("touch %s/planted", theirs));
}

TEST(read_only_cannot_poison_the_cache_of_commands_that_write)
{
    assert_denied(READ_ONLY, fmt("touch %s/planted", cache_of(WORKSPACE_WRITE, ".")));
}

static json_t *prune(const char *params)
{
    return daemon_call("cache.prune", parse(tighten(params)));
}

TEST(prune_takes_one_workspace_or_all)
{
    const char *one = cache_of(WORKSPACE_WRITE, "one"), *two = cache_of(READ_ONLY, "two");
    assert_json(prune("{'older_than':'1h'}"), "{'removed':[],'in_use':[]}");
    assert_json(prune(fmt("{'workspace':'%s/one'}", fx.workspace)),
                "{'removed':['%s/one'],'in_use':[]}", fx.workspace);
    ck_assert(!exists(one) && exists(two));
    sh("rmdir two");
    assert_json(prune("{}"), "{'removed':['%s/two'],'in_use':[]}", fx.workspace);
    ck_assert(!exists(two));
}

TEST(the_next_command_gets_a_fresh_cache_after_a_prune)
{
    for (int round = 0; round < 3; round++) {
        const char *cache = cache_of(WORKSPACE_WRITE, ".");
        ck_assert(exists(fmt("%s/mark", cache)));
        assert_json(prune("{}"), "{'removed':['%s']}", fx.workspace);
        ck_assert(!exists(fmt("%s/mark", cache)));
    }
}

TEST(prune_spares_a_cache_in_use)
{
    const struct paused job = start_paused(WORKSPACE_WRITE, "touch $XDG_CACHE_HOME/a", NULL);
    assert_json(prune("{}"), "{'removed':[],'in_use':['%s']}", fx.workspace);
    assert_ok(resume(job));
}

TEST(prune_removes_whatever_a_command_left_and_follows_no_link)
{
    write_file("../outside/file", "");
    const char *cache = cache_of(WORKSPACE_WRITE, ".");
    assert_ok(run(WORKSPACE_WRITE, fmt("cd $XDG_CACHE_HOME && ln -s %s door && mkdir -p mod/a && "
                                       "touch mod/a/b && chmod -R a-w mod && chmod 0 mod",
                                       fx.outside)));
    assert_ok(sbxctl("cache", "prune"));
    ck_assert(!exists(cache) && exists("../outside/file"));
}
