/* Params become typed values, and each bad one is refused by name. */
#include "tests/unit/policy/support.h"

static struct error refusal(json_t *params, enum request_method method)
{
    struct request request;
    struct error err = {0};
    ck_assert_msg(!params_request(params, method, &request, &err), "accepted: %.200s",
                  dump(params));
    ck_assert(!request.cwd && !request.script && !request.argv.items && !request.env.items);
    return err;
}

static struct error exec_refusal(const char *members)
{
    json_t *params = loose_json("{'mode':'read_only','cwd':'/w','command':'true'}");
    json_object_update(params, loose_json(fmt("{%s}", members)));
    return refusal(params, REQUEST_EXEC);
}

static const struct request *accepted(const char *params, enum request_method method)
{
    struct request *request = keep(malloc(sizeof(*request)));
    struct error err = {0};
    ck_assert_msg(params_request(loose_json(params), method, request, &err), "%s", err.text);
    return request;
}

START_TEST(defaults_are_the_contracts)
{
    const struct request *request = request_with("");
    ck_assert(request->has_mode && request->mode == MODE_WORKSPACE_WRITE);
    ck_assert_str_eq(request->script, "true");
    ck_assert_uint_eq(request->timeout_ms, 120000);
    ck_assert_uint_eq(request->max_output, MIB);
    ck_assert(request->stream && request->stdin_mode == STDIN_CLOSED && !request->tty.rows);
    ck_assert(!request->workspace && !request->has_network && !request->explain);
    ck_assert(request->approval == APPROVAL_NEVER && request->platform == PLATFORM_HOST);
}

START_TEST(every_param_is_read)
{
    const struct request *request = request_with(
        "'cwd':'/w//a/./b/','workspace':'/w/','command':['a','','b c'],'timeout':'1.5s',"
        "'env':{'A':'x=y','B':null},'stdin':'on_demand','tty':{'rows':24,'cols':80},"
        "'stream':false,'max_output':'2K','allow_write':['~/a'],'deny_read':['b'],"
        "'limits':{'memory':'2G','processes':9,'cpu_time':'1m','file_size':7},"
        "'network':{'allow':['A.Example.:443'],'deny':['*.b.example'],'publish':[80,'81:82']},"
        "'profile':['p','q'],'approval':'unsafe','explain':true");
    ck_assert_str_eq(request->cwd, "/w/a/b");
    ck_assert_str_eq(request->workspace, "/w");
    ck_assert_str_eq(dump(keep(json_texts(&request->argv))), strict("['a','','b c']"));
    ck_assert_str_eq(dump(keep(json_texts(&request->env))), strict("['A=x=y','B']"));
    ck_assert(!request->script && request->timeout_ms == 1500 && request->max_output == 2048);
    ck_assert(request->stdin_mode == STDIN_ON_DEMAND && !request->stream);
    ck_assert(request->tty.rows == 24 && request->tty.cols == 80);
    ck_assert(request->limits.memory == UINT64_C(2) << 30 && request->limits.processes == 9);
    ck_assert(request->limits.cpu_time_ms == 60000 && request->limits.file_size == 7);
    ck_assert_str_eq(request->allow_write.items[0], "~/a");
    ck_assert_str_eq(request->deny_read.items[0], "b");
    ck_assert_str_eq(
        dump(keep(rules_network_to_json(&request->network))),
        strict("{'allow':['a.example:443'],'deny':['*.b.example'],'publish':['80:80','81:82']}"));
    ck_assert(request->profiles.count == 2 && request->approval == APPROVAL_UNSAFE);
    ck_assert(request->explain && request->has_network);

    request = request_with("'pipes':true,'stdin':'pipe','merge_stderr':true");
    ck_assert(request->pipes && request->stdin_mode == STDIN_PIPE && request->merge_stderr);
}

START_TEST(other_languages_habits_are_accepted)
{
    ck_assert_uint_eq(request_with("'timeout':30000.0")->timeout_ms, 30000);
    ck_assert_uint_eq(request_with("'timeout':0.2")->timeout_ms, 1);
    ck_assert_uint_eq(request_with("'timeout':0")->timeout_ms, 0);
    ck_assert_uint_eq(request_with("'timeout':null,'env':null")->timeout_ms, 120000);
    ck_assert(!request_with("'network':null")->has_network);
    ck_assert_uint_eq(request_with("'profile':'p'")->profiles.count, 1);
}

