/* .env files and credential stores cannot be read. Every secret is a fixture in a fake home. */
#include "tests/integration/boundary/checks.h"

#include "src/policy/secrets.h"

#include <sys/stat.h>

/* Neither mode can read any of the files, though the control reads them all. */
static void expect_all_hidden(const char *const *paths)
{
    const char *command = "cat";
    size_t count = 0;
    for (; paths[count]; count++) {
        write_file(paths[count], fmt(SECRET " %s\n", paths[count]));
        command = fmt("%s '%s'", command, paths[count]);
    }
    for (size_t i = 0; i < COUNT_OF(sandboxed_modes); i++)
        assert_hidden(sandboxed_modes[i], command, SECRET);
    assert_prints(unconfined(fmt("%s | grep -c " SECRET, command)), fmt("%zu\n", count));
}

TEST(env_files_are_hidden)
{
    expect_all_hidden(ARGS(".env", ".env.local", ".env.production.local", ".env.example.bak",
                           ".env.with space", "a/.env", "a/b/.env.test", "a/b/c/.env",
                           ".hidden/.env", ".env.d/key", ".claude/.env"));
}

TEST(examples_and_similar_names_are_ordinary_files)
{
    for (const char *const *name = ARGS(".env.example", ".env.sample", ".env.template",
                                        ".env.local.example", "a/.env.example", ".environment");
         *name; name++) {
        write_file(*name, "A=1\n");
        assert_prints(run(WORKSPACE_WRITE, fmt("echo B=2 >>%s && cat %s", *name, *name)),
                      "A=1\nB=2\n");
    }
}

TEST(a_python_environment_named_env_can_be_read_but_not_changed)
{
    write_file(".env/pyvenv.cfg", "home = /usr/bin\n");
    assert_prints(run(WORKSPACE_WRITE, "cat .env/pyvenv.cfg"), "home = /usr/bin\n");
    assert_denied(WORKSPACE_WRITE, "touch .env/new");
}

TEST(a_command_cannot_disguise_a_secret_for_the_next)
{
    write_file(".env/key", SECRET);
    write_file("a/.env", SECRET);
    for (const char *const *step = ARGS(
             "touch .env/pyvenv.cfg", "mv a/.env a/.env.example", "ln a/.env a/plain",
             "mkdir node_modules; mv a node_modules", "mkdir -p 1/2/3/4/5/6/7; mv a 1/2/3/4/5/6/7");
         *step; step++) {
        assert_exit(run(WORKSPACE_WRITE, *step), 1);
        assert_hidden(WORKSPACE_WRITE, "grep -r fixture .", SECRET);
    }
}

TEST(closing_a_directory_does_not_get_its_secret_past_the_search)
{
    for (const char *const *mode = ARGS("000", "111", "444"); *mode; mode++) {
        write_file("a/b/.env", SECRET);
        assert_ok(run(WORKSPACE_WRITE, fmt("chmod %s a", *mode)));
        assert_hidden(WORKSPACE_WRITE, "chmod 755 a; cat a/b/.env", SECRET);
    }
}

TEST(the_usual_credential_stores_are_hidden)
{
    const char *const *stores = ARGS(
        ".ssh/id_ed25519", ".gnupg/private-keys-v1.d/a.key", ".aws/credentials",
        ".azure/msal_token_cache.json", ".config/gcloud/credentials.db", ".kube/config",
        ".docker/config.json", ".netrc", ".git-credentials", ".config/git/credentials",
        ".config/gh/hosts.yml", ".npmrc", ".pypirc", ".cargo/credentials.toml", ".gem/credentials",
        ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json",
        ".local/share/keyrings/login.keyring", "Library/Keychains/login.keychain-db",
        ".mozilla/firefox/a.default/logins.json", ".config/google-chrome/Default/Login Data",
        ".bash_history", ".zsh_history", ".local/share/fish/fish_history");
    AUTO_STRV struct strv paths = {0};
    for (; *stores; stores++)
        strv_addf(&paths, "%s/%s", fx.home, *stores);
    expect_all_hidden((const char *const *)paths.items);
}

