/* Finding, checking and reloading the policy file. */
#include "tests/integration/harness.h"

#define NO_FULL_ACCESS "{'version':1,'modes':['read_only','workspace_write']}"
#define MISSPELT "{\n'version':1,\n'mode':['read_only']\n}"

static void assert_full_access_is_off(void)
{
    assert_refused(run(FULL_ACCESS, "true"), "POLICY_DENIED", "`modes`");
}

static const char *failed_reload(void)
{
    kill(daemon_pid(), SIGHUP);
    WAIT_FOR(json_is_string(at(daemon_status(), "policy.error")));
    return text_at(daemon_status(), "policy.error");
}

TEST(no_file_is_needed_and_none_is_read_from_a_workspace)
{
    const char *const places[] = {"policy.json", "sbx/policy.json", ".config/sbx/policy.json"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        write_file(places[i], tighten(NO_FULL_ACCESS));
    assert_ok(program(fx.sbxctl, "exec", "-m", FULL_ACCESS, "true"));
    assert_json(daemon_status(), "{'policy':{'path':%s,'loaded':false,'error':null}}",
                quoted(fx.policy));
}

TEST(config_names_another_file_which_may_come_from_windows)
{
    write_file("../other.json", tighten("\xef\xbb\xbf{\r\n'version':1,'modes':['read_only']}\r\n"));
    daemon_start(.policy = "{'version':1}", .args = ARGS("--config", "other.json"));
    assert_full_access_is_off();
    kill(daemon_pid(), SIGHUP);
    WAIT_FOR(int_at(daemon_status(), "policy.generation") > 1);
    assert_full_access_is_off();
    assert_json(daemon_status(), "{'policy':{'path':'%s/other.json','loaded':true}}", fx.root);
}

TEST(check_judges_the_file_and_starts_nothing)
{
    write_policy(NO_FULL_ACCESS);
    assert_ok(program(fx.sbxd, "--check"));
    write_policy(MISSPELT);
    const struct run checked = program(fx.sbxd, "--check");
    assert_exit(checked, 1);
    assert_contains(checked.err, fmt("%s:3: `mode` is an unknown key", fx.policy));
    ck_assert(!exists(fx.socket));
}

static const char *const unusable_files[] = {
    "echo '{\"version\":2}' > $P", ": > $P", "mkdir $P", "ln -s gone $P", "mkfifo $P",
};

TEST_EACH(the_daemon_never_falls_back_to_defaults, unusable_files)
{
    sh(fmt("P=%s; mkdir -p ${P%%/*}; %s", fx.policy, unusable_files[_i]));
    const struct run daemon = program(fx.sbxd);
    assert_exit(daemon, 1);
    assert_contains(daemon.err, fx.policy);
    ck_assert_int_eq(client_dial(fx.socket), -1);
}

TEST(a_named_file_must_exist)
{
    const struct run daemon = program(fx.sbxd, "--config", "missing.json");
    assert_exit(daemon, 1);
    assert_contains(daemon.err, "missing.json");
}

TEST(sbxctl_says_why_the_daemon_would_not_start)
{
    write_policy(MISSPELT);
    const struct run started = program(fx.sbxctl, "exec", "touch", "ran");
    assert_exit(started, 125);
    assert_contains(started.err, fmt("%s:3:", fx.policy));
    ck_assert(!exists("ran"));
}

TEST(a_bad_reload_keeps_the_old_policy)
{
    daemon_start(.policy = NO_FULL_ACCESS);
    const int64_t generation = int_at(daemon_status(), "policy.generation");
    write_policy(MISSPELT);
    const char *cause = fmt("%s:3: `mode`", fx.policy);
    assert_contains(failed_reload(), cause);
    WAIT_FOR(file_contains(fx.log, cause));
    assert_contains(sbxctl("status").out, cause);
    ck_assert_int_eq(int_at(daemon_status(), "policy.generation"), generation);
    assert_full_access_is_off();

    daemon_reload("{'version':1}");
    assert_json(daemon_status(), "{'policy':{'error':null}}");
    assert_ok(run(FULL_ACCESS, "true"));
}

TEST(removing_the_file_does_not_loosen_a_running_daemon)
{
    daemon_start(.policy = NO_FULL_ACCESS);
    ck_assert_int_eq(unlink(fx.policy), 0);
    assert_contains(failed_reload(), fx.policy);
    assert_full_access_is_off();
}

TEST(a_reload_spares_running_commands_and_binds_the_next)
{
    write_file("private", "hush\n");
    struct client *client = client_open();
    assert_prints(run(READ_ONLY, "cat private"), "hush\n");
    const int id =
        client_exec_ready(client, READ_ONLY, "echo ready; read; cat private", "{'stdin':true}");
    daemon_reload("{'version':1,'deny_read':['private']}");
    assert_hidden(READ_ONLY, "cat private", "hush");
    client_type(client, id, "\n");
    assert_prints(client_finish(client, id), "ready\nhush\n");
}

TEST(an_open_sandbox_takes_no_commands_under_rules_that_have_changed)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, READ_ONLY, NULL);
    daemon_reload(NO_FULL_ACCESS);
    assert_ok(client_run_in(client, sandbox, "true"));
    daemon_reload("{'version':1,'deny_read':['private']}");
    const struct run refused = client_run_in(client, sandbox, "true");
    assert_refused(refused, "POLICY_DENIED", "policy has changed");
    assert_json(refused.error, "{'data':{'outdated':true}}");
}

TEST(a_reload_that_forbids_a_mode_reaches_open_sandboxes)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, FULL_ACCESS, NULL);
    assert_ok(client_run_in(client, sandbox, "true"));
    daemon_reload(NO_FULL_ACCESS);
    const struct run refused = client_run_in(client, sandbox, "true");
    assert_refused(refused, "POLICY_DENIED", "`modes`");
    assert_json(refused.error, "{'data':{'outdated':true}}");
}