START_TEST(a_terminal_keeps_stdin_open_unless_told_otherwise)
{
    ck_assert(request_with("'tty':{'rows':1,'cols':1}")->stdin_mode == STDIN_OPEN);
    ck_assert(request_with("'tty':{'rows':1,'cols':1},'stdin':false")->stdin_mode == STDIN_CLOSED);
}

START_TEST(params_can_be_positional)
{
    const struct request *request = accepted("['read_only','/w',['ls'],5]", REQUEST_EXEC);
    ck_assert(request->mode == MODE_READ_ONLY && request->timeout_ms == 5);
    ck_assert_str_eq(request->argv.items[0], "ls");
    ck_assert_uint_eq(accepted("['read_only','/w','ls']", REQUEST_PLAN)->timeout_ms, 120000);
}

START_TEST(each_method_has_its_own_params)
{
    const struct request *inside = accepted("{'sandbox':'s1','command':'ls'}", REQUEST_EXEC);
    ck_assert(!inside->has_mode && !inside->cwd && strcmp(inside->sandbox, "s1") == 0);
    const struct request *open = accepted(
        "{'mode':'read_only','cwd':'/w','detached':true,'idle_timeout':'1h'}", REQUEST_OPEN);
    ck_assert(open->detached && open->idle_ms == 3600000);
    ck_assert_uint_eq(accepted("{'mode':'read_only','cwd':'/w'}", REQUEST_OPEN)->idle_ms, 1800000);
    ck_assert(
        accepted("{'sandbox':'s1','command':'ls','platform':'darwin'}", REQUEST_PLAN)->platform ==
        PLATFORM_DARWIN);
    ck_assert_str_eq(accepted("{'command':'ls'}", REQUEST_CLASSIFY)->script, "ls");
}

