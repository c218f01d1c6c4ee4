/* Bad params are refused by name, nothing runs, and the connection stays usable. */
#include "tests/integration/harness.h"

/* Laid over a good request; then what the message must name. */
static const char *const bad_execs[][2] = {
    {"{'mode':null}", "mode"},
    {"{'mode':7}", "mode"},
    {"{'mode':'readonly'}", "read_only"},
    {"{'mode':'readonly'}", "workspace_write"},
    {"{'mode':'readonly'}", "danger_full_access"},
    {"{'cwd':null}", "cwd"},
    {"{'cwd':''}", "cwd"},
    {"{'cwd':'ws'}", "cwd"},
    {"{'cwd':['/']}", "cwd"},
    {"{'cwd':'/usr\\u0000/x'}", "cwd"},
    {"{'workspace':'ws'}", "workspace"},
    {"{'command':null}", "command"},
    {"{'command':5}", "command"},
    {"{'command':[]}", "command"},
    {"{'command':['touch',1]}", "command"},
    {"{'command':'touch ran\\u0000; false'}", "command"},
    {"{'command':['touch','ran\\u0000x']}", "command"},
    {"{'timeout':-1}", "timeout"},
    {"{'timeout':'soon'}", "timeout"},
    {"{'timeout':true}", "timeout"},
    {"{'env':['A=b']}", "env"},
    {"{'env':{'A':1}}", "env"},
    {"{'env':{'A=B':'c'}}", "env"},
    {"{'env':{'A':'b\\u0000c'}}", "env"},
    {"{'stdin':'text'}", "stdin"},
    {"{'tty':true}", "tty"},
    {"{'tty':{'rows':0,'cols':80}}", "rows"},
    {"{'stream':'no'}", "stream"},
    {"{'stream':false,'max_output':'17M'}", "max_output"},
    {"{'stream':false,'pipes':true}", "pipes"},
    {"{'limits':{'memroy':'1G'}}", "memroy"},
    {"{'limits':{'processes':0}}", "processes"},
    {"{'allow_write':'node_modules'}", "allow_write"},
    {"{'deny_raed':['a']}", "deny_raed"},
    {"{'network':'off'}", "network"},
    {"{'profile':'nonesuch'}", "profile"},
    {"{'approval':'sometimes'}", "approval"},
    {"{'platform':'linux'}", "platform"},
    {"{'mode':'danger_full_access','deny_read':['a']}", "deny_read"},
    {"{'mode':'read_only','allow_write':['a']}", "allow_write"},
};

static void expect_nothing_ran(struct client *client)
{
    ck_assert(!exists("ran"));
    ck_assert_int_eq(daemon_counter("started"), 0);
    assert_ok(client_finish(client, client_exec(client, WORKSPACE_WRITE, "touch ran", NULL)));
    ck_assert(exists("ran"));
}

TEST(a_bad_exec_names_its_field)
{
    struct client *client = client_open();
    for (size_t i = 0; i < COUNT_OF(bad_execs); i++) {
        const int id = client_exec(client, WORKSPACE_WRITE, "touch ran", bad_execs[i][0]);
        struct run refused = client_finish(client, id);
        refused.command = bad_execs[i][0];
        assert_refused(refused, "INVALID_PARAMS", bad_execs[i][1]);
    }
    expect_nothing_ran(client);
}

TEST_EACH(a_place_that_is_no_directory_is_named, all_modes)
{
    sh("touch file; ln -s nowhere dangling; ln -s loop loop");
    struct client *client = client_open();
    const char *command = fmt("touch %s/ran", fx.workspace);
    for (const char *const *name = ARGS("missing", "file", "file/a", "dangling", "loop"); *name;
         name++) {
        for (const char *const *field = ARGS("cwd", "workspace"); *field; field++) {
            const char *extra = fmt("{'%s':%s}", *field, quoted(fmt("%s/%s", fx.workspace, *name)));
            const struct run refused =
                client_finish(client, client_exec(client, all_modes[_i], command, extra));
            assert_refused(refused, "INVALID_PARAMS", *field);
            assert_contains(text_at(refused.error, "message"), *name);
        }
    }
    expect_nothing_ran(client);
}

