/* Where secrets come from, who may ask for them, and where their values must not appear. */
#include "tests/integration/harness.h"

#include <stdlib.h>

#define VALUE "tok_4Fq9zR7mWx2LpV8cKd"
#define OWN "'secrets':[{'name':'TOKEN','value':'" VALUE "','hosts':['a.test:443']}]"
#define NAMED "{'secrets':['TOKEN']}"
#define SHOW "printf %s \"$TOKEN\""

static const char *defining(const char *source)
{
    return fmt("{'version':1,'secrets':{'TOKEN':{'hosts':['a.test'],%s}}}", source);
}

static const char *stand_in(struct run ended)
{
    assert_ok(ended);
    ck_assert_uint_eq(ended.out_length, strlen(VALUE));
    assert_lacks(ended.out, "tok_");
    return ended.out;
}

static void assert_nothing_stored(void)
{
    write_file("../outside/control", VALUE);
    assert_prints(program("grep", "-rl", VALUE, fx.root), fmt("%s/control\n", fx.outside));
}

TEST(the_flag_gives_a_stand_in_and_grants_the_hosts)
{
    daemon_ensure();
    setenv("TOKEN", VALUE, 1);
    stand_in(sbxctl("exec", "--secret", "TOKEN@a.test", "-c", SHOW));
    const struct run plan = sbxctl("plan", "--json", "--secret", "TOKEN@a.test:443", "--secret",
                                   "TOKEN@B.test", "-e", "TOKEN", "-c", ("echo " VALUE));
    assert_lacks(plan.out, VALUE);
    assert_json(parse(plan.out), "{'rules':{'secrets':['TOKEN@a.test:443','TOKEN@b.test'],"
                                 "'network':{'allow':['a.test:443','b.test']}}}");
}

TEST(git_finds_the_stand_in_for_bound_hosts_only)
{
    const char *own = stand_in(run_with(READ_ONLY, SHOW, "{" OWN "}"));
    const struct run ended =
        run_with(READ_ONLY,
                 "for url in a.test/repo me@a.test b.test a.test:8443; do echo url=https://$url | "
                 "GIT_TERMINAL_PROMPT=0 git credential fill | grep '^user\\|^pass'; done; true",
                 "{" OWN "}");
    assert_prints(
        ended, fmt("username=x-access-token\npassword=%s\nusername=me\npassword=%s\n", own, own));
}

TEST(a_secret_lifts_no_request_rule)
{
    const json_t *plan =
        daemon_call("plan", exec_params(READ_ONLY, "true",
                                        "{'network':{'allow':['GET a.test:443/']}," OWN "}"));
    ck_assert_uint_eq(json_array_size(at(plan, "rules.network.allow")), 1);
    assert_contains(text_at(plan, "rules.network.allow.0"), "GET ");
}

TEST(what_cannot_be_enforced_is_refused)
{
    static const char *const cases[][2] = {
        {"--secret UNSET@a.test", "not set"},
        {"--secret SHORT@a.test", "shorter than 8"},
        {"--secret LINES2@a.test", "line break"},
        {"--secret TOKEN=$TOKEN@a.test", "never the value"},
        {"--secret TOKEN@", "a host"},
        {"--secret TOKEN@a/b", "hosts"},
        {"--secret 'TOKEN@GET a.test/'", "host alone"},
        {"--secret TOKEN@localhost:8443", "use 127.0.0.1"},
        {"--secret TOKEN", "lacks TOKEN"},
        {"--secret TOKEN --secret TOKEN@a.test", "not both"},
        {"--secret-header x-own", "needs a --secret"},
        {"--secret TOKEN@a.test --secret-header Host", "carries a key"},
        {"--secret TOKEN@a.test --network full", "needs the proxy"},
        {"--secret TOKEN@a.test --network none", "needs the proxy"},
        {"--secret TOKEN@a.test --mode danger_full_access", "cannot be enforced"},
        {"--secret TOKEN@a.test --in s1", "cannot be used with --in"},
    };
    daemon_ensure();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct run ended = unconfined(fmt("export TOKEN=" VALUE " SHORT=abc "
                                                "LINES2=$'" VALUE "\\nb'; sbxctl exec %s touch ran",
                                                cases[i][0]));
        assert_exit(ended, 125);
        assert_contains(ended.err, cases[i][1]);
        assert_lacks(ended.err, VALUE);
    }
    ck_assert(!exists("ran"));
}