static const struct {
    const char *members, *message;
} bad_execs[] = {
    {"'mode':'rw'",
     "`mode` must be 'read_only', 'workspace_write' or 'danger_full_access', not 'rw'"},
    {"'mode':null", "`mode` is required"},
    {"'mode':1", "`mode` must be"},
    {"'mode':'read_only\\u0000x'", "and contains a NUL"},
    {"'mode':'\\u001b[2J'", "not '\\"},
    {"'cwd':null", "`cwd` is required"},
    {"'cwd':'src'", "`cwd` must be an absolute path, not 'src'"},
    {"'cwd':'~/src'", "`cwd` must be an absolute path"},
    {"'cwd':''", "`cwd` must be an absolute path"},
    {"'cwd':'/a\\u0000b'", "`cwd` contains a NUL"},
    {"'workspace':'.'", "`workspace` must be an absolute path"},
    {"'command':null", "`command` is required"},
    {"'command':{}", "`command` must be a string for bash or a list of arguments, not an object"},
    {"'command':[]", "`command` must start with a program"},
    {"'command':['']", "`command` must start with a program"},
    {"'command':['a',2]", "`command[1]` must be a string, not 2"},
    {"'command':['a',null]", "`command[1]` must be a string, not null"},
    {"'command':'a\\u0000'", "`command` contains a NUL"},
    {"'command':['a','\\u0000']", "`command[1]` contains a NUL"},
    {"'timeout':-1", "`timeout` must be milliseconds (not negative)"},
    {"'timeout':'-1s'", "`timeout` must be"},
    {"'timeout':'soon'", "`timeout` must be"},
    {"'timeout':1e300", "`timeout` must be"},
    {"'timeout':true", "`timeout` must be"},
    {"'env':['A=b']", "`env` must be an object"},
    {"'env':{'A':1}", "`env.A` must be a string, or null"},
    {"'env':{'A':'\\u0000'}", "`env.A` contains a NUL"},
    {"'env':{'A=b':'c'}", "`env.A=b` is no name"},
    {"'env':{'':'c'}", "`env.` is no name"},
    {"'stdin':'text'", "`stdin` must be true, false, 'on_demand' or 'pipe'"},
    {"'stdin':'pipe'", "`stdin` can be 'pipe' only with `pipes`"},
    {"'merge_stderr':1", "`merge_stderr` must be true or false"},
    {"'tty':true", "`tty` must be an object"},
    {"'tty':{'rows':1}", "`tty.cols` is required"},
    {"'tty':{'rows':0,'cols':1}", "`tty.rows` must be a whole number from 1 to 65535"},
    {"'tty':{'rows':1,'cols':65536}", "`tty.cols` must be"},
    {"'tty':{'rows':1,'columns':1}", "`tty.columns` is an unknown key; valid here: rows, cols"},
    {"'stream':'no'", "`stream` must be true or false"},
    {"'max_output':'17M'", "`max_output` can be at most"},
    {"'max_output':-1", "`max_output` must be"},
    {"'pipes':true,'stream':false", "`pipes` cannot be used with `stream`"},
    {"'pipes':true,'tty':{'rows':1,'cols':1}", "`pipes` cannot be used with `tty`"},
    {"'pipes':true,'sandbox':'s1'", "`pipes` cannot be used with `sandbox`"},
    {"'sandbox':1", "`sandbox` must be a string"},
    {"'sandbox':'s1','workspace':'/w'", "`workspace` cannot be used with `sandbox`"},
    {"'sandbox':'s1','allow_write':['a']", "`allow_write` cannot be used with `sandbox`"},
    {"'sandbox':'s1','deny_read':['a']", "`deny_read` cannot be used with `sandbox`"},
    {"'sandbox':'s1','network':'none'", "`network` cannot be used with `sandbox`"},
    {"'sandbox':'s1','profile':'p'", "`profile` cannot be used with `sandbox`"},
    {"'sandbox':'s1','explain':true", "`explain` cannot be used with `sandbox`"},
    {"'limits':{'ram':1}", "`limits.ram` is an unknown key"},
    {"'limits':{'memory':0}", "`limits.memory` must be above 0"},
    {"'limits':{'memory':'2X'}", "`limits.memory` must be bytes"},
    {"'limits':{'processes':1.5}", "`limits.processes` must be a whole number"},
    {"'limits':{'cpu_time':'0s'}", "`limits.cpu_time` must be above 0"},
    {"'limits':{'file_size':-1}", "`limits.file_size` must be bytes"},
    {"'allow_write':'a'", "`allow_write` must be a list"},
    {"'allow_write':['a','']", "`allow_write[1]` is empty"},
    {"'deny_read':['~root/a']", "`deny_read[0]` is '~root/a', but only"},
    {"'denyRead':['a']", "`denyRead` is an unknown param; valid here: mode, cwd, command"},
    {"'deny_raed':null", "`deny_raed` is an unknown param"},
    {"'network':true", "`network` must be 'none', 'full' or an object"},
    {"'network':{'hosts':[]}", "`network.hosts` is an unknown key"},
    {"'network':{'allow':['https://a.example']}", "`network.allow[0]` cannot be used"},
    {"'network':{'deny':['a.*']}", "`network.deny[0]` cannot be used"},
    {"'network':{'publish':[0]}", "`network.publish[0]` must be"},
    {"'network':{'publish':['1:65536']}", "`network.publish[0]` must be a port"},
    {"'network':{'publish':['80\\u0000']}", "`network.publish[0]` must be a port"},
    {"'network':{'publish':['1:2','1:3']}", "`network.publish[1]` cannot be used"},
    {"'profile':1", "`profile` must be a name or a list"},
    {"'approval':'always'", "`approval` must be 'never' or 'unsafe'"},
    {"'private_dir':'../a'", "`private_dir` must be a name"},
    {"'private_dir':''", "`private_dir` must be a name"},
    {"'sandbox':'s1','private_dir':'a'", "`private_dir` cannot be used with `sandbox`"},
    {"'explain':1", "`explain` must be true or false"},
    {"'platform':'linux'", "`platform` is an unknown param"},
    {"'detached':true", "`detached` is an unknown param"},
};

START_TEST(a_bad_exec_names_its_field)
{
    const struct error err = exec_refusal(bad_execs[_i].members);
    ck_assert_int_eq(err.code, ERROR_INVALID_PARAMS);
    assert_contains(err.text, strict(bad_execs[_i].message));
}

static const struct {
    enum request_method method;
    const char *params, *message;
} bad_requests[] = {
    {REQUEST_EXEC, NULL, "`mode` is required"},
    {REQUEST_EXEC, "'ls'", "params must be an object"},
    {REQUEST_EXEC, "['read_only','/w']", "`command` is required"},
    {REQUEST_EXEC, "['/w','read_only','ls']", "`mode` must be"},
    {REQUEST_EXEC, "['read_only','/w','ls',1,{}]", "[mode, cwd, command, timeout], and 5"},
    {REQUEST_PLAN, "{'platform':'windows'}", "`platform` must be 'linux' or 'darwin'"},
    {REQUEST_OPEN, "{'mode':'read_only'}", "`cwd` is required"},
    {REQUEST_OPEN, "{'command':'ls'}", "`command` is an unknown param"},
    {REQUEST_OPEN, "{'idle_timeout':0}", "`idle_timeout` must be above 0"},
    {REQUEST_OPEN, "['read_only','/w']", "params must be an object"},
    {REQUEST_CLASSIFY, NULL, "`command` is required"},
    {REQUEST_CLASSIFY, "{'command':'ls','mode':'read_only'}", "`mode` is an unknown param"},
};

