/* Tools see what the host has downloaded, and their writes go to the workspace's cache. */
#include "tests/integration/boundary/checks.h"

#include "src/survey/cache.h"

#include "src/policy/tool-dirs.h"

#include <stdlib.h>
#include <string.h>

#define PRIVATE_HOME "{'profile':'private-home'}"

static const char *at_home(const char *name)
{
    return fmt("%s/%s", fx.home, name);
}

static const char *host_listing(void)
{
    return sh("cd ~ && find . -path ./.cache/sbx -prune -o -path ./.local/state -prune -o "
              "-type f -printf '%p %s %T@\\n' | sort");
}

/* The directory in which the row's tool will look, as a shell word. */
static const char *as_the_tool_sees(const struct tool_dir *tool, const char *path)
{
    if (tool_dir_has_path_variable(tool))
        return fmt("$%s%s", tool->variable, tool->within ? tool->within : "");
    return tool->kind == TOOL_CACHE ? fmt("$XDG_CACHE_HOME/%s", tool->name) : fmt("~/%s", path);
}

TEST_EACH(every_tool_reads_the_hosts_files_and_writes_its_own, sandboxed_modes)
{
    const char *change = "set -e";
    const char *check = "set -e";
    for (const struct tool_dir *tool = tool_dirs; tool < tool_dirs + tool_dir_count; tool++) {
        const char *path = fmt("%.*s", (int)strcspn(tool->paths, ":"), tool->paths);
        if (!*path)
            continue;
        write_file(at_home(fmt("%s/old", path)), "host\n");
        const char *place = as_the_tool_sees(tool, path);
        change = fmt("%s; cd %s; grep -q host old; echo more >>old; echo new >new", change, place);
        check = fmt("%s; cd %s; grep -q more old; test -s new", check, place);
    }
    const char *before = host_listing();
    assert_ok(run(sandboxed_modes[_i], change));
    assert_ok(run(sandboxed_modes[_i], check));
    daemon_stop();
    daemon_start();
    assert_ok(run(sandboxed_modes[_i], check));
    ck_assert_str_eq(host_listing(), before);
}

TEST(a_directory_that_the_host_lacks_is_in_the_cache)
{
    for (const struct tool_dir *tool = tool_dirs; tool < tool_dirs + tool_dir_count; tool++)
        if (tool_dir_has_path_variable(tool))
            assert_ok(run(WORKSPACE_WRITE, fmt("mkdir -p $%s && cd $%s && touch a && "
                                               "[[ $PWD = $XDG_CACHE_HOME/* ]]",
                                               tool->variable, tool->variable)));
    assert_prints(run(WORKSPACE_WRITE, "echo ${MAVEN_OPTS/$XDG_CACHE_HOME/C}"),
                  "-Dmaven.repo.local=C/maven\n");
    ck_assert_str_eq(host_listing(), "");
}

TEST(the_daemons_variable_locates_the_hosts_directory)
{
    write_file("../outside/g, r:a/old", "host\n");
    daemon_start(.env = ARGS(fmt("GRADLE_USER_HOME=%s/g, r:a", fx.outside)));
    assert_prints(run(WORKSPACE_WRITE, "cd \"$GRADLE_USER_HOME\" && touch new && cat old"),
                  "host\n");
    ck_assert(!exists("../outside/g, r:a/new"));
}

TEST(workspaces_and_modes_do_not_share_writes)
{
    make_directory(at_home(".gradle"));
    assert_ok(run(READ_ONLY, "touch ~/.gradle/read"));
    assert_prints(run(WORKSPACE_WRITE, "touch ~/.gradle/write; ls ~/.gradle"), "write\n");
    assert_prints(run_with(WORKSPACE_WRITE, "ls ~/.gradle", in_directory(fx.outside)), "");
    assert_prints(run(READ_ONLY, "ls ~/.gradle"), "read\n");
}

