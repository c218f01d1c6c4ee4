/* The methods that look without running: plan, jobs and status. */
#include "tests/integration/harness.h"

static json_t *plan(const char *mode, const char *extra)
{
    return daemon_call("plan", exec_params(mode, "touch ran", extra));
}

static bool has_word(const json_t *list, const char *word)
{
    return find_match(list, js("%s", quoted(word))) != NULL;
}

static const char *in_workspace(const char *name)
{
    return quoted(fmt("%s/%s", fx.workspace, name));
}

TEST(the_linux_plan_is_a_bubblewrap_command)
{
    sh("git init -q; echo A=b >.env");
    const json_t *shown = plan(WORKSPACE_WRITE, "{'platform':'linux','env':{'A':'b'}}");
    assert_json(shown,
                "{'platform':'linux','verdict':'unsafe','rules':{'mode':'workspace_write'}}");
    assert_contains(text_at(shown, "executable"), "bwrap");
    for (const char *const *word =
             ARGS("--new-session", "--unshare-net", "--unshare-pid", "--cap-drop", "--as-pid-1");
         *word; word++)
        ck_assert_msg(has_word(at(shown, "argv"), *word), "no %s in %s", *word, dump(shown));
    ck_assert(has_word(at(shown, "command"), "touch ran"));
    ck_assert(!has_word(at(shown, "argv"), "touch ran"));
    assert_json(shown, "{'env':{'A':'b'}}");

    const json_t *paths = at(shown, "paths");
    assert_has_item(paths, "{'path':%s,'access':'writable'}", quoted(fx.workspace));
    assert_has_item(paths, "{'path':%s,'access':'read_only','exists':true}", in_workspace(".git"));
    assert_has_item(paths, "{'path':%s,'access':'hidden','exists':true}", in_workspace(".env"));
    assert_has_item(paths, "{'path':%s,'exists':false}", in_workspace(".claude"));
}

/* The word after `flag`. */
static const char *value_of(const json_t *argv, const char *flag)
{
    for (size_t i = 0; i + 1 < json_array_size(argv); i++)
        if (strcmp(json_string_value(json_array_get(argv, i)), flag) == 0)
            return json_string_value(json_array_get(argv, i + 1));
    ck_abort_msg("no %s in %s", flag, dump(argv));
    return NULL;
}

TEST(the_darwin_plan_is_a_profile_with_paths_only_as_parameters)
{
    const char *hostile = fmt("%s/a\") (allow default) (\"", fx.workspace);
    make_directory(hostile);
    const json_t *shown =
        plan(WORKSPACE_WRITE, fmt("{'platform':'darwin','cwd':%s}", quoted(hostile)));
    assert_json(shown, "{'platform':'darwin','executable':'/usr/bin/sandbox-exec'}");
    const char *profile = value_of(at(shown, "argv"), "-p");
    assert_contains(profile, "(deny default");
    assert_contains(profile, "(param \"WRITABLE_ROOT_0\")");
    assert_lacks(profile, fx.root);
    assert_lacks(profile, "(allow default)");
    assert_contains(dump(at(shown, "argv")), quoted(fmt("=%s", hostile)) + 1);
    assert_contains(dump(at(shown, "argv")), quoted(fmt("=%s/.git", hostile)) + 1);
}

static const char *const platforms[] = {"linux", "darwin"};

TEST_EACH(read_only_plans_no_writable_workspace, platforms)
{
    const char *extra = fmt("{'platform':'%s'}", platforms[_i]);
    const json_t *writable = js("{'path':%s,'access':'writable'}", quoted(fx.workspace));
    ck_assert(find_match(at(plan(WORKSPACE_WRITE, extra), "paths"), writable));
    ck_assert(!find_match(at(plan(READ_ONLY, extra), "paths"), writable));
}

TEST_EACH(full_access_plans_no_sandbox_program, platforms)
{
    const json_t *shown = plan(FULL_ACCESS, fmt("{'platform':'%s'}", platforms[_i]));
    assert_lacks(text_at(shown, "executable"), "bwrap");
    assert_lacks(text_at(shown, "executable"), "sandbox-exec");
    ck_assert(has_word(at(shown, "command"), "touch ran"));
}

TEST(either_plan_is_shown_on_a_host_that_can_run_neither)
{
    daemon_start(.args = ARGS("--platform", "other"), .bwrap = "/nonexistent/bwrap");
    for (size_t i = 0; i < COUNT_OF(platforms); i++)
        assert_json(plan(WORKSPACE_WRITE, fmt("{'platform':'%s'}", platforms[i])),
                    "{'platform':'%s'}", platforms[i]);
}