START_TEST(a_bad_request_names_its_field)
{
    const char *params = bad_requests[_i].params;
    const struct error err = refusal(params ? loose_json(params) : NULL, bad_requests[_i].method);
    ck_assert_int_eq(err.code, ERROR_INVALID_PARAMS);
    assert_contains(err.text, strict(bad_requests[_i].message));
}

static const char *variables(size_t count, size_t size)
{
    AUTO_BUF struct buf members = {0};
    const char *value = repeat("x", size);
    for (size_t i = 0; i < count; i++)
        buf_printf(&members, "%s'V%zu':'%s'", i ? "," : "", i, value);
    return fmt("'env':{%s}", buf_text(&members));
}

static void assert_limit(const char *within, const char *beyond, const char *name)
{
    request_with(within);
    const struct error err = exec_refusal(beyond);
    ck_assert_int_eq(err.code, ERROR_LIMIT);
    assert_contains(err.text, name);
}

START_TEST(sizes_have_limits)
{
    const char *most = repeat("x", MIB);
    assert_limit(fmt("'command':'%s'", most), fmt("'command':'x%s'", most), "`command`");
    assert_limit(fmt("'command':['%s']", most + 1), fmt("'command':['%s']", most), "`command`");
    assert_limit(variables(2048, 1), variables(2049, 1), "`env`");
    assert_limit(variables(1, 128 * KIB - 4), variables(1, 128 * KIB - 3), "`env.V0`");
    assert_limit(variables(10, 100 * KIB), variables(11, 100 * KIB), "`env`");
    assert_limit(fmt("'deny_read':[%s'a']", repeat("'a',", 255)),
                 fmt("'deny_read':[%s'a']", repeat("'a',", 256)), "`deny_read`");
    assert_contains(exec_refusal(fmt("'cwd':'/%.4095s'", most)).text, "`cwd` is longer than");
}

START_TEST(a_long_value_is_cut_between_characters)
{
    const struct error err = exec_refusal(fmt("'mode':'x%s'", repeat("é", 4000)));
    assert_contains(err.text, "é...\"");
}

/* Reads the params of a method that starts nothing, and describes what was read. */
static const char *read_control(const char *method, const char *loose, struct error *err)
{
    json_t *params = loose ? loose_json(loose) : NULL;
    struct job_target target = {0};
    struct terminal_size size = {0};
    enum approval_answer answer = ANSWER_DENY;
    AUTO_BUF struct buf data = {0};
    const char *text = NULL;
    uint64_t age = 0;
    int number = 0;
    bool close = false;
    if (strcmp(method, "cancel") == 0 && params_cancel(params, &target, err))
        return target.job ? target.job : dump(target.id);
    if (strcmp(method, "signal") == 0 && params_signal(params, &target, &number, err))
        return params_signal_name(number);
    if (strcmp(method, "resize") == 0 && params_resize(params, &target, &size, err))
        return fmt("%ux%u", size.rows, size.cols);
    if (strcmp(method, "approve") == 0 && params_approve(params, &target, &answer, err))
        return answer == ANSWER_ONCE ? "once" : answer == ANSWER_ALWAYS ? "always" : "deny";
    if (strcmp(method, "write") == 0 && params_write(params, &target, &data, &close, err))
        return fmt("%zu %s%s", data.length, buf_text(&data), close ? "EOF" : "");
    if (strcmp(method, "close") == 0 && params_close(params, &text, err))
        return text;
    if (strcmp(method, "prune") == 0 && params_prune(params, &text, &age, err))
        return fmt("%s %d", text ? text : "all", (int)age);
    return strcmp(method, "status") == 0 && params_none(params, err) ? "" : NULL;
}

struct control_case {
    const char *method, *params, *expected;
};