static const char *const bad_calls[][3] = {
    {"exec", "[]", "mode"},
    {"exec", "['read_only']", "cwd"},
    {"exec", "['read_only','/']", "command"},
    {"exec", "['read_only','/','true',-1]", "timeout"},
    {"exec", "['read_only','/','true',1,2]", "positional"},
    {"plan", "{'mode':'read_only','cwd':'/','command':'true','platform':'dos'}", "platform"},
    {"cancel", "{}", "job"},
    {"cancel", "{'id':1,'job':'j1'}", "job"},
    {"cancel", "{'job':1}", "job"},
    {"signal", "{'id':1}", "signal"},
    {"signal", "{'id':1,'signal':'SIGNOPE'}", "signal"},
    {"signal", "{'id':1,'signal':-9}", "signal"},
    {"write", "{'id':1}", "data"},
    {"write", "{'id':1,'data':'*','encoding':'base64'}", "base64"},
    {"write", "{'id':1,'data':'a','encoding':'hex'}", "encoding"},
    {"resize", "{'id':1,'rows':10}", "cols"},
    {"resize", "{'id':1,'rows':70000,'cols':1}", "rows"},
    {"sandbox.open", "{'mode':'read_only'}", "cwd"},
    {"sandbox.open", "{'mode':'read_only','cwd':'/','command':'true'}", "command"},
    {"sandbox.open", "{'mode':'read_only','cwd':'/','idle_timeout':0}", "idle_timeout"},
    {"sandbox.close", "{}", "sandbox"},
    {"shutdown", "{'force':true}", "force"},
};

TEST(a_bad_call_of_another_method_names_its_field)
{
    struct client *client = client_open();
    for (size_t i = 0; i < COUNT_OF(bad_calls); i++)
        assert_error(client_call(client, bad_calls[i][0], parse(tighten(bad_calls[i][1]))),
                     "INVALID_PARAMS", bad_calls[i][2]);
    expect_nothing_ran(client);
}

static const char *const actions[][2] = {
    {"cancel", "{}"},          {"$/cancelRequest", "{}"},         {"signal", "{'signal':'INT'}"},
    {"write", "{'data':'a'}"}, {"resize", "{'rows':1,'cols':1}"},
};

TEST(a_job_that_has_ended_or_never_was_is_not_found)
{
    struct client *client = client_open();
    const int id = client_exec(client, READ_ONLY, "true", NULL);
    const char *job = text_at(client_finish(client, id).result, "job");
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        assert_error(client_act(client, actions[i][0], id, actions[i][1]), "NOT_FOUND", "");
        assert_error(client_act(client, actions[i][0], 999, actions[i][1]), "NOT_FOUND", "");
        json_t *by_name = parse(tighten(actions[i][1]));
        json_object_set_new(by_name, "job", json_string(job));
        assert_error(client_call(client, actions[i][0], by_name), "NOT_FOUND", job);
    }
}

TEST(a_name_that_is_quoted_back_cannot_drive_a_terminal)
{
    static const char *const calls[][2] = {
        {"cancel", "{'job':'a\\u001b[2J'}"},
        {"sandbox.close", "{'sandbox':'a\\u001b[2J'}"},
        {"exec", "{'sandbox':'a\\u001b[2J','command':'true'}"},
        {"exec", "['read_only','/a\\u001b[2J','true']"},
        {"exec", "['a\\u001b[2J','/','true']"},
        {"status", "{'a\\u001b[2J':1}"},
    };
    struct client *client = client_open();
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        const json_t *answer = client_call(client, calls[i][0], parse(tighten(calls[i][1])));
        assert_lacks(text_at(answer, "error.message"), "\x1b");
    }
}
