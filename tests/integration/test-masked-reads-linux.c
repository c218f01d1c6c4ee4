/* Opening a masked file is reported, and `allow_read` shows it. */
#include "tests/integration/boundary/checks.h"

#define DENIED_ENV "{'denials':[{'kind':'read','rule':'env_file','grant':{'allow_read':['.env']}}]}"
#define ALLOW_ENV "{'allow_read':['.env']}"

static const struct {
    const char *probe, *command;
} loaders[] = {
    {"true", "KEY=unset; . ./.env; echo $KEY"},
    {"node -e 'process.loadEnvFile.name'",
     "node -e 'process.loadEnvFile(); console.log(process.env.KEY ?? \"unset\")'"},
    {"python3 -c 'import dotenv'",
     "python3 -c 'import dotenv; print(dotenv.dotenv_values(\".env\").get(\"KEY\", \"unset\"))'"},
};

TEST_EACH(a_loader_sees_an_empty_file_with_or_without_git_commit, loaders)
{
    SKIP_UNLESS(unconfined(loaders[_i].probe).exit_code == 0, "%s fails", loaders[_i].probe);
    make_repository(".");
    sh("echo KEY=hush > .env; echo KEY=other > .env.local; echo '.env*' > .gitignore");
    for (const char *const *params = ARGS("{}", "{'profile':'git-commit'}"); *params; params++) {
        const struct run loaded = run_with(WORKSPACE_WRITE, loaders[_i].command, *params);
        assert_prints(loaded, "unset\n");
        assert_json(loaded.result, DENIED_ENV);
        const struct run granted = run_with(WORKSPACE_WRITE, loaders[_i].command,
                                            dump(at(loaded.result, "denials.0.grant")));
        assert_prints(granted, "hush\n");
        assert_json(granted.result, "{'denials':[]}");
    }
}

TEST(commands_that_load_no_mask_report_none)
{
    make_repository(".");
    write_file(".env", SECRET);
    for (const char *const *command =
             ARGS("git status", "grep -r KEY .", "ls -la; touch a", "test -f .env; stat .env");
         *command; command++)
        assert_json(run(WORKSPACE_WRITE, *command).result, "{'denials':[]}");
}

TEST(each_job_in_an_open_sandbox_reports_its_own_reads)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    for (int round = 0; round < 2; round++) {
        sh("echo hush > new; mv new .env");
        assert_json(client_run_in(client, sandbox, "cat .env").result, DENIED_ENV);
        sh("touch .env");
        assert_json(client_run_in(client, sandbox, "touch a").result, "{'denials':[]}");
    }
    assert_refused(run_with(NULL, "true", fmt("{'sandbox':'%s','allow_read':['.env']}", sandbox)),
                   "INVALID_PARAMS", "allow_read");
}

TEST(sbxctl_names_the_flag_even_on_success_and_the_flag_works)
{
    write_file(".env", SECRET);
    const struct run masked = sbxctl("exec", "--", "cat", ".env");
    assert_prints(masked, "");
    assert_contains(masked.err, "--allow-read .env");
    assert_prints(sbxctl("exec", "--allow-read", ".env", "--", "cat", ".env"), SECRET);
    assert_contains(sbxctl("log", "--json").out, "\"allow_read\"");
    assert_denied_with(WORKSPACE_WRITE, "echo >> .env", ALLOW_ENV);
}

TEST(a_credential_store_can_be_shown_by_name)
{
    write_file("../home/.netrc", SECRET);
    write_file("../home/.aws/config", "region");
    write_file("../home/.aws/credentials", SECRET);
    assert_json(
        run(READ_ONLY, "cat ~/.netrc").result,
        "{'denials':[{'kind':'read','rule':'credential','grant':{'allow_read':['%s/.netrc']}}]}",
        fx.home);
    assert_prints(run_with(READ_ONLY, "cat ~/.netrc", "{'allow_read':['~/.netrc']}"), SECRET);
    assert_prints(run_with(READ_ONLY, "cat ~/.aws/*", "{'allow_read':['~/.aws/config']}"),
                  "region");
}

TEST(the_requests_deny_read_and_sbxs_state_are_never_reopened)
{
    write_file("private", SECRET);
    const struct run both = assert_hidden_with(
        READ_ONLY, "cat private", "{'allow_read':['private'],'deny_read':['private']}", SECRET);
    assert_json(both.result, "{'denials':[{'kind':'read','rule':'deny_read','grant':null}],"
                             "'warnings':[{'code':'unreadable'}]}");
    const char *state = "${XDG_STATE_HOME:-$HOME/.local/state}/sbx";
    const char *path =
        unconfined(fmt("echo " SECRET " > %s/own; printf %%s %s/own", state, state)).out;
    assert_hidden_with(READ_ONLY, fmt("cat %s", path), fmt("{'allow_read':['%s']}", path), SECRET);
}

TEST(a_planted_link_does_not_carry_the_grant_elsewhere)
{
    write_file("../home/.netrc", SECRET);
    assert_ok(run(WORKSPACE_WRITE, "ln -s ~/.netrc .env"));
    const struct run linked = assert_hidden_with(WORKSPACE_WRITE, "cat .env", ALLOW_ENV, SECRET);
    assert_has_item(at(linked.result, "warnings"), "{'code':'symlink'}");
}

static const struct {
    const char *widen;
    bool permits;
} policies[] = {{"true", true},
                {"false", false},
                {"{}", false},
                {"{'allow_write':true}", false},
                {"{'allow_read':false}", false},
                {"{'allow_read':true}", true}};

TEST_EACH(a_policy_that_restricts_widening_must_name_allow_read, policies)
{
    daemon_start(.policy = fmt("{'version':1,'widen':%s}", policies[_i].widen));
    write_file(".env", SECRET);
    const struct run asked = run_with(READ_ONLY, "cat .env", ALLOW_ENV);
    if (policies[_i].permits)
        assert_prints(asked, SECRET);
    else
        assert_refused(asked, "POLICY_DENIED", "widen.allow_read");
}

TEST(a_command_that_skips_approval_does_not_get_the_grant)
{
    write_file(".env", SECRET);
    assert_hidden_with(WORKSPACE_WRITE, "grep -r fixture .",
                       "{'allow_read':['.env'],'approval':'unsafe'}", SECRET);
}
