/* The argv that runs a command, and how each limit is enforced. */
#include "src/base/json.h"
#include "src/plan/command.h"
#include "src/plan/limits.h"
#include "tests/unit/unit.h"

#include <string.h>

#define ARGUMENT_MAX (128 * KIB - 1)

static struct strv argv_of(const char *script)
{
    struct strv argv = {0};
    struct error err;
    ck_assert(command_plan(&(struct request){.script = (char *)script}, &argv, &err));
    return argv;
}

START_TEST(an_argv_runs_as_it_is)
{
    struct request request = {0};
    AUTO_STRV struct strv argv = {0};
    struct error err;
    STRV_ADD(&request.argv, "-x", "", "$a 'b'");
    ck_assert(command_plan(&request, &argv, &err) && strv_equal(&argv, &request.argv));
    strv_free(&request.argv);
}

static const char *const scripts[][5] = {
    {"bash", "-c", "echo \"$a\" 'b'\n"},
    {"bash", "-c", ""},
    {"bash", "-c", "--", "-x"},
    {"bash", "-c", "--", "+x"},
};

START_TEST(a_script_is_neither_quoted_nor_taken_for_an_option)
{
    AUTO_STRV struct strv wanted = {0};
    strv_add_array(&wanted, scripts[_i]);
    AUTO_STRV struct strv argv = argv_of(wanted.items[wanted.count - 1]);
    ck_assert(strv_equal(&argv, &wanted));
}

START_TEST(a_script_is_split_only_past_the_kernels_limit)
{
    AUTO_BUF struct buf script = {0};
    while (script.length < ARGUMENT_MAX)
        buf_putc(&script, 'x');
    AUTO_STRV struct strv whole = argv_of(script.data);
    ck_assert_uint_eq(whole.count, 3);
    buf_putc(&script, 'y');
    AUTO_STRV struct strv split = argv_of(script.data);
    ck_assert_uint_eq(split.count, 6);
    ck_assert_str_eq(split.items[2], "eval \"set --; ${1}${2}\"");
    ck_assert_str_eq(split.items[3], "bash");
    ck_assert_str_eq(split.items[5], "y");
}

START_TEST(the_pieces_are_whole_characters_and_lose_nothing)
{
    AUTO_BUF struct buf script = {0};
    AUTO_BUF struct buf joined = {0};
    buf_append(&script, "abc", (size_t)_i);
    while (script.length + 4 <= REQUEST_COMMAND_MAX)
        buf_puts(&script, "🙂");
    AUTO_STRV struct strv argv = argv_of(script.data);
    for (size_t i = 4; i < argv.count; i++) {
        AUTO_JSON json_t *valid = json_string(argv.items[i]);
        ck_assert(valid && strlen(argv.items[i]) <= ARGUMENT_MAX);
        buf_puts(&joined, argv.items[i]);
    }
    ck_assert(strcmp(buf_text(&joined), script.data) == 0);
}

#define SANDBOX .is_linux = true, .namespaces = true, .counts_per_sandbox = true
#define CGROUP .cgroup_memory = true, .cgroup_processes = true
#define NONE (-1)

/* NONE: a requested limit is refused, and the default cap is not applied. */
static const struct {
    struct limit_host host;
    bool tightens_processes;
    int memory, processes, by_default;
} hosts[] = {
    {{SANDBOX}, true, LIMIT_RLIMIT, LIMIT_RLIMIT, LIMIT_RLIMIT},
    {{SANDBOX, CGROUP}, true, LIMIT_CGROUP, LIMIT_CGROUP, LIMIT_RLIMIT},
    {{SANDBOX, .superuser = true}, false, LIMIT_RLIMIT, NONE, NONE},
    {{SANDBOX, .superuser = true, .pid_max = true}, false, LIMIT_RLIMIT, NONE, LIMIT_PID_MAX},
    {{SANDBOX, .superuser = true, .cgroup_processes = true},
     false,
     LIMIT_RLIMIT,
     LIMIT_CGROUP,
     LIMIT_CGROUP},
    {{.is_linux = true, .namespaces = true}, false, LIMIT_RLIMIT, NONE, LIMIT_HEADROOM},
    /* danger_full_access, which has no namespaces */
    {{.is_linux = true, .counts_per_sandbox = true}, false, LIMIT_RLIMIT, NONE, LIMIT_HEADROOM},
    {{.is_linux = true, CGROUP}, false, LIMIT_CGROUP, LIMIT_CGROUP, LIMIT_HEADROOM},
    {{.is_linux = true, .superuser = true, .pid_max = true}, false, LIMIT_RLIMIT, NONE, NONE},
    {{.is_linux = false}, false, NONE, NONE, NONE},
};

