/* What the wrapper of `sbxctl agent` adds to a command. A script stands in for the agent. */
#include "tests/bench/race.h"

#include "src/os/fd.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define PACE_MS 50
#define ADDED_MAX_MS 3.0

/* Prints the wrapper's path, and ends when the file `done` appears. */
static const char agent[] = "#!/bin/sh\nprintf %s \"$CLAUDE_CODE_SHELL\"\n"
                            "until [ -e \"${0%/*}/done\" ]; do sleep 1; done\n";

static void create(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
    if (fd < 0 || !fd_write_all(fd, text, strlen(text)))
        fixture_fail("cannot write %s", path);
}

static char *cwd_file;

static double sample_claude(const struct contender *self)
{
    const double elapsed = sample_process(self);
    if (unlink(cwd_file) != 0)
        fixture_fail("%s did not report its directory", self->name);
    return elapsed;
}

static void report_added(const char *measure, const struct contender *wrapped,
                         const struct contender *bare)
{
    const double added = wrapped->median - bare->median;
    AUTO_FREE char *result = fixture_format("%.2f ms", added);
    report_target(measure, result, "≤ 3 ms", added <= ADDED_MAX_MS);
}

void bench_wrapper(void)
{
    AUTO_FREE char *program = fixture_format("%s/claude", fixture.root);
    AUTO_FREE char *done = fixture_format("%s/done", fixture.root);
    AUTO_FREE char *search = fixture_format("PATH=%s:%s", fixture.root, getenv("PATH"));
    const char *cwd = fixture.workspace;
    create(program, agent);
    int ends[2];
    if (!fd_pipe(ends))
        fixture_fail("cannot make a pipe");
    const pid_t session =
        process_start(ARGV("env", search, fixture.sbxctl, "agent", "claude"), cwd, ends[1]);
    fd_close(&ends[1]);
    char wrapper[PATH_MAX] = "";
    if (read(ends[0], wrapper, sizeof(wrapper) - 1) <= 0)
        fixture_fail("sbxctl agent did not start");
    fd_close(&ends[0]);

    cwd_file = fixture_format("%s/claude-0-cwd", fixture.root);
    AUTO_FREE char *script =
        fixture_format("true && eval 'true' < /dev/null && pwd -P >| %s", cwd_file);
    struct contender field[] = {
        {"bare bash", sample_process, ARGV("bash", "-c", "true"), .cwd = cwd},
        {"sbx-bash", sample_process, ARGV(wrapper, "-c", "true"), .cwd = cwd},
        {"bare bash, as Claude Code", sample_claude, ARGV("bash", "-c", script), .cwd = cwd},
        {"sbx-bash, as Claude Code", sample_claude, ARGV(wrapper, "-c", script), .cwd = cwd},
    };
    race_run("wrapper", field, COUNT_OF(field), fixture_scale(200, 20), PACE_MS);
    report_added("Added by the wrapper in a session", &field[1], &field[0]);
    report_added("The same for a script of Claude Code's", &field[3], &field[2]);
    create(done, "");
    process_finish(session, "sbxctl agent");
    unlink(done);
    free(cwd_file);
}