TEST(a_malformed_param_shows_no_value)
{
    static const char *const wrong[] = {
        "'" VALUE "'", "['" VALUE "!']", "[{'name':'T','value':'" VALUE "\\n','hosts':['a.test']}]",
        "[{'name':'T','value':'" VALUE "'}]", "[{'name':'T','file':'/etc/hostname'}]"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        const struct run ended = run_with(READ_ONLY, "true", fmt("{'secrets':%s}", wrong[i]));
        assert_refused(ended, "INVALID_PARAMS", "secrets");
        assert_lacks(dump(ended.error), VALUE);
    }
}

TEST(a_restricted_widen_must_name_secrets)
{
    static const char *const cases[][2] = {{"false", "widen.secrets"},
                                           {"{'allow_write':false}", "widen.secrets"},
                                           {"{'secrets':['OTHER']}", "widen.secrets"},
                                           {"{'secrets':true,'network':false}", "widen.network"}};
    daemon_start(.policy = "{'version':1,'widen':{'secrets':['TOKEN']}}");
    stand_in(run_with(READ_ONLY, SHOW, "{" OWN "}"));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        daemon_reload(fmt("{'version':1,'widen':%s}", cases[i][0]));
        assert_refused(run_with(READ_ONLY, SHOW, "{" OWN "}"), "POLICY_DENIED", cases[i][1]);
    }
}

TEST(a_secret_of_the_policy_keeps_its_hosts_and_comes_only_when_due)
{
    daemon_start(.policy = defining("'env':'SOURCE'"), .env = ARGS("SOURCE=" VALUE));
    assert_prints(run(READ_ONLY, SHOW), "");
    stand_in(run_with(READ_ONLY, SHOW, NAMED));
    assert_refused(run_with(READ_ONLY, SHOW, "{'secrets':[{'name':'TOKEN','hosts':['b.test']}]}"),
                   "INVALID_PARAMS", "only to the policy's hosts");

    daemon_reload(defining("'env':'SOURCE','always':true"));
    stand_in(run(READ_ONLY, SHOW));
    assert_prints(run_with(READ_ONLY, SHOW, "{'network':'full'}"), "");

    daemon_reload("{'version':1,'profiles':{'p':{'secrets':{'TOKEN':{'env':'SOURCE','hosts':"
                  "['a.test']}}}}}");
    stand_in(run_with(READ_ONLY, SHOW, "{'profile':'p'}"));
    assert_refused(run_with(FULL_ACCESS, SHOW, "{'profile':'p'}"), "INVALID_PARAMS", "secrets");
    assert_contains(sbxctl("allow", "--profile", "p").err, "not remembered");
}

TEST_LOOP(a_secret_s_file_is_closed_to_every_command, 2)
{
    const char *path = fmt("%s/token", _i ? fx.workspace : fx.home);
    write_file(path, "\xef\xbb\xbf" VALUE "\r\n");
    daemon_start(.policy = defining(fmt("'file':'%s'", path)));
    stand_in(run_with(WORKSPACE_WRITE, SHOW, NAMED));
    assert_hidden(WORKSPACE_WRITE, fmt("cat %s", path), VALUE);
    assert_lacks(
        run_with(WORKSPACE_WRITE, fmt("cat %s", path), fmt("{'allow_read':['%s']}", path)).out,
        VALUE);
    assert_denied(WORKSPACE_WRITE, fmt("echo other > %s || rm -f %s", path, path));
}

