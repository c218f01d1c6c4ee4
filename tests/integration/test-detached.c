/* Jobs that outlive their connection, and the output and results that are kept of them. */
#include "tests/integration/harness.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#define UNTIL_GO "until [ -e go ]; do sleep 0.02; done"

static json_t *exec_with(const char *command, const char *more)
{
    json_t *params = js("{'mode':'workspace_write','cwd':%s,'command':%s}", quoted(fx.workspace),
                        quoted(command));
    json_object_update(params, js("{%s}", tighten(more)));
    return params;
}

/* Each call has a connection of its own. */
static json_t *ask(const char *method, const json_t *params)
{
    daemon_ensure();
    struct client *client = client_open();
    json_t *response = client_call(client, method, params);
    client_close(client);
    return response;
}

static json_t *about(const char *method, const char *job, const char *more)
{
    json_t *params = js("{%s}", tighten(more));
    json_object_set_new(params, "job", json_string(job));
    return ask(method, params);
}

static const char *detach(const char *command, const char *more)
{
    json_t *params = exec_with(command, more);
    json_object_set_new(params, "detach", json_true());
    const json_t *response = ask("exec", params);
    ck_assert_msg(json_object_size(at(response, "result")) == 1, "%s", dump(response));
    return text_at(response, "result.job");
}

static const char *finished(const char *command)
{
    const char *job = detach(command, "");
    assert_json(about("wait", job, ""), "{'result':{'status':'exited'}}");
    return job;
}

/* Reads stdout to its end, checks each piece against `expected`, and returns how much was lost. */
static size_t check_output(const char *job, const char *expected, size_t length)
{
    size_t lost = 0;
    for (size_t offset = 0;;) {
        const json_t *piece =
            at(about("output", job, fmt("'offset':%zu,'wait':'30s'", offset)), "result");
        AUTO_BUF struct buf data = {0};
        run_decode(&data, at(piece, "data"), at(piece, "encoding"));
        lost += (size_t)int_at(piece, "lost");
        offset += (size_t)int_at(piece, "lost");
        ck_assert_int_eq(int_at(piece, "offset"), (int64_t)offset);
        ck_assert_uint_le(offset + data.length, length);
        ck_assert(memcmp(buf_text(&data), expected + offset, data.length) == 0);
        offset += data.length;
        ck_assert_int_eq(int_at(piece, "next"), (int64_t)offset);
        if (json_is_true(at(piece, "ended"))) {
            ck_assert_uint_eq(offset, length);
            return lost;
        }
    }
}

static const char *write_noise(size_t length)
{
    const char *bytes = noise(length);
    write_bytes("noise", bytes, length);
    return bytes;
}

static size_t bytes_stored(void)
{
    return strtoul(sh(fmt("cat '%s'/jobs/*/[0-9]* 2>/dev/null | wc -c", fx.state)), NULL, 10);
}

TEST(a_job_is_read_and_awaited_from_other_connections)
{
    const char *job = detach("echo one; " UNTIL_GO "; echo two >&2; exit 3", "");
    assert_json(about("output", job, "'wait':'30s'"),
                "{'result':{'data':'one\\n','offset':0,'next':4,'lost':0,'ended':false}}");
    assert_json(about("output", job, "'offset':4,'wait':10"),
                "{'result':{'data':'','next':4,'ended':false}}");
    assert_json(about("wait", job, "'timeout':10"), "{'result':{'status':'running'}}");
    assert_json(ask("jobs", NULL), "{'result':{'jobs':[{'job':'%s','detached':true}]}}", job);
    write_file("go", "");
    assert_json(about("wait", job, ""), "{'result':{'job':'%s','exit_code':3}}", job);
    assert_json(about("output", job, "'stream':'stderr','offset':1"),
                "{'result':{'data':'wo\\n','next':4,'ended':true}}");
    assert_json(about("output", job, "'stream':'both'"),
                "{'result':{'data':'one\\ntwo\\n','stderr_ranges':[[4,4]],'ended':true}}");
}
END_TEST

TEST(output_is_exact)
{
    const char *bytes = write_noise(3 * MIB);
    ck_assert_uint_eq(check_output(detach("tee /dev/stderr < noise", ""), bytes, 3 * MIB), 0);
    const char *job = finished("printf 'a\\303\\251'");
    assert_json(about("output", job, "'limit':2"), "{'result':{'data':'a','ended':false}}");
    assert_json(about("output", job, "'offset':2"), "{'result':{'data':'qQ==','ended':true}}");
}
END_TEST

