#include "tests/bench/fixture.h"

#include "src/os/dirs.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct fixture fixture;
static const char *running = "start";

void fixture_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "FAILED in %s: ", running);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

char *fixture_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        fixture_fail("out of memory");
    va_end(arguments);
    return text;
}

size_t fixture_scale(size_t full, size_t quick)
{
    return fixture.quick ? quick : full;
}

double clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void clock_pause(unsigned ms)
{
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000L}, NULL);
}

pid_t process_start(const char *const *argv, const char *cwd, int out)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, cwd);
    if (out >= 0)
        posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    pid_t pid;
    const int error = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ);
    if (error)
        fixture_fail("cannot run %s: %s", argv[0], strerror(error));
    posix_spawn_file_actions_destroy(&actions);
    return pid;
}

pid_t process_fork(void)
{
    const pid_t pid = fork();
    if (pid < 0)
        fixture_fail("fork: %s", strerror(errno));
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    return pid;
}

void process_finish(pid_t pid, const char *name)
{
    int status = 0;
    if (waitpid(pid, &status, 0) != pid || status != 0)
        fixture_fail("%s ended with wait status %#x", name, (unsigned)status);
}

void process_run(const char *const *argv, const char *cwd)
{
    AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    process_finish(process_start(argv, cwd, null), argv[0]);
}

long process_figure(pid_t pid, const char *name)
{
    AUTO_FREE char *path = fixture_format("/proc/%d/status", pid);
    AUTO_FREE char *label = fixture_format("\n%s:", name);
    AUTO_BUF struct buf status = {0};
    const char *line = file_read(path, MIB, &status) ? strstr(buf_text(&status), label) : NULL;
    return line ? strtol(line + strlen(label), NULL, 10) : -1;
}

static void start_daemon(void)
{
    AUTO_FREE char *program = fixture_format("%s/bin/sbxd", fixture.root);
    fixture.daemon = process_fork();
    if (fixture.daemon == 0) {
        dup2(open("sbxd.log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), STDERR_FILENO);
        execl(program, program, (char *)NULL);
        fixture_fail("cannot run %s: %s", program, strerror(errno));
    }
    struct session session;
    session_open(&session);
    json_decref(session_call(&session, "status", json_object()));
    session_close(&session);
}

void fixture_kill_daemon(void)
{
    kill(fixture.daemon, SIGKILL);
    waitpid(fixture.daemon, NULL, 0);
    /* A child that it had forked holds its socket and its lock until that child's exec. */
    clock_pause(250);
    start_daemon();
}

static void run_part(const struct part *part)
{
    running = part->name;
    start_daemon();
    part->run();
    kill(fixture.daemon, SIGTERM);
    process_finish(fixture.daemon, "sbxd");
}

static const struct part *find_part(const char *name, const struct part *parts, size_t count)
{
    struct buf names = {0};
    for (size_t i = 0; i < count; i++)
        if (strcmp(parts[i].name, name) == 0)
            return &parts[i];
    for (size_t i = 0; i < count; i++)
        buf_printf(&names, " %s", parts[i].name);
    fixture_fail("there is no \"%s\"; the names are:%s", name, buf_text(&names));
}

void fixture_run(int argc, char **argv, const struct part *parts, size_t count)
{
    fixture.quick = argc > 1 && strcmp(argv[1], "--quick") == 0;
    const int first = 1 + fixture.quick;
    for (int i = first; i < argc; i++)
        find_part(argv[i], parts, count);

    fixture.root = dirs_absolute(".");
    fixture.self = dirs_self();
    fixture.socket = dirs_socket(NULL);
    fixture.sbxctl = fixture_format("%s/bin/sbxctl", fixture.root);
    fixture.workspace = fixture_format("%s/home/project", fixture.root);
    if (!fixture.self || !fixture.socket || access(fixture.workspace, W_OK) != 0)
        fixture_fail("start this program with tests/bench/run");

    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("| row | measure | result | target | |\n|---|---|---|---|---|");
    for (int i = first; i < argc; i++)
        run_part(find_part(argv[i], parts, count));
    for (size_t i = 0; first == argc && i < count; i++)
        run_part(&parts[i]);
}

void report_target(const char *measure, const char *result, const char *target, bool met)
{
    const char *verdict = met ? "met" : "**missed**";
    printf("| %s | %s | %s | %s | %s |\n", running, measure, result, target ? target : "",
           target ? verdict : "");
}
