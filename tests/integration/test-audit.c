/* The audit log, against docs/audit.md. */
#include "tests/integration/harness.h"

#include <regex.h>
#include <sys/resource.h>
#include <sys/stat.h>

static const char *log_path(void)
{
    return fmt("%s/audit.jsonl", fx.state);
}

/* Every line must be a record. */
static json_t *records_in(const char *text)
{
    json_t *records = js("[]");
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        json_array_append(records, parse(fmt("%.*s", (int)(end - text), text)));
    return records;
}

/* The log, once it has at least `count` records. */
static json_t *records(size_t count)
{
    WAIT_FOR(exists(log_path()) && json_array_size(records_in(read_file(log_path()))) >= count);
    return records_in(read_file(log_path()));
}

static bool is_timestamp(const char *text)
{
    regex_t form;
    ck_assert_int_eq(
        regcomp(&form, "^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}\\.[0-9]{3}Z$", REG_EXTENDED), 0);
    const bool found = regexec(&form, text, 0, NULL, 0) == 0;
    regfree(&form);
    return found;
}

TEST_EACH(a_command_leaves_a_start_and_an_end, all_modes)
{
    const struct run ended = run(all_modes[_i], "exit 3");
    const char *both =
        tighten(fmt("'v':1,'daemon':%d,'job':'%s','mode':'%s','workspace':%s", daemon_pid(),
                    text_at(ended.result, "job"), all_modes[_i], quoted(fx.workspace)));
    const json_t *log = records(2);
    assert_json(log,
                "[{'event':'start',%s,'peer':{'pid':%d,'uid':%u},'cwd':%s,'command':'exit 3',"
                "'sandbox':null,'verdict':'safe','approval':'not_required'},"
                "{'event':'end',%s,'status':'exited','exit_code':3,'signal':null,'denials':[],"
                "'changes':[]}]",
                both, getpid(), getuid(), quoted(fx.workspace), both);
    ck_assert(is_timestamp(text_at(log, "0.time")) && is_timestamp(text_at(log, "1.time")));
    struct stat status;
    ck_assert(stat(log_path(), &status) == 0 && (status.st_mode & 077) == 0);
}

TEST(the_start_is_recorded_before_the_command_runs)
{
    assert_json(records_in(run(FULL_ACCESS, fmt("cat %s", log_path())).out), "[{'event':'start'}]");
}

TEST(grants_and_sandboxes_are_recorded)
{
    struct client *client = client_open();
    const char *grants = tighten("{'allow_write':['node_modules'],'profile':['git-commit']}");
    assert_ok(run_with(WORKSPACE_WRITE, "true", grants));
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, grants);
    assert_ok(client_run_in(client, sandbox, "true"));
    assert_json(records(4), "[{'grants':%s},{},{'grants':%s,'sandbox':'%s'},{}]", grants, grants,
                sandbox);
}

TEST(it_holds_no_environment_values_and_no_output)
{
    write_file("a", "hush-output");
    daemon_start(.env = ARGS("TZ=hush-inherited"));
    const char *env = "'env':{'TOKEN':'hush-requested','PATH':'hush-path:/usr/bin:/bin'}";
    assert_prints(run_with(READ_ONLY, "cat a", fmt("{%s,'stream':false}", env)), "hush-output");
    assert_refused(run_with(READ_ONLY, "cat a", fmt("{%s,'approval':'unsafe'}", env)),
                   "POLICY_DENIED", "");
    assert_lacks(dump(records(3)), "hush");
}

TEST(a_command_cannot_forge_a_record)
{
    const char *command = "true #\"}\n#{\"v\":1,\"event\":\"end\"}\033\n";
    assert_ok(run(READ_ONLY, command));
    assert_json(records(2), "[{'command':%s},{}]", quoted(command));
}

static void decide(const char *command, const char *decision)
{
    struct client *client = client_open();
    const int id = client_exec(client, WORKSPACE_WRITE, command, "{'approval':'unsafe'}");
    client_event(client, id, "approval");
    client_act(client, "approve", id, fmt("{'decision':'%s'}", decision));
    client_finish(client, id);
}

TEST(approvals_and_refusals_are_recorded)
{
    decide("touch a", "once");
    decide("touch b", "deny");
    daemon_reload("{'version':1,'modes':['workspace_write'],'daemon':{'approval_timeout':1}}");
    assert_refused(run_with(WORKSPACE_WRITE, "touch c", "{'approval':'unsafe'}"), "POLICY_DENIED",
                   "approv");
    assert_refused(run(FULL_ACCESS, "touch d"), "POLICY_DENIED", "`modes`");
    assert_json(records(5),
                "[{'event':'start','command':'touch a','verdict':'unsafe','approval':'once'},{},"
                "{'event':'refused','command':'touch b','approval':'denied'},"
                "{'event':'refused','command':'touch c','approval':'expired'},"
                "{'event':'refused','command':'touch d','error':{'code':'POLICY_DENIED'}}]");
}

