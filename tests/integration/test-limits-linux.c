/* Limits on a command's resources, and the usage that results report. */
#include "tests/integration/harness.h"

#define PYTHON "exec python3 -ISc "
#define ALLOCATE(mib) PYTHON "'a = b\"x\" * (" #mib " << 20); print(\"allocated\")'"

/* Starts up to `count` children, which end with it, and prints how many it got. */
static const char *forker(int count)
{
    return fmt(PYTHON "'import os\n"
                      "r, w = os.pipe(); n = 0\n"
                      "try:\n"
                      "    while n < %d:\n"
                      "        if not os.fork(): os.close(w); os.read(r, 1); os._exit(0)\n"
                      "        n += 1\n"
                      "except BlockingIOError: pass\n"
                      "print(n)'",
               count);
}

static long printed_number(struct run ended)
{
    assert_ok(ended);
    return strtol(ended.out, NULL, 10);
}

static void expect_in_force(struct run ended, const char *name, int64_t value, const char *means)
{
    REQUIRE(ended.result, "%s", describe(ended));
    assert_json(at(ended.result, "limits"), "{'%s':{'value':%lld}}", name, (long long)value);
    assert_contains(means, text_at(ended.result, fmt("limits.%s.via", name)));
}

TEST(a_limit_that_cannot_be_enforced_is_refused)
{
    daemon_start(.args = ARGS("--platform", "other"));
    assert_refused(run_with(FULL_ACCESS, "touch ran", "{'limits':{'memory':'1G'}}"),
                   "EXECUTION_ERROR", "limits.memory");
    assert_refused(run_with(FULL_ACCESS, "touch ran", "{'limits':{'processes':99}}"),
                   "EXECUTION_ERROR", "limits.processes");
    ck_assert(!exists("ran"));
    assert_prints(run_with(FULL_ACCESS, "ulimit -f", "{'limits':{'file_size':'1M'}}"), "1024\n");
}

TEST_EACH(memory_is_limited, all_modes)
{
    const char *mode = all_modes[_i], *limit = "{'limits':{'memory':'48M'}}";
    const struct run over = run_with(mode, ALLOCATE(64), limit);
    expect_in_force(over, "memory", 48 * MIB, "cgroup rlimit");
    assert_lacks(over.out, "allocated");
    assert_prints(run_with(mode, ALLOCATE(8), limit), "allocated\n");
    assert_prints(run(mode, ALLOCATE(64)), "allocated\n");
}

/* The other tests take any means of enforcement, so on their own they may never see a cgroup. */
TEST(a_delegated_cgroup_enforces_limits)
{
    SKIP_UNLESS(strcmp(text_at(daemon_status(), "features.cgroup"), "none") != 0,
                "needs a delegated cgroup");
    const struct run capped =
        run_with(READ_ONLY, forker(400), "{'limits':{'processes':350,'memory':'2G'}}");
    ck_assert_int_lt(printed_number(capped), 350);
    assert_contains(dump(at(capped.result, "limits")), "cgroup");
}

TEST(cpu_time_is_limited_and_counted)
{
    struct client *client = client_open();
    const char *limit = "{'limits':{'cpu_time':'1s'}}";
    const int idle = client_exec(client, READ_ONLY, "sleep 1.1", limit);
    const struct run busy = run_with(READ_ONLY, "ulimit -c 0; while :; do :; done", limit);
    expect_in_force(busy, "cpu_time", 1000, "cgroup rlimit");
    assert_json(busy.result, "{'status':'signaled','signal_name':'SIGXCPU'}");
    ck_assert_int_ge(int_at(busy.result, "usage.cpu_ms"), 500);
    const struct run rested = client_finish(client, idle);
    assert_ok(rested);
    ck_assert_int_lt(int_at(rested.result, "usage.cpu_ms"), 250);
}

TEST_EACH(file_size_is_limited_and_output_is_not, all_modes)
{
    const char *limit = "{'limits':{'file_size':'64K'}}";
    const char *command = "head -c 100000 /dev/zero >$TMPDIR/big; wc -c <$TMPDIR/big";
    const struct run cut = run_with(all_modes[_i], fmt("ulimit -c 0; %s", command), limit);
    expect_in_force(cut, "file_size", 64 * KIB, "rlimit");
    assert_prints(cut, "65536\n");
    assert_prints(run(all_modes[_i], command), "100000\n");
    ck_assert_uint_eq(run_with(all_modes[_i], "head -c 100000 /dev/zero", limit).out_length,
                      100000);
}

TEST_EACH(a_command_cannot_lift_its_limits, sandboxed_modes)
{
    assert_denied_with(sandboxed_modes[_i], "ulimit -f unlimited", "{'limits':{'file_size':'1M'}}");
    assert_denied_with(sandboxed_modes[_i], "ulimit -t unlimited", "{'limits':{'cpu_time':'9s'}}");
}