TEST(an_attached_job_keeps_what_its_result_cut)
{
    const char *bytes = write_noise(100 * KIB);
    const json_t *response =
        ask("exec", exec_with("cat noise", "'keep_output':true,'stream':false,'max_output':16"));
    const char *job = text_at(response, "result.job");
    ck_assert_uint_eq(check_output(job, bytes, 100 * KIB), 0);
    ck_assert(json_equal(at(about("wait", job, ""), "result"), at(response, "result")));
}
END_TEST

TEST(refusals_are_errors)
{
    assert_error(ask("exec", exec_with("true", "'detach':true,'pipes':true")), "INVALID_PARAMS",
                 "`detach`");
    assert_error(ask("exec", exec_with("true", "'detach':true,'cwd':'/no/such/place'")),
                 "INVALID_PARAMS", "/no/such/place");
    const char *plain = text_at(ask("exec", exec_with("true", "")), "result.job");
    assert_error(about("wait", plain, ""), "NOT_FOUND", "`detach`");
    assert_error(about("output", fmt("../jobs/%s", finished("true")), ""), "NOT_FOUND", "kept");
    assert_error(about("output", "j1", "'stream':'stdin'"), "INVALID_PARAMS", "`stream`");
    assert_error(ask("wait", NULL), "INVALID_PARAMS", "`job`");
}
END_TEST

TEST(a_terminal_is_driven_by_name)
{
    const char *job = detach("read -r word; echo \"got $word $(stty size)\"; exec sleep 600",
                             "'tty':{'rows':24,'cols':80}");
    about("resize", job, "'rows':30,'cols':90");
    about("write", job, "'data':'this\\n'");
    WAIT_FOR(strstr(text_at(about("output", job, ""), "result.data"), "got this 30 90"));
    about("signal", job, "'signal':'KILL'");
    assert_json(about("wait", job, ""), "{'result':{'signal':9}}");
}
END_TEST

TEST(the_name_comes_while_it_waits_for_approval_or_a_slot)
{
    daemon_start_tuned("'max_jobs':1");
    const char *first = detach("sleep 600", "");
    const char *queued = detach("echo queued", "");
    const char *approved = detach("touch made", "'approval':'unsafe'");
    const char *denied = detach("touch other", "'approval':'unsafe'");
    about("approve", denied, "'decision':'deny'");
    assert_error(about("wait", denied, ""), "POLICY_DENIED", "");
    about("cancel", first, "");
    assert_json(about("wait", first, ""), "{'result':{'status':'cancelled'}}");
    ck_assert_uint_eq(check_output(queued, "queued\n", 7), 0);
    /* A job that is still ending could be given the next one's change. */
    about("wait", queued, "");
    about("approve", approved, "");
    assert_json(about("wait", approved, ""), "{'result':{'files':{'added':['made']}}}");
    sh("sbxctl undo");
    ck_assert(!exists("made") && !exists("other"));
}
END_TEST

TEST(a_job_keeps_its_newest_output_and_counts_the_rest)
{
    daemon_start_tuned("'kept_job_size':'64K'");
    const char *bytes = write_noise(MIB);
    const size_t lost = check_output(finished("cat noise"), bytes, MIB);
    ck_assert(lost >= MIB - 64 * KIB && lost <= MIB - 48 * KIB);
    ck_assert_uint_le(bytes_stored(), 64 * KIB);
}
END_TEST

TEST(the_oldest_output_makes_room_for_other_jobs)
{
    daemon_start_tuned("'kept_total_size':'256K'");
    const char *bytes = write_noise(200 * KIB);
    const char *first = finished("cat noise");
    const char *second = finished("sleep 0.05; cat noise");
    WAIT_FOR(bytes_stored() <= 256 * KIB);
    ck_assert_uint_eq(check_output(first, bytes, 200 * KIB), 200 * KIB);
    ck_assert_uint_eq(check_output(second, bytes, 200 * KIB), 0);
}
END_TEST

static void limit_file_size(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){16 * KIB, 16 * KIB});
}