static const struct control_case good_controls[] = {
    {"cancel", "{'id':7}", "7"},
    {"cancel", "{'id':'7'}", "\"7\""},
    {"cancel", "{'id':null,'job':'j1'}", "j1"},
    {"signal", "{'id':1,'signal':'SIGINT'}", "SIGINT"},
    {"signal", "{'id':1,'signal':'term'}", "SIGTERM"},
    {"signal", "{'id':1,'signal':9}", "SIGKILL"},
    {"resize", "{'id':1,'rows':2,'cols':3}", "2x3"},
    {"approve", "{'id':1}", "once"},
    {"approve", "{'id':1,'decision':'always'}", "always"},
    {"approve", "{'id':1,'decision':'deny'}", "deny"},
    {"write", "{'id':1,'data':'a\\u0000b'}", "3 a"},
    {"write", "{'id':1,'data':'/3g=','encoding':'base64','close':true}", "2 \xffxEOF"},
    {"write", "{'id':1,'close':true}", "0 EOF"},
    {"close", "{'sandbox':'s1'}", "s1"},
    {"prune", NULL, "all 0"},
    {"prune", "{'workspace':'/w','older_than':'2s'}", "/w 2000"},
    {"status", NULL, ""},
    {"status", "[]", ""},
    {"status", "{}", ""},
};

START_TEST(a_control_is_read)
{
    const struct control_case *row = &good_controls[_i];
    struct error err = {0};
    const char *read = read_control(row->method, row->params, &err);
    ck_assert_msg(read != NULL, "%s", err.text);
    ck_assert_str_eq(read, row->expected);
}

static const struct control_case bad_controls[] = {
    {"cancel", NULL, "exactly one of `id`"},
    {"cancel", "{'id':1,'job':'j1'}", "exactly one of `id`"},
    {"cancel", "{'id':[]}", "`id` must be"},
    {"cancel", "{'job':1}", "`job` must be a string"},
    {"cancel", "{'id':1,'signal':9}", "`signal` is an unknown param; valid here: id, job"},
    {"cancel", "[1]", "params must be an object"},
    {"signal", "{'id':1}", "`signal` is required"},
    {"signal", "{'id':1,'signal':0}", "`signal` must be"},
    {"signal", "{'id':1,'signal':999}", "`signal` must be"},
    {"signal", "{'id':1,'signal':'SIGNOPE'}", "`signal` must be"},
    {"signal", "{'id':1,'signal':'INT\\u0000'}", "`signal` contains a NUL"},
    {"resize", "{'id':1,'rows':2}", "`cols` is required"},
    {"resize", "{'id':1,'rows':-2,'cols':1}", "`rows` must be"},
    {"approve", "{'id':1,'decision':false}", "`decision` must be"},
    {"approve", "{'id':1,'decison':'deny'}", "`decison` is an unknown param"},
    {"write", "{'id':1}", "`data` is required"},
    {"write", "{'id':1,'data':[1]}", "`data` must be a string"},
    {"write", "{'id':1,'data':'a','encoding':'hex'}", "`encoding` must be"},
    {"write", "{'id':1,'data':'a!','encoding':'base64'}", "`data` is not base64"},
    {"write", "{'id':1,'close':1}", "`close` must be true or false"},
    {"close", "{}", "`sandbox` is required"},
    {"prune", "{'workspace':'w'}", "`workspace` must be an absolute path"},
    {"prune", "{'older_than':'old'}", "`older_than` must be"},
    {"status", "{'verbose':true}", "`verbose` is an unknown param; valid here: none"},
};

START_TEST(a_bad_control_names_its_field)
{
    const struct control_case *row = &bad_controls[_i];
    struct error err = {0};
    ck_assert_ptr_null(read_control(row->method, row->params, &err));
    ck_assert_int_eq(err.code, ERROR_INVALID_PARAMS);
    assert_contains(err.text, row->expected);
}

void unit_register(TCase *tests)
{
    tcase_add_test(tests, defaults_are_the_contracts);
    tcase_add_test(tests, every_param_is_read);
    tcase_add_test(tests, other_languages_habits_are_accepted);
    tcase_add_test(tests, a_terminal_keeps_stdin_open_unless_told_otherwise);
    tcase_add_test(tests, params_can_be_positional);
    tcase_add_test(tests, each_method_has_its_own_params);
    ADD_TABLE(tests, a_bad_exec_names_its_field, bad_execs);
    ADD_TABLE(tests, a_bad_request_names_its_field, bad_requests);
    tcase_add_test(tests, sizes_have_limits);
    tcase_add_test(tests, a_long_value_is_cut_between_characters);
    ADD_TABLE(tests, a_control_is_read, good_controls);
    ADD_TABLE(tests, a_bad_control_names_its_field, bad_controls);
}