TEST(concurrent_jobs_share_one_overlay_and_its_locks)
{
    write_file(at_home(".gradle/lock"), "");
    const struct paused job =
        start_paused(WORKSPACE_WRITE, "cd ~/.gradle && grep -q second log && test -e new", NULL);
    const char *device = "stat -c %d ~/.gradle";
    assert_ok(run(WORKSPACE_WRITE, "cd ~/.gradle && echo second >log && touch new"));
    ck_assert_str_eq(run(WORKSPACE_WRITE, device).out,
                     run_with(WORKSPACE_WRITE, device, "{'profile':'maven'}").out);
    assert_ok(resume(job));

    struct client *client = client_open();
    client_exec_ready(client, WORKSPACE_WRITE, "flock ~/.gradle/lock -c 'echo ready; sleep 99'",
                      NULL);
    assert_prints(run(WORKSPACE_WRITE, "flock -n ~/.gradle/lock true; echo $?"), "1\n");
}

TEST(a_second_daemon_keeps_off_the_overlays_in_use)
{
    write_file(at_home(".gradle/old"), "");
    const struct paused job = start_paused(WORKSPACE_WRITE, "touch ~/.gradle/first", NULL);
    const char *other = fmt("%s --socket %s/run/other.sock", fx.sbxctl, fx.root);
    assert_prints(unconfined(fmt("%s exec -c 'echo ${GRADLE_USER_HOME/$XDG_CACHE_HOME/C}; "
                                 "test -w ~/.gradle || echo closed'; %s stop >/dev/null",
                                 other, other)),
                  "C/gradle\nclosed\n");
    assert_ok(resume(job));
}

TEST(what_the_host_downloads_later_is_seen)
{
    make_directory(at_home(".m2/repository/a"));
    for (int round = 0; round < 4; round++) {
        const char *command = fmt("cat ~/.m2/repository/a/%d/jar 2>/dev/null || echo no", round);
        assert_prints(run(WORKSPACE_WRITE, command), "no\n");
        WAIT_FOR(daemon_counter("waiting") > 0);
        write_file(at_home(fmt(".m2/repository/a/%d/jar", round)), "yes\n");
        assert_prints(run(WORKSPACE_WRITE, command), "yes\n");
    }
}

TEST(an_open_sandbox_sees_later_downloads_and_hides_later_credentials)
{
    make_directory(at_home(".cargo/registry/a"));
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    const char *command = "cd ~/.cargo; cat registry/a/new credentials.toml 2>/dev/null; true";
    assert_prints(client_run_in(client, sandbox, command), "");
    write_file(at_home(".cargo/registry/a/new"), "new\n");
    WAIT_FOR(strcmp(client_run_in(client, sandbox, command).out, "new\n") == 0);
    write_file(at_home(".cargo/credentials.toml"), SECRET);
    assert_prints(client_run_in(client, sandbox, command), "new\n");
    assert_contains(unconfined(command).out, SECRET);
}

TEST(settings_follow_a_tool_into_the_cache)
{
    write_file(at_home(".nuget/NuGet/NuGet.Config"), "<configuration/>\n");
    assert_prints(run(WORKSPACE_WRITE, "mkdir $DOTNET_CLI_HOME/.dotnet && "
                                       "grep -c configuration $DOTNET_CLI_HOME/.nuget/NuGet/*"),
                  "1\n");
    assert_ok(run(WORKSPACE_WRITE, fmt("ln -s %s $XDG_CACHE_HOME/gradle", fx.outside)));
    write_file(at_home(".gradle/init.gradle"), "");
    assert_ok(run(WORKSPACE_WRITE, "test -e $GRADLE_USER_HOME/init.gradle"));
    ck_assert(!exists("../outside/init.gradle"));
}

TEST(the_gpu_profile_runs_without_a_gpu_and_next_opens_its_directory)
{
    make_directory(".next");
    assert_ok(
        run_with(WORKSPACE_WRITE, "rm -r .next && mkdir .next", "{'profile':['gpu','next']}"));
    assert_denied(WORKSPACE_WRITE, "touch .next/a");
}

TEST(a_directory_that_the_host_replaces_starts_afresh)
{
    write_file(at_home(".npm/old"), "");
    const struct paused job = start_paused(WORKSPACE_WRITE, "true", NULL);
    sh("mv ~/.npm ~/.npm-old && mkdir ~/.npm && touch ~/.npm/new");
    assert_prints(run(WORKSPACE_WRITE, "cd $npm_config_cache && touch own && ls"), "new\nown\n");
    assert_ok(resume(job));
}