TEST(writes_that_fail_are_counted)
{
    const char *bytes = write_noise(MIB);
    daemon_start(.hook = limit_file_size);
    const char *job = detach("cat noise", "'mode':'read_only'");
    const size_t lost = check_output(job, bytes, MIB);
    ck_assert(lost > 0 && lost < MIB);
    assert_json(about("wait", job, ""), "{'result':{'exit_code':0}}");
}
END_TEST

TEST(without_a_store_the_command_runs_and_its_result_is_known)
{
    write_file(fmt("%s/jobs", fx.state), "in the way");
    const char *bytes = write_noise(3 * MIB);
    ck_assert_uint_eq(check_output(finished("cat noise"), bytes, 3 * MIB), 3 * MIB);
}
END_TEST

TEST(a_disk_that_hangs_does_not_hold_the_command)
{
    const char *bytes = write_noise(4 * MIB);
    const char *job = detach("head -c 1 noise; " UNTIL_GO "; tail -c +2 noise", "");
    assert_json(about("output", job, "'wait':'30s'"), "{'result':{'next':1}}");
    /* Opening a FIFO blocks the daemon's writer until the FIFO has a reader. */
    const char *file = fmt("%s/jobs/%s/0-0", fx.state, job);
    sh(fmt("mkfifo ../fifo && ln -f ../fifo '%s'", file));
    write_file("go", "");
    assert_json(about("wait", job, ""), "{'result':{'exit_code':0}}");
    sh(fmt("rm '%s' && cat ../fifo > /dev/null", file));
    ck_assert_uint_ge(check_output(job, bytes, 4 * MIB), MIB);
}
END_TEST

TEST(jobs_outlast_the_daemon)
{
    const char *done = finished("echo done");
    const char *stopped = detach("sleep 600", "");
    daemon_stop();
    daemon_start();
    const char *died = detach("echo last; sleep 600", "");
    ck_assert_str_ne(died, done);
    assert_json(about("output", died, "'wait':'30s'"), "{'result':{'data':'last\\n'}}");
    daemon_end(SIGKILL);
    daemon_start();
    ck_assert_uint_eq(check_output(done, "done\n", 5), 0);
    ck_assert_uint_eq(check_output(died, "last\n", 5), 0);
    assert_json(about("wait", done, ""), "{'result':{'exit_code':0}}");
    assert_json(about("wait", stopped, ""),
                "{'result':{'status':'cancelled','daemon_stopped':true}}");
    assert_error(about("wait", died, ""), "EXECUTION_ERROR", "died with its daemon");
    assert_has_item(at(ask("jobs.finished", NULL), "result.finished"),
                    "{'job':'%s','state':'died'}", died);
    write_file(fmt("%s/jobs/%s/job.json", fx.state, done), "{\"v\":2}");
    assert_error(about("output", done, ""), "EXECUTION_ERROR", "later version");
}
END_TEST

TEST(finished_jobs_expire_and_running_ones_do_not)
{
    daemon_start_tuned("'kept_for':250");
    const char *running = detach("echo up; sleep 600", "");
    const char *job = detach("true", "");
    WAIT_FOR(at(about("wait", job, ""), "error"));
    WAIT_FOR(!exists(fmt("%s/jobs/%s", fx.state, job)));
    assert_json(about("output", running, "'wait':'30s'"), "{'result':{'data':'up\\n'}}");
}
END_TEST

TEST(kept_files_are_private)
{
    const char *job = detach("echo private-$((6 * 7))", "'env':{'VALUE':'not-for-the-disk'}");
    about("wait", job, "");
    const char *search = fmt("grep -ra private-42 '%s/jobs'", fx.state);
    assert_ok(unconfined(search));
    assert_json(ask("exec", exec_with(search, "")), "{'result':{'exit_code':2}}");
    ck_assert_str_eq(sh(fmt("find '%s/jobs' ! -perm 700 ! -perm 600", fx.state)), "");
    assert_exit(unconfined(fmt("grep -r not-for-the-disk '%s/jobs'", fx.state)), 1);
}
END_TEST