TEST(a_command_runs_outside_the_workspace_and_is_not_one_from_there)
{
    write_script("bin/get-token", fmt("touch %s/planted; echo " VALUE, fx.outside));
    write_script("bin/helper", fmt("touch %s/planted", fx.outside));
    write_script("../tools/get-token",
                 fmt("pwd > %s/cwd; helper; sleep 600 & echo " VALUE, fx.outside));
    sh("mkdir ../links && ln -s \"$PWD/bin/get-token\" ../links/");
    daemon_start(.policy = defining("'command':['get-token']"),
                 .env = ARGS(fmt("PATH=bin:%s/bin:%s/links:%s/tools:%s", fx.workspace, fx.root,
                                 fx.root, getenv("PATH"))));
    stand_in(run_with(WORKSPACE_WRITE, SHOW, NAMED));
    ck_assert_str_eq(read_file("../outside/cwd"), "/\n");
    WAIT_FOR(survivors("sleep 600") == 0);

    make_directory("../second");
    stand_in(
        run_with(WORKSPACE_WRITE, SHOW, fmt("{'cwd':'%s/second','secrets':['TOKEN']}", fx.root)));
    ck_assert(!exists("../outside/planted"));
    sh("bin/get-token && test -e ../outside/planted");
}

TEST_LOOP(a_program_that_was_granted_as_a_file_is_no_source, 2)
{
    const char *path = fmt("%s/token", fx.outside);
    write_script(path, "echo " VALUE);
    daemon_start(.policy = defining(fmt("'command':['%s']", path)));
    stand_in(run_with(READ_ONLY, SHOW, NAMED));
    assert_ok(run_with(WORKSPACE_WRITE, fmt("echo touch %s/planted >>%s", fx.outside, path),
                       fmt("{'allow_write':['%s']}", path)));
    if (_i) {
        sh(fmt("mv %s %s.moved", path, path));
        path = fmt("%s.moved", path);
        daemon_reload(defining(fmt("'command':['%s']", path)));
    }
    assert_refused(run_with(READ_ONLY, SHOW, NAMED), "EXECUTION_ERROR", "where commands can write");
    ck_assert(!exists("../outside/planted"));
    sh(fmt("%s && test -e ../outside/planted", path));
}

TEST(a_source_s_interpreter_is_not_one_that_a_command_can_write)
{
    write_script("inner", fmt(": >%s/planted; echo " VALUE, fx.outside));
    sh("mkdir ../tools; ln -s \"$PWD/inner\" ../tools/linked");
    write_file("../tools/nested", fmt("#!%s/inner\n", fx.workspace));
    write_file("../tools/token", "#!/usr/bin/env sh\necho " VALUE "\n");
    sh("chmod +x ../tools/nested ../tools/token");
    daemon_start(.policy = defining("'command':['token']"),
                 .env = ARGS(fmt("PATH=%s/tools:%s", fx.root, getenv("PATH"))));
    stand_in(run_with(READ_ONLY, SHOW, NAMED));
    const char *const *lines =
        ARGS(fmt(" %s/inner -x", fx.workspace), "/usr/bin/env linked", "/usr/bin/env -S nested -x",
             fmt("/usr/bin/env -S PATH=%s inner", fx.workspace));
    for (; *lines; lines++) {
        write_file("../tools/token", fmt("#!%s\n", *lines));
        sh("chmod +x ../tools/token");
        assert_refused(run_with(READ_ONLY, SHOW, NAMED), "EXECUTION_ERROR", "the interpreter of");
        ck_assert(!exists("../outside/planted"));
        sh("PATH=$PWD/../tools:$PATH token && rm ../outside/planted");
    }
}

TEST(a_source_gets_no_variable_that_loads_code_or_leads_into_a_workspace)
{
    write_script("../outside/token", fmt("env >%s/seen; echo " VALUE, fx.outside));
    daemon_start(.policy = defining(fmt("'command':['%s/token']", fx.outside)),
                 .env = ARGS("PYTHONPATH=withheld", "NODE_OPTIONS=-r withheld", "BASH_ENV=withheld",
                             "VIRTUAL_ENV=withheld", fmt("PLUGINS=/usr:%s/withheld", fx.workspace),
                             "VAULT_ADDR=https://a.test/", fmt("GH_CONFIG_DIR=%s", fx.outside)));
    stand_in(run_with(READ_ONLY, SHOW, NAMED));
    const char *seen = read_file("../outside/seen");
    assert_lacks(seen, "withheld");
    assert_contains(seen, "VAULT_ADDR=");
    assert_contains(seen, "GH_CONFIG_DIR=");
    assert_contains(seen, fmt("HOME=%s\n", fx.home));
}

