/* What it costs to move output, and to do real work. */
#include "tests/bench/race.h"

#include "src/os/fd.h"

#include <unistd.h>

/* The size of the files that `run` makes. */
#define FILE_SIZE (64 * MIB)

static size_t copies(void)
{
    return fixture_scale(16, 2);
}

static void check_total(const struct contender *self, size_t total)
{
    if (total != copies() * FILE_SIZE)
        fixture_fail("%s delivered %zu bytes of %zu", self->name, total, copies() * FILE_SIZE);
}

/* Every contender has a real reader: sending to /dev/null would let some skip the work. */
static double sample_pipe(const struct contender *self)
{
    static char chunk[256 * KIB];
    int ends[2];
    if (!fd_pipe(ends))
        fixture_fail("cannot make a pipe");
    const double start = clock_ms();
    const pid_t pid = process_start(self->argv, self->cwd, ends[1]);
    close(ends[1]);
    size_t total = 0;
    for (ssize_t got; (got = read(ends[0], chunk, sizeof(chunk))) > 0;)
        total += (size_t)got;
    close(ends[0]);
    process_finish(pid, self->name);
    check_total(self, total);
    return clock_ms() - start;
}

static double sample_notifications(const struct contender *self)
{
    CLEANUP(event_free) struct event event = {0};
    size_t total = 0;
    const double start = clock_ms();
    session_send(self->session, 1, "exec", exec_params(self->cwd, json_string(self->argv[0])));
    do {
        session_next(self->session, &event);
        total += event.output.length;
    } while (!event_result(&event));
    exec_check(event_result(&event));
    check_total(self, total);
    return clock_ms() - start;
}

static void bench_output(const char *kind, double target)
{
    AUTO_BUF struct buf command = {0};
    buf_puts(&command, "cat");
    for (size_t i = 0; i < copies(); i++)
        buf_printf(&command, " ../%s", kind);
    const char *cat = buf_text(&command), *cwd = fixture.workspace;
    AUTO_FREE char *piped = fixture_format("%s | cat", cat);
    CLEANUP(session_close) struct session session;
    session_open(&session);
    struct contender field[] = {
        {"`\\| cat`", sample_pipe, ARGV("bash", "-c", piped), .cwd = cwd},
        {"sbxctl exec", sample_pipe, ARGV(fixture.sbxctl, "exec", "-c", cat), .cwd = cwd},
        {"`output` notifications", sample_notifications, ARGV(cat), cwd, .session = &session},
    };
    race_run(kind, field, COUNT_OF(field), fixture_scale(5, 3), 50);
    const char *size = fixture.quick ? "128 MiB" : "1 GiB";
    AUTO_FREE char *cli = fixture_format("%s of %s through `sbxctl exec` ÷ `\\| cat`", size, kind);
    race_compare(cli, &field[1], &field[0], BOUND_AT_MOST, target);
    race_compare("The same as `output` notifications, decoded", &field[2], &field[0], BOUND_NONE,
                 0);
}

void bench_text(void)
{
    bench_output("text", 1.5);
}

void bench_binary(void)
{
    bench_output("binary", 2);
}

void bench_build(void)
{
    AUTO_FREE char *jobs = fixture_format("-j%ld", sysconf(_SC_NPROCESSORS_ONLN));
    struct contender field[] = {
        {"unconfined", sample_process, ARGV("make", "-sB", jobs), .cwd = fixture.workspace},
        {"sbxctl exec", sample_process, ARGV(fixture.sbxctl, "exec", "--", "make", "-sB", jobs),
         .cwd = fixture.workspace},
    };
    race_run("build", field, COUNT_OF(field), fixture_scale(31, 1), 50);
    race_compare("Compiling part of sbx ÷ unconfined", &field[1], &field[0], BOUND_AT_MOST, 1.03);
}