TEST(planning_runs_nothing_and_leaves_nothing)
{
    const char *before = sh("ls -lAR --full-time .. 2>/dev/null | grep ' ws$'; ls -A");
    for (size_t i = 0; i < COUNT_OF(all_modes); i++)
        ck_assert_str_eq(text_at(plan(all_modes[i], NULL), "platform"),
                         text_at(daemon_status(), "platform"));
    ck_assert_str_eq(sh("ls -lAR --full-time .. 2>/dev/null | grep ' ws$'; ls -A"), before);
    assert_json(daemon_status(), "{'counters':{'started':0,'waiting':0}}");
}

TEST(a_plan_is_refused_as_its_exec_would_be)
{
    struct client *client = client_open();
    const char *home = in_directory(fx.home);
    assert_error(client_call(client, "plan", exec_params(WORKSPACE_WRITE, "true", home)),
                 "POLICY_DENIED", "home");
    assert_error(client_call(client, "plan", exec_params(READ_ONLY, "true", "{'cwd':'/no/such'}")),
                 "INVALID_PARAMS", "cwd");
}

TEST(jobs_lists_every_connections_commands_until_they_end)
{
    make_directory("sub");
    struct client *first = client_open(), *second = client_open();
    const int a = client_exec(first, READ_ONLY, "sleep 600", NULL);
    const int b =
        client_exec(second, WORKSPACE_WRITE, "sleep 601",
                    fmt("{'cwd':%s,'workspace':%s}", in_workspace("sub"), quoted(fx.workspace)));
    const char *job_a = text_at(client_event(first, a, "started"), "job");
    const char *job_b = text_at(client_event(second, b, "started"), "job");
    ck_assert_str_ne(job_a, job_b);

    const json_t *jobs = at(daemon_call("jobs", NULL), "jobs");
    ck_assert_uint_eq(json_array_size(jobs), 2);
    assert_has_item(jobs, "{'job':'%s','state':'running','mode':'read_only','command':'sleep 600'}",
                    job_a);
    assert_has_item(jobs, "{'job':'%s','workspace':%s,'cwd':%s}", job_b, quoted(fx.workspace),
                    in_workspace("sub"));
    WAIT_FOR(int_at(daemon_call("jobs", NULL), "jobs.0.elapsed_ms") > int_at(jobs, "0.elapsed_ms"));

    client_act(first, "cancel", a, NULL);
    client_finish(first, a);
    assert_json(daemon_call("jobs", NULL), "{'jobs':[{'job':'%s'}],'sandboxes':[]}", job_b);
}

TEST(jobs_cuts_a_long_command_between_characters)
{
    struct client *client = client_open();
    client_exec_ready(client, READ_ONLY, fmt("echo ready; sleep 600 # %s", repeat("日", 2000)),
                      NULL);
    const char *shown = text_at(daemon_call("jobs", NULL), "jobs.0.command");
    assert_contains(shown, "sleep 600 # 日");
    assert_lacks(shown, "\xEF\xBF\xBD");
    ck_assert_uint_le(strlen(shown), KIB);
}

TEST(status_describes_the_daemon)
{
    const json_t *status = daemon_status();
    assert_json(status, "{'version':'%s','pid':%d,'socket':%s}", SBX_VERSION, daemon_pid(),
                quoted(fx.socket));
    assert_json(at(status, "backend"), "{'available':true,'error':null}");
    assert_json(at(status, "policy"), "{'path':%s,'loaded':false,'error':null}", quoted(fx.policy));
    assert_json(at(status, "audit"), "{'path':%s,'error':null,'dropped':0}",
                quoted(fmt("%s/audit.jsonl", fx.state)));
#ifdef __linux__
    assert_json(status,
                "{'platform':'linux','backend':{'name':'bubblewrap','path':%s},"
                "'features':{'seccomp':true}}",
                quoted(fx.bwrap));
#else
    assert_json(status, "{'platform':'darwin','backend':{'name':'seatbelt'}}");
#endif
    WAIT_FOR(int_at(daemon_status(), "uptime_ms") > int_at(status, "uptime_ms"));
}

TEST(status_counts_what_happens)
{
    struct client *client = client_open();
    assert_json(client_result(client, "status", NULL),
                "{'counters':{'connections':1,'running':0,'queued':0,'approvals':0,'sandboxes':0,"
                "'started':0,'finished':0,'refused':0}}");
    client_exec_ready(client, READ_ONLY, "echo ready; sleep 600", NULL);
    client_finish(client, client_exec(client, FULL_ACCESS, "false", NULL));
    client_finish(client, client_exec(client, WORKSPACE_WRITE, "true", "{'cwd':'/'}"));
    client_sandbox(client, READ_ONLY, NULL);
    assert_json(daemon_status(), "{'counters':{'connections':2,'running':1,'sandboxes':1,"
                                 "'started':2,'finished':1,'refused':1}}");
}