static void expect_refusal(bool planned, const struct error *err, const char *field)
{
    ck_assert(!planned && err->code == ERROR_EXECUTION);
    ck_assert_msg(strstr(err->text, field) && strstr(err->text, "leave it out"), "%s", err->text);
}

START_TEST(a_requested_limit_is_enforced_or_refused)
{
    struct limit_plan plan;
    struct error err;
    bool planned = limits_plan(&hosts[_i].host, (struct limits){.memory = MIB}, 0, &plan, &err);
    if (hosts[_i].memory == NONE)
        expect_refusal(planned, &err, "limits.memory");
    else
        ck_assert(planned && (int)plan.memory == hosts[_i].memory && plan.values.memory == MIB);

    planned = limits_plan(&hosts[_i].host, (struct limits){.processes = 9}, 99, &plan, &err);
    if (hosts[_i].processes == NONE)
        expect_refusal(planned, &err, "limits.processes");
    else
        ck_assert(planned && (int)plan.processes == hosts[_i].processes &&
                  plan.values.processes == 9);
}

START_TEST(the_default_cap_applies_where_it_can_and_refuses_nothing)
{
    struct limit_plan plan;
    struct error err;
    ck_assert(limits_plan(&hosts[_i].host, (struct limits){.cpu_time_ms = 1, .file_size = 2}, 99,
                          &plan, &err));
    ck_assert_int_eq(plan.values.processes == 99 ? (int)plan.processes : NONE,
                     hosts[_i].by_default);
    ck_assert(plan.values.cpu_time_ms == 1 && plan.values.file_size == 2);
    ck_assert_uint_eq(limits_for_cgroup(&plan).processes,
                      hosts[_i].by_default == LIMIT_CGROUP ? 99 : 0);
}

START_TEST(one_command_can_tighten_but_not_loosen)
{
    const struct limit_host *host = &hosts[_i].host;
    struct limit_plan plan = {{.memory = 50, .processes = 50}, LIMIT_CGROUP, LIMIT_CGROUP};
    struct error err;
    ck_assert(limits_tighten(host, (struct limits){60, 60, 5, 6}, &plan, &err));
    ck_assert(limits_for_cgroup(&plan).memory == 50 && limits_for_cgroup(&plan).processes == 50);
    ck_assert(plan.values.cpu_time_ms == 5 && plan.values.file_size == 6);

    bool planned = limits_tighten(host, (struct limits){.processes = 9}, &plan, &err);
    if (hosts[_i].tightens_processes)
        ck_assert(planned && plan.processes == LIMIT_RLIMIT && plan.values.processes == 9);
    else
        expect_refusal(planned, &err, "limits.processes");
    planned = limits_tighten(host, (struct limits){.memory = 9}, &plan, &err);
    if (host->is_linux)
        ck_assert(planned && plan.memory == LIMIT_RLIMIT && plan.values.memory == 9);
    else
        expect_refusal(planned, &err, "limits.memory");
}

START_TEST(a_result_names_each_limit_in_force)
{
    AUTO_JSON json_t *some =
        limits_to_json(&(struct limit_plan){{1, 2, 0, 4}, LIMIT_CGROUP, LIMIT_PID_MAX});
    AUTO_JSON json_t *wanted = json_pack(
        "{s:{s:i,s:s}, s:{s:i,s:s}, s:{s:i,s:s}}", "memory", "value", 1, "via", "cgroup",
        "processes", "value", 2, "via", "pid_max", "file_size", "value", 4, "via", "rlimit");
    ck_assert(json_equal(some, wanted));
}

void unit_register(TCase *tests)
{
    tcase_add_test(tests, an_argv_runs_as_it_is);
    tcase_add_loop_test(tests, a_script_is_neither_quoted_nor_taken_for_an_option, 0,
                        COUNT_OF(scripts));
    tcase_add_test(tests, a_script_is_split_only_past_the_kernels_limit);
    tcase_add_loop_test(tests, the_pieces_are_whole_characters_and_lose_nothing, 0, 4);
    tcase_add_loop_test(tests, a_requested_limit_is_enforced_or_refused, 0, COUNT_OF(hosts));
    tcase_add_loop_test(tests, the_default_cap_applies_where_it_can_and_refuses_nothing, 0,
                        COUNT_OF(hosts));
    tcase_add_loop_test(tests, one_command_can_tighten_but_not_loosen, 0, COUNT_OF(hosts));
    tcase_add_test(tests, a_result_names_each_limit_in_force);
}