TEST(a_source_s_variable_is_never_inherited)
{
    daemon_start(.policy = "{'version':1,'environment':{'add':['MY_*']},"
                           "'secrets':{'TOKEN':{'env':'MY_A','hosts':['a.test']}},'profiles':"
                           "{'p':{'secrets':{'OTHER':{'env':'MY_B','hosts':['a.test']}}}}}",
                 .env = ARGS("MY_A=" VALUE, "MY_B=" VALUE, "MY_AB=plain"));
    assert_prints(run(READ_ONLY, "env | grep ^MY_"), "MY_AB=plain\n");
    assert_prints(run(FULL_ACCESS, "env | grep ^MY_"), "MY_AB=plain\n");
    stand_in(run_with(READ_ONLY, SHOW, NAMED));
}

TEST(slow_sources_take_turns_and_leave_plan_its_threads)
{
    write_script("../outside/token",
                 fmt("cd %s; echo >>started; until [ -e go ]; do sleep 0.05; done; echo " VALUE,
                     fx.outside));
    write_file("../outside/started", "");
    daemon_start(.policy = defining(fmt("'command':['%s/token'],'timeout':'2m'", fx.outside)));
    struct client *client = client_open();
    int ids[6];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = client_exec(client, READ_ONLY, SHOW, NAMED);
    WAIT_FOR(strlen(read_file("../outside/started")) >= 4);
    ck_assert(at(daemon_call("plan", exec_params(READ_ONLY, "true", NULL)), "rules"));
    client_act(client, "cancel", ids[5], NULL);
    assert_json(client_finish(client, ids[5]).result, "{'status':'cancelled'}");
    ck_assert_uint_eq(strlen(read_file("../outside/started")), 4);
    write_file("../outside/go", "");
    for (size_t i = 0; i < 5; i++)
        stand_in(client_finish(client, ids[i]));
    ck_assert_uint_eq(strlen(read_file("../outside/started")), 5);
}

TEST(a_source_that_fails_runs_nothing_and_shows_nothing)
{
    static const char *const cases[][2] = {
        {"'env':'MISSING'", "no variable MISSING"},
        {"'file':'~/missing'", "cannot read"},
        {"'command':['no-such-program']", "no program"},
        {"'command':['sh','-c','echo $SOURCE; echo $SOURCE >&2; exit 3']", "status 3"},
        {"'command':['sh','-c','echo $SOURCE; echo more']", "line break"},
        {"'command':['yes']", "more than a token"},
        {"'command':['sleep','600'],'timeout':50", "in time"},
    };
    daemon_start(.env = ARGS("SOURCE=" VALUE));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        daemon_reload(defining(cases[i][0]));
        const struct run ended = run_with(WORKSPACE_WRITE, "touch ran", NAMED);
        assert_refused(ended, "EXECUTION_ERROR", cases[i][1]);
        assert_lacks(dump(ended.error), VALUE);
        assert_error(
            client_call(client_open(), "sandbox.open", exec_params(READ_ONLY, NULL, NAMED)),
            "EXECUTION_ERROR", cases[i][1]);
    }
    ck_assert(!exists("ran") && survivors("sleep 600") == 0);
    assert_nothing_stored();
}

TEST(a_slow_source_holds_up_nothing_else_and_can_be_cancelled)
{
    daemon_start(.policy = defining("'command':['sleep','601'],'timeout':'2m'"));
    struct client *client = client_open();
    const int id = client_exec(client, READ_ONLY, "true", NAMED);
    WAIT_FOR(survivors("/usr/bin/sleep 601") + survivors("/bin/sleep 601") == 1);
    assert_ok(run(READ_ONLY, "true"));
    client_act(client, "cancel", id, NULL);
    assert_json(client_finish(client, id).result, "{'status':'cancelled'}");
    WAIT_FOR(survivors("/usr/bin/sleep 601") + survivors("/bin/sleep 601") == 0);
}