TEST(the_hosts_directories_can_be_moved_and_removed_in_private)
{
    write_file(at_home(".npm/a/b/file"), "host\n");
    write_file(at_home(".npm/c/file"), "");
    assert_ok(run(WORKSPACE_WRITE, "cd ~/.npm && mv a moved && rm -r c"));
    assert_prints(run(WORKSPACE_WRITE, "cd ~/.npm && ls && cat moved/b/file"), "moved\nhost\n");
    ck_assert_str_eq(sh("ls ~/.npm | xargs"), "a c\n");
    assert_ok(sbxctl("cache", "prune"));
    assert_prints(run(WORKSPACE_WRITE, "ls ~/.npm"), "a\nc\n");
}

TEST(credentials_inside_stay_hidden_even_if_they_appear_later)
{
    make_directory(at_home(".cargo"));
    const char *command = "cd ~/.cargo; ln credentials.toml l; mv credentials.toml m; "
                          "cat credentials.toml l m $XDG_CACHE_HOME/cargo/*; true";
    assert_ok(run(WORKSPACE_WRITE, command));
    write_file(at_home(".cargo/credentials.toml"), SECRET);
    assert_hidden(WORKSPACE_WRITE, command, SECRET);
}

TEST(deny_read_wins)
{
    write_file(at_home(".npm/private/file"), SECRET);
    const char *command = "cat ~/.npm/private/file $npm_config_cache/private/file; true";
    const char *const *rules = ARGS("~", "~/.npm", "~/.npm/private", "~/.npm/private/file");
    for (; *rules; rules++) {
        const char *extra = fmt("{'deny_read':['%s']}", *rules);
        assert_hidden_with(WORKSPACE_WRITE, command, extra, SECRET);
        assert_ok(run_with(WORKSPACE_WRITE,
                           "mkdir -p $npm_config_cache && touch $npm_config_cache/a", extra));
    }
}

TEST(programs_on_the_path_do_not_change)
{
    write_file(at_home(".cargo/bin/cargo"), "");
    make_directory(at_home(".gradle/jdk/bin"));
    daemon_start(.env = ARGS(fmt("PATH=%s:%s", getenv("PATH"), at_home(".gradle/jdk/bin"))));
    assert_denied(WORKSPACE_WRITE, "echo x >~/.cargo/bin/cargo");
    assert_denied(WORKSPACE_WRITE, "mv ~/.cargo/bin ~/.cargo/old");
    assert_denied(WORKSPACE_WRITE, "touch ~/.gradle/jdk/bin/java");
}

TEST(a_search_path_that_a_command_can_write_is_unsafe)
{
    make_directory(at_home(".conda/envs/a/bin"));
    make_directory(at_home(".cargo/bin"));
    assert_ok(run(WORKSPACE_WRITE, "cp /bin/echo ~/.conda/envs/a/bin/ls"));
    assert_prints(unconfined("PATH=~/.conda/envs/a/bin:$PATH sbxctl exec -- ls own"), "own\n");
    const char *const *entries = ARGS("PATH=~/.conda/envs/a/bin:$PATH", "PYTHONPATH=~/a/../.npm",
                                      "LD_LIBRARY_PATH=~/.cache/sbx/workspaces/a");
    for (; *entries; entries++)
        assert_contains(unconfined(fmt("%s sbxctl classify -- ls", *entries)).out, "unsafe");
    assert_contains(unconfined("PATH=~/.cargo/bin:~/bin:$PATH sbxctl classify -- ls").out,
                    "only reads");
}

TEST(a_link_in_the_cache_does_not_aim_a_mount)
{
    assert_ok(
        run(WORKSPACE_WRITE, "ln -s $PWD $XDG_CACHE_HOME/npm; ln -s $PWD $XDG_CACHE_HOME/go"));
    write_file(at_home(".npm/old"), "");
    write_file(at_home("go/pkg/mod/old"), "");
    assert_prints(run(WORKSPACE_WRITE, "ls"), "");
}