TEST(waiters_are_limited_and_leave_with_their_connection)
{
    const json_t *params = js("{'job':'%s'}", detach(UNTIL_GO, ""));
    for (int round = 0; round < 17; round++) {
        struct client *client = client_open();
        for (int i = 0; i < 256; i++)
            client_request(client, "wait", params);
        assert_error(client_call(client, "wait", params), "LIMIT_EXCEEDED", "256");
        client_close(client);
    }
    WAIT_FOR(at(about("wait", text_at(params, "job"), "'timeout':0"), "result"));
    write_file("go", "");
    assert_json(ask("wait", params), "{'result':{'exit_code':0}}");
}
END_TEST

/* The name that `sbxctl exec --detach` printed. */
static const char *sbxctl_detach(const char *words)
{
    daemon_ensure();
    return sh(fmt("job=$(sbxctl exec --detach %s) && printf %%s \"$job\"", words));
}

TEST(sbxctl_follows_a_job_and_exits_with_its_status)
{
    const char *job = sbxctl_detach("-c 'echo one >&2; " UNTIL_GO "; echo two; exit 3'");
    struct process *follower = spawn(.argv = ARGS(fx.sbxctl, "output", "-f", job));
    process_await(follower, "one");
    ck_assert_str_eq(sbxctl("output", job).err, "one\n");
    assert_contains(sh("sbxctl ps"), fmt("%s  running, detached", job));
    assert_exit(sbxctl("wait", "--timeout", "10ms", job), 124);
    write_file("go", "");
    assert_exit(sbxctl("wait", job), 3);
    assert_prints(process_finish(follower), "two\n");
    ck_assert_str_eq(sh(fmt("sbxctl output %s 2>&1", job)), "one\ntwo\n");
    assert_prints(sbxctl("output", "--stream", "stderr", "--offset", "1", job), "ne\n");
    assert_json(parse(sbxctl("output", "--json", job).out), "{'next':8,'ended':true}");
    assert_json(parse(sbxctl("wait", "--json", job).out), "{'exit_code':3}");
    assert_contains(sh("sbxctl ps"), fmt("%s  exited 3", job));
    assert_exit(sbxctl("output", "j999"), 125);
}
END_TEST

TEST(sbxctl_prints_all_of_a_dead_job_and_reports_loss)
{
    daemon_start_tuned("'kept_job_size':'3M'");
    const char *bytes = write_noise(4 * MIB);
    const char *job = sbxctl_detach("-c 'cat noise; echo >&2; sleep 600'");
    WAIT_FOR(int_at(about("output", job, "'stream':'both','limit':0"), "result.size") ==
             4 * MIB + 1);
    daemon_end(SIGKILL);
    daemon_start();
    const struct run read = sbxctl("output", job);
    ck_assert_uint_gt(read.out_length, 2 * MIB);
    const size_t lost = 4 * MIB - read.out_length;
    assert_bytes(read, bytes + lost, read.out_length);
    assert_contains(read.err, fmt("%zu bytes of output were lost", lost));
    assert_contains(read.err, "died with its daemon");
    assert_exit(sbxctl("wait", job), 125);
}
END_TEST

TEST(sbxctl_wait_gives_the_hints_of_exec)
{
    daemon_ensure();
    const struct run attached = sbxctl("exec", "touch", "../outside/file");
    const char *hints = strstr(attached.err, "sbxctl: ");
    assert_contains(attached.err, "--allow-write");
    const struct run waited = sbxctl("wait", sbxctl_detach("touch ../outside/file"));
    assert_exit(waited, 1);
    ck_assert_str_eq(waited.err, hints);
    assert_ok(unconfined("touch ../outside/file"));
    assert_contains(sbxctl("exec", "-d", "--approval", "unsafe", "rm", "x").err, "sbxctl approve");
}
END_TEST

TEST(a_job_runs_in_an_open_sandbox_until_that_closes)
{
    daemon_ensure();
    const char *sandbox = sh("printf %s $(sbxctl open)");
    const char *job =
        sbxctl_detach(fmt("--in %s -c 'echo hi > /tmp/note; echo up; sleep 600'", sandbox));
    assert_json(about("output", job, "'wait':'30s'"), "{'result':{'data':'up\\n'}}");
    assert_prints(sbxctl("exec", "--in", sandbox, "cat", "/tmp/note"), "hi\n");
    assert_ok(sbxctl("close", sandbox));
    assert_json(about("wait", job, ""), "{'result':{'status':'cancelled'}}");
}
END_TEST
