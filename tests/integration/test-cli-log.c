/* sbxctl log, on records that the tests write and on the daemon's own. */
#include "tests/integration/harness.h"

#include <stdio.h>

static const char *log_path(int age)
{
    return age == 0 ? fmt("%s/audit.jsonl", fx.state) : fmt("%s/audit.jsonl.%d", fx.state, age);
}

static const char *record(int day, const char *fields)
{
    return fmt("%s\n", dump(js("{'v':1,'time':'2020-01-%02dT10:00:00.000Z','daemon':7,%s}", day,
                               tighten(fields))));
}

static const char *numbered(int job)
{
    return record(1, fmt("'event':'start','job':'j%d','command':'true'", job));
}

static void append(const char *path, const char *text)
{
    FILE *file = fopen(path, "a");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void rotate(void)
{
    for (int age = 4; age >= 0; age--)
        rename(log_path(age), log_path(age + 1));
}

/* The job and event of each record that passes, on one line. */
static const char *listed(const char *flags)
{
    return sh(
        fmt("set -o pipefail; sbxctl log %s | awk '/^2/ { printf \"%%s:%%s \", $2, $3 }'", flags));
}

static void write_sample(void)
{
    const char *const records[] = {
        record(1, "'event':'start','job':'j1','mode':'read_only','workspace':'/p/a',"
                  "'command':['grep','a b'],'approval':'not_required'"),
        record(2, "'event':'start','job':'j2','mode':'workspace_write','workspace':'/p/ab',"
                  "'command':'make \\u001b[2J','grants':{'profile':['npm']},'approval':'once'"),
        record(3, "'event':'end','job':'j1','mode':'read_only','workspace':'/p/a',"
                  "'status':'exited','exit_code':0,'duration_ms':1500,'denials':[]"),
        record(4, "'event':'end','job':'j2','mode':'workspace_write','workspace':'/p/ab',"
                  "'status':'exited','exit_code':2,'duration_ms':9,"
                  "'denials':[{'kind':'network','target':'a.test:443','rule':'not allowed'}]"),
        record(5, "'event':'refused','job':'j3','mode':'read_only','workspace':'/p/a/sub',"
                  "'command':'rm x','error':{'code':'POLICY_DENIED','message':'unsafe'}"),
        record(6, "'event':'future','job':'j4','novel':[1]"),
    };
    write_file(log_path(0), "");
    for (size_t i = 0; i < COUNT_OF(records); i++)
        append(log_path(0), records[i]);
}

TEST(records_read_as_text)
{
    assert_prints(program(fx.sbxctl, "log"), "");
    write_sample();
    assert_prints(program(fx.sbxctl, "log", "-n", "5", "--workspace", "/p"),
                  "2020-01-01T10:00:00.000Z j1    start   read_only in /p/a: grep 'a b'\n"
                  "2020-01-02T10:00:00.000Z j2    start   workspace_write in /p/ab --profile npm, "
                  "approval once: make \\x1b[2J\n"
                  "2020-01-03T10:00:00.000Z j1    end     exited 0 after 1.5s: grep 'a b'\n"
                  "2020-01-04T10:00:00.000Z j2    end     exited 2 after 9ms: make \\x1b[2J\n"
                  "    denied: network a.test:443 (not allowed)\n"
                  "2020-01-05T10:00:00.000Z j3    refused read_only in /p/a/sub: rm x\n"
                  "    error: unsafe\n");
    assert_prints(program(fx.sbxctl, "log", "--json"), read_file(log_path(0)));
    ck_assert(!exists(fx.socket));
}
END_TEST

TEST(filters_select_and_combine)
{
    static const struct {
        const char *flags, *wanted;
    } filters[] = {
        {"--job j1", "j1:start j1:end "},
        {"--event end", "j1:end j2:end "},
        {"--mode workspace_write", "j2:start j2:end "},
        {"--workspace /p/a/", "j1:start j1:end j3:refused "},
        {"--grep 'grep a'", "j1:start j1:end "},
        {"--denied", "j2:end j3:refused "},
        {"--failed -m read_only", "j3:refused "},
        {"--since 2020-01-05", "j3:refused j4:future "},
        {"--since '2020-01-05 10:01Z'", "j4:future "},
        {"--since 1h", ""},
        {"--since 30000d --job j3", "j3:refused "},
        {"-n 4", "j1:end j2:end j3:refused j4:future "},
        {"-n 1 --event start", "j2:start "},
        {"-n 0", ""},
    };
    write_sample();
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        ck_assert_str_eq(listed(filters[i].flags), filters[i].wanted);
}
END_TEST

TEST(rotated_files_come_first_and_torn_lines_harm_nothing)
{
    write_file(log_path(2), fmt("%s{\"v\":1,\"ti", numbered(1)));
    write_file(log_path(1),
               fmt("%s{\"v\":1,\"time\":\"20\n[]\n\xff\n%s", numbered(2), numbered(3)));
    ck_assert_str_eq(listed(""), "j1:start j2:start j3:start ");
    write_file(log_path(0), fmt("%s{\"v\":1,", numbered(4)));
    ck_assert_str_eq(listed(""), "j1:start j2:start j3:start j4:start ");
    ck_assert_str_eq(listed("-n 2"), "j3:start j4:start ");
}
END_TEST

TEST(following_misses_and_repeats_nothing)
{
    write_file(log_path(0), numbered(1));
    struct process *follower = spawn(.argv = ARGS(fx.sbxctl, "log", "-f", "--json"));
    process_await(follower, numbered(1));

    append(log_path(0), fmt("%s%.20s", numbered(2), numbered(3)));
    process_await(follower, numbered(2));
    append(log_path(0), numbered(3) + 20);
    process_await(follower, numbered(3));

    kill(process_pid(follower), SIGSTOP);
    for (int job = 4; job <= 6; job++) {
        append(log_path(0), numbered(job));
        rotate();
    }
    append(log_path(0), fmt("%s%s", numbered(7), numbered(8)));
    kill(process_pid(follower), SIGCONT);
    process_await(follower, numbered(8));

    write_file(log_path(0), numbered(9));
    const char *wanted = "";
    for (int job = 1; job <= 9; job++)
        wanted = fmt("%s%s", wanted, numbered(job));
    ck_assert_str_eq(process_await(follower, numbered(9)), wanted);
}
END_TEST

TEST(following_ends_with_its_reader)
{
    write_file(log_path(0), numbered(1));
    assert_prints(unconfined("sbxctl log -f --json | head -n 1"), numbered(1));
}
END_TEST

TEST(the_daemons_own_log_is_found_wherever_it_is)
{
    daemon_start(.env = ARGS(fmt("XDG_STATE_HOME=%s/elsewhere", fx.root)));
    struct process *follower = spawn(.argv = ARGS(fx.sbxctl, "log", "-f", "--workspace", "."));
    assert_exit(sbxctl("exec", "-c", "exit 3"), 3);
    const char *shown = process_await(follower, "end     exited 3 after ");
    assert_contains(shown, fmt("start   workspace_write in %s: exit 3\n", fx.workspace));
}
END_TEST