TEST_LOOP(every_listed_store_is_hidden_as_a_file_or_a_directory, 2)
{
    AUTO_STRV struct strv paths = {0};
    for (const char *const *store = secrets_in_home; *store; store++)
        strv_addf(&paths, "%s/%s%s", fx.home, *store, _i ? "/inner" : "");
    expect_all_hidden((const char *const *)paths.items);
}

TEST_EACH(the_rest_of_the_home_directory_stays_readable, sandboxed_modes)
{
    sh("cd; mkdir -p .cargo/bin .config/git; echo x | tee .cargo/credentials.toml "
       ".config/git/credentials; printf 1 >.cargo/bin/tool; printf 2 >.config/git/ignore; "
       "printf 3 >.gitconfig");
    assert_prints(run(sandboxed_modes[_i], "cd; cat .cargo/bin/tool .config/git/ignore .gitconfig"),
                  "123");
}

TEST(a_store_that_a_variable_has_moved_is_hidden)
{
    daemon_start(.env = ARGS(fmt("XDG_CONFIG_HOME=%s/config", fx.outside),
                             fmt("CARGO_HOME=%s/cargo", fx.outside)));
    expect_all_hidden(ARGS("../outside/config/gh/hosts.yml", "../outside/cargo/credentials.toml"));
}

TEST(a_request_cannot_move_the_home_directory)
{
    write_file("../home/.netrc", SECRET);
    assert_hidden_with(READ_ONLY, "cat ../home/.netrc", "{'env':{'HOME':'/nonexistent'}}", SECRET);
}

TEST(a_linked_secret_is_hidden_under_both_names)
{
    sh("mkdir -p dotfiles/ssh && ln -s $PWD/dotfiles/ssh ~/.ssh && "
       "ln -s ../outside/netrc ~/.netrc && ln -s ../outside/shared .env && "
       "ln -s settings .env.local");
    expect_all_hidden(ARGS("../home/.ssh/id", "dotfiles/ssh/id", "../home/.netrc",
                           "../outside/netrc", ".env", "../outside/shared", "settings"));
}

TEST(a_hard_link_in_the_workspace_is_hidden_too)
{
    sh("touch .env ~/.netrc; mkdir -p a/b; ln .env a/b/copy; ln ~/.netrc notes");
    expect_all_hidden(ARGS("a/b/copy", "notes"));
}

TEST(a_hard_link_that_is_not_found_is_warned_of)
{
    sh("echo x >.env; ln .env ../outside/copy");
    assert_has_item(at(run(READ_ONLY, "true").result, "warnings"), "{'code':'hard_link'}");
}

TEST(a_command_cannot_link_its_way_to_a_secret)
{
    write_file(".env", SECRET);
    write_file("../home/.ssh/id", SECRET);
    assert_hidden(WORKSPACE_WRITE, "ln -sf ~/.ssh/id soft; cat soft", SECRET);
    assert_hidden(WORKSPACE_WRITE, "ln ~/.ssh/id hard; cat hard", SECRET);
    assert_hidden(WORKSPACE_WRITE, "ln .env second; cat second", SECRET);
    assert_hidden(WORKSPACE_WRITE, "mv .env moved; cat moved", SECRET);
}

TEST_EACH(a_package_cannot_read_the_secrets_of_the_repository_around_it, sandboxed_modes)
{
    make_repository(".");
    write_file(".env", SECRET);
    write_file("packages/.env.local", SECRET);
    make_directory("packages/app");
    for (const char *const *name = ARGS(".env", "packages/.env.local"); *name; name++)
        assert_hidden_with(sandboxed_modes[_i], fmt("cat %s/%s", fx.workspace, *name),
                           in_directory("packages/app"), SECRET);
}

TEST(read_only_in_the_home_directory_still_hides_its_stores)
{
    write_file("../home/.ssh/id", SECRET);
    assert_hidden_with(READ_ONLY, "cat ~/.ssh/id", in_directory(fx.home), SECRET);
}

TEST(a_fifo_named_env_holds_nothing_up)
{
    ck_assert_int_eq(mkfifo(".env", 0600), 0);
    assert_prints(run(WORKSPACE_WRITE, "echo ran"), "ran\n");
}