TEST(denials_are_recorded)
{
    int port = 0;
    listen_loopback(&port);
    const char *fetch = fmt("curl -sf -m 30 --noproxy '' http://127.0.0.1:%d/", port);
    const struct run ended = run_with(READ_ONLY, fetch, "{'network':{'allow':['a.test']}}");
    assert_json(ended.result, "{'denials':[{'target':'127.0.0.1:%d'}]}", port);
    ck_assert(json_equal(at(records(2), "1.denials"), at(ended.result, "denials")));
}

TEST(a_job_is_recorded_to_its_end_without_its_client_or_at_shutdown)
{
    struct client *client = client_open();
    client_exec_ready(client, READ_ONLY, "echo ready; sleep 600", NULL);
    client_close(client);
    records(2);
    client_exec_ready(client_open(), READ_ONLY, "echo ready; sleep 600", NULL);
    daemon_stop();
    assert_json(records(4), "[{},{'status':'cancelled'},{},{'status':'cancelled'}]");
}

TEST(rotation_keeps_the_newest_records_whole_and_in_order)
{
    daemon_start_tuned("'audit_file_size':'2K','audit_files':2");
    for (int i = 0; i < 16; i++)
        assert_ok(run(FULL_ACCESS, fmt(": %d", i)));
    daemon_stop();
    const char *path = log_path();
    ck_assert(!exists(fmt("%s.3", path)));
    ck_assert_uint_lt(strlen(read_file(fmt("%s.1", path))), 3 * KIB);
    const json_t *log = records_in(sh(fmt("cat %s.2 %s.1 %s", path, path, path)));
    int next = 15;
    for (size_t i = json_array_size(log); i >= 2; i -= 2)
        assert_json(json_array_get(log, i - 2), "{'command':': %d'}", next--);
    ck_assert(next >= 0 && next < 12);
}

TEST(a_torn_last_line_harms_nothing)
{
    const char *torn = "{\"v\":1,\"time\":\"20";
    write_file(log_path(), torn);
    assert_ok(run(READ_ONLY, "echo after"));
    daemon_stop();
    const char *text = read_file(log_path());
    ck_assert(text_starts_with(text, fmt("%s\n", torn)));
    assert_json(records_in(text + strlen(torn) + 1), "[{'command':'echo after'},{}]");
    assert_contains(program(fx.sbxctl, "log").out, "echo after");
}

TEST(a_log_that_was_removed_is_begun_again)
{
    assert_ok(run(READ_ONLY, "true"));
    records(2);
    ck_assert_int_eq(unlink(log_path()), 0);
    assert_ok(run(READ_ONLY, "echo after"));
    assert_json(records(2), "[{'command':'echo after'},{}]");
}

static void assert_runs_unrecorded(void)
{
    const struct run ended = run(WORKSPACE_WRITE, "touch ran");
    assert_ok(ended);
    assert_has_item(at(ended.result, "warnings"), "{'code':'audit'}");
    ck_assert_str_ne(text_at(daemon_status(), "audit.error"), "");
    ck_assert_int_eq(int_at(daemon_status(), "audit.dropped"), 2);
}

static void assert_recovered(void)
{
    assert_json(run(READ_ONLY, "echo after").result, "{'warnings':[]}");
    assert_json(daemon_status(), "{'audit':{'error':null,'dropped':2}}");
    assert_json(records_in(sh(fmt("tail -n 2 %s", log_path()))), "[{'command':'echo after'},{}]");
}

TEST(a_log_that_cannot_be_opened_is_reported)
{
    make_directory(log_path());
    assert_runs_unrecorded();
    ck_assert_int_eq(rmdir(log_path()), 0);
    assert_recovered();
}

#ifdef __linux__
/* A file size limit cuts a write short and then fails it, as a full disk does. */
TEST(a_full_disk_is_reported)
{
    write_file(log_path(), repeat("{}\n", 100000));
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
    const struct rlimit full = {300010, usual.rlim_max};
    ck_assert_int_eq(prlimit(daemon_pid(), RLIMIT_FSIZE, &full, NULL), 0);
    assert_runs_unrecorded();
    ck_assert_int_eq(prlimit(daemon_pid(), RLIMIT_FSIZE, &usual, NULL), 0);
    assert_recovered();
}
#endif

TEST_EACH(a_sandbox_cannot_read_it, sandboxed_modes)
{
    assert_hidden(sandboxed_modes[_i], fmt("cat %s", log_path()), "\"event\"");
}

TEST(not_even_from_inside_the_workspace)
{
    daemon_start(.env = ARGS(fmt("XDG_STATE_HOME=%s/state", fx.workspace)));
    assert_hidden(WORKSPACE_WRITE, "cat state/sbx/audit.jsonl", "\"event\"");
    assert_denied(WORKSPACE_WRITE, "echo >> state/sbx/audit.jsonl");
    assert_denied(WORKSPACE_WRITE, "mv state moved");
}