TEST(a_tool_directory_that_holds_sbxs_cache_gets_no_overlay)
{
    make_directory(at_home(".cache"));
    daemon_start(.env = ARGS(fmt("GRADLE_USER_HOME=%s", at_home(".cache"))));
    assert_ok(run(WORKSPACE_WRITE, "mkdir $GRADLE_USER_HOME"));
    assert_denied(WORKSPACE_WRITE, "touch ~/.cache/a");
}

TEST(a_grant_writes_the_hosts_directory)
{
    make_directory(at_home(".gradle"));
    assert_ok(
        run_with(WORKSPACE_WRITE, "touch $GRADLE_USER_HOME/a", "{'allow_write':['~/.gradle']}"));
    ck_assert(exists(at_home(".gradle/a")));
}

TEST(the_crates_profile_writes_the_hosts_directory_only_without_overlays)
{
    make_directory(at_home(".cargo/registry"));
    assert_ok(run_with(WORKSPACE_WRITE, "touch $CARGO_HOME/registry/a", "{'profile':'crates'}"));
    assert_ok(run(WORKSPACE_WRITE, "test -e $CARGO_HOME/registry/a"));
    ck_assert(exists(at_home(".cargo/registry/a")) != cache_takes_overlays(fx.cache));
}

TEST(the_rest_of_the_home_directory_stays_closed)
{
    make_directory(at_home(".gradle"));
    sh("mkfifo ~/pipe");
    assert_denied(WORKSPACE_WRITE, "touch ~/a");
    if (landlock_abi() > 0)
        assert_denied(WORKSPACE_WRITE, "exec 3<>~/pipe");
}

TEST(private_home_shows_the_workspace_and_the_toolchains_only)
{
    const char *const *hidden = ARGS("other/.env", "notes", ".npm/a", ".cargo/credentials.toml",
                                     ".config/git/credentials", ".local/share/app/a");
    for (const char *const *name = hidden; *name; name++)
        write_file(at_home(*name), SECRET);
    write_script(at_home(".rustup/toolchains/t/rustc"), "echo rustc");
    write_script(at_home(".nvm/versions/node/v/bin/node"), "echo node");
    write_script(at_home(".pyenv/shims/python"), "echo python");
    write_file(at_home("dotfiles/git"), "[user]\nname = A\n");
    sh("cd ~ && mkdir -p .local/bin app && ln -s dotfiles/git .gitconfig && "
       "ln -s ../../.pyenv/shims/python .local/bin");
    const char *extra = fmt("{'profile':'private-home','cwd':'%s'}", at_home("app"));
    assert_prints(
        run_with(WORKSPACE_WRITE,
                 "set -e; ~/.rustup/*/t/rustc; ~/.nvm/*/*/v/bin/node; ~/.local/bin/python;"
                 "git config --global user.name; touch a $CARGO_HOME/a",
                 extra),
        "rustc\nnode\npython\nA\n");
    ck_assert(exists(at_home("app/a")) && !exists(at_home(".cargo/a")));
    for (const char *const *name = hidden; *name; name++)
        assert_hidden_with(WORKSPACE_WRITE, fmt("cat ~/%s $npm_config_cache/a", *name), extra,
                           SECRET);
}

TEST(private_home_shows_a_worktrees_repository)
{
    sh("cd ~ && git init -q main && cd main && " EMPTY_COMMIT " && git worktree add -q ../tree");
    write_file(at_home("main/.env"), SECRET);
    const char *extra =
        fmt("{'profile':['private-home','git-commit'],'cwd':'%s'}", at_home("tree"));
    assert_ok(run_with(WORKSPACE_WRITE, EMPTY_COMMIT, extra));
    assert_ok(run_with(READ_ONLY, "git log", extra));
    assert_hidden_with(WORKSPACE_WRITE, "cat ~/main/.env", extra, SECRET);
}

TEST(private_home_reopens_nothing_that_the_policy_hides)
{
    write_file(at_home(".rustup/a"), SECRET);
    daemon_start(.policy = "{'version':1,'deny_read':['~'],'widen':false}");
    assert_ok(run_with(WORKSPACE_WRITE, "true", PRIVATE_HOME));
    assert_hidden_with(WORKSPACE_WRITE, "cat ~/.rustup/a", PRIVATE_HOME, SECRET);
}