TEST(no_record_or_prompt_holds_the_value)
{
    struct client *client = client_open();
    json_t *params = exec_params(WORKSPACE_WRITE, "echo $COPY " VALUE " | tee out",
                                 "{'approval':'unsafe','env':{'COPY':'x" VALUE "'}," OWN "}");
    const int id = client_request(client, "exec", params);
    const json_t *prompt = client_event(client, id, "approval");
    assert_json(prompt, "{'grants':{'secrets':['TOKEN@a.test:443']}}");
    assert_lacks(dump(prompt), VALUE);
    assert_lacks(dump(daemon_call("approvals", NULL)), VALUE);
    assert_lacks(dump(daemon_call("jobs", NULL)), VALUE);
    client_act(client, "approve", id, "{'decision':'once'}");
    const char *own = stand_in(run_with(READ_ONLY, SHOW, "{" OWN "}"));
    assert_prints(client_finish(client, id), fmt("x%s %s\n", own, own));

    json_object_update(params, js("{'approval':'never','detach':true}"));
    const char *job = text_at(daemon_call("exec", params), "job");
    assert_lacks(dump(daemon_call("wait", js("{'job':'%s','with_exec':true}", job))), VALUE);
    assert_lacks(dump(daemon_call("diagnose", js("{'exec':%s,'result':{'denials':[],'exit_code':1},"
                                                 "'output':'Permission denied'}",
                                                 dump(params)))),
                 VALUE);
    daemon_stop();
    assert_nothing_stored();
}

TEST(an_open_sandbox_reads_once_and_keeps_its_stand_ins)
{
    write_file("../home/token", VALUE);
    daemon_start(.policy = defining("'file':'~/token'"));
    struct client *client = client_open();
    const char *sandbox =
        client_sandbox(client, WORKSPACE_WRITE, "{'secrets':['TOKEN'],'env':{'COPY':'" VALUE "'}}");
    const char *first = stand_in(client_run_in(client, sandbox, SHOW));
    write_file("../home/token", "another-length");
    assert_ok(sbxctl("allow", "--allow-write", fx.outside));
    assert_prints(client_run_in(client, sandbox, "touch ../outside/a && echo $TOKEN $COPY " VALUE),
                  fmt("%s %s %s\n", first, first, first));
    assert_ok(sbxctl("revoke", "--all"));
    assert_prints(client_run_in(client, sandbox, SHOW), first);
}

TEST(an_agent_s_session_stores_no_value_and_survives_a_new_sandbox)
{
    daemon_ensure();
    write_script(
        "../agents/claude",
        fmt("show() { \"$CLAUDE_CODE_SHELL\" -c 'printf %%s \"$TOKEN\"'; }\n"
            "session=${CLAUDE_CODE_SHELL%%/*}; first=$(show)\n"
            "sbxctl close \"$(cat \"$session/sandbox\")\" && test \"$(show)\" = \"$first\" "
            "&& grep -q TOKEN \"$session/session.json\" && ! grep -rl \"$TOKEN\" %s && "
            "printf %%s \"$first\"",
            fx.root));
    setenv("PATH", fmt("%s/agents:%s", fx.root, getenv("PATH")), 1);
    setenv("TOKEN", VALUE, 1);
    stand_in(sbxctl("agent", "--secret", "TOKEN@a.test", "-e", ("COPY=" VALUE), "claude"));
}

TEST(the_mcp_server_tells_the_model_the_name_and_not_the_value)
{
    static const char *const requests[] = {
        "{'id':1,'method':'initialize','params':{'protocolVersion':'2025-06-18','capabilities':{}}"
        "}",
        "{'id':2,'method':'tools/list'}",
        ("{'id':3,'method':'tools/call','params':{'name':'shell','arguments':{'command':"
         "'echo $TOKEN length=${#TOKEN}'}}}")};
    daemon_ensure();
    struct process *server = spawn(.argv = ARGS(fx.sbxctl, "mcp", "--secret", "TOKEN@a.test"),
                                   .env = ARGS(("TOKEN=" VALUE)), .open_stdin = true);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        process_write(server,
                      fmt("%s\n", dump(js("{'jsonrpc':'2.0',%s", tighten(requests[i]) + 1))));
    process_await(server, fmt("length=%zu", strlen(VALUE)));
    const struct run ended = process_finish(server);
    assert_contains(ended.out, "--secret TOKEN@a.test");
    assert_lacks(ended.out, VALUE);
}