TEST(processes_are_limited_in_a_sandbox)
{
    const struct run capped =
        run_with(WORKSPACE_WRITE, forker(400), "{'limits':{'processes':350}}");
    expect_in_force(capped, "processes", 350, "cgroup rlimit pid_max");
    ck_assert_int_lt(printed_number(capped), 350);
    ck_assert_int_gt(printed_number(capped), 300);
    ck_assert_int_eq(printed_number(run(WORKSPACE_WRITE, forker(400))), 400);
}

/* Which of the two depends on the user, the kernel and its cgroups. */
TEST_LOOP(a_small_process_limit_is_enforced_or_refused_but_never_ignored, SUPERVISIONS)
{
    const struct run ended =
        run_with(start_supervision(_i, ""), forker(30), "{'limits':{'processes':10}}");
    if (ended.error) {
        assert_refused(ended, "EXECUTION_ERROR", "processes");
        ck_assert_int_eq(daemon_counter("started"), 0);
        const bool never_enforced = _i == COUNT_OF(all_modes); /* --platform other */
        SKIP_UNLESS(never_enforced, "the limit is refused: enforcing it needs a delegated cgroup");
        return;
    }
    expect_in_force(ended, "processes", 10, "cgroup rlimit");
    ck_assert_int_lt(printed_number(ended), 10);
    ck_assert_int_ge(printed_number(ended), 6);
}

TEST(one_sandboxs_processes_do_not_count_against_anothers)
{
    struct client *client = client_open();
    const char *limit = "{'limits':{'processes':350}}";
    client_exec_ready(client, READ_ONLY, "for i in {1..100}; do sleep 600 & done; echo ready; wait",
                      limit);
    ck_assert_int_eq(printed_number(run_with(READ_ONLY, forker(300), limit)), 300);
}

TEST(a_default_cap_stops_runaway_forks)
{
    expect_in_force(run(READ_ONLY, "true"), "processes", 4096, "cgroup rlimit pid_max");
    daemon_reload("{'version':1,'default_processes':50}");
    const struct run capped = run(READ_ONLY, forker(400));
    /* The kernel hands out a namespace's first 300 pids once, whatever pid_max is. */
    const bool by_pid = matches(capped.result, js("{'limits':{'processes':{'via':'pid_max'}}}"));
    ck_assert_int_lt(printed_number(capped), by_pid ? 350 : 50);
    daemon_reload("{'version':1,'default_processes':0}");
    ck_assert_ptr_null(at(run(READ_ONLY, "true").result, "limits.processes"));
}

TEST(a_request_can_tighten_the_policys_limits_but_not_loosen_them)
{
    daemon_start(.policy = "{'version':1,'limits':{'file_size':'2M'}}");
    assert_prints(run(READ_ONLY, "ulimit -f"), "2048\n");
    assert_prints(run_with(READ_ONLY, "ulimit -f", "{'limits':{'file_size':'1M'}}"), "1024\n");
    const struct run loosened = run_with(READ_ONLY, "ulimit -f", "{'limits':{'file_size':'4M'}}");
    assert_prints(loosened, "2048\n");
    expect_in_force(loosened, "file_size", 2 * MIB, "rlimit");
}

TEST(an_open_sandboxs_limits_hold_for_its_commands_which_may_add_their_own)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, READ_ONLY, "{'limits':{'file_size':'2M'}}");
    const struct run own = run_with(NULL, "ulimit -f; " ALLOCATE(64),
                                    fmt("{'sandbox':'%s','limits':{'memory':'48M'}}", sandbox));
    expect_in_force(own, "memory", 48 * MIB, "cgroup rlimit");
    ck_assert_str_eq(own.out, "2048\n");
    assert_prints(client_run_in(client, sandbox, "ulimit -f; " ALLOCATE(64)), "2048\nallocated\n");
}

static int64_t peak_of(struct run ended)
{
    assert_ok(ended);
    return int_at(ended.result, "usage.peak_memory");
}

TEST_LOOP(peak_memory_is_the_commands_own, SUPERVISIONS)
{
    const char *mode = start_supervision(_i, "");
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, mode, NULL), *big = "(" ALLOCATE(64) "); true";
    const int64_t peaks[] = {peak_of(run(mode, big)), peak_of(client_run_in(client, sandbox, big))};
    for (size_t i = 0; i < COUNT_OF(peaks); i++)
        ck_assert(peaks[i] >= (int64_t)(64 * MIB) && peaks[i] < (int64_t)(128 * MIB));
    ck_assert_int_lt(peak_of(run(mode, "true")), 48 * MIB);
    ck_assert_int_lt(peak_of(client_run_in(client, sandbox, "true")), 48 * MIB);
}
