/* Forks a command, sets up its streams and limits, and executes it. */
#include "daemon/init/launch.h"

#include "src/os/fd.h"
#include "src/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#ifdef __APPLE__
#include <util.h>
#else
#include <pty.h>
#endif

#ifdef __GLIBC__
typedef __rlimit_resource_t resource_id;
#else
typedef int resource_id;
#endif

struct child {
    const struct settings *settings;
    struct control_run run;
    const char *directory, *program, *search_path;
    char **argv; /* with one free slot before it, for a script's interpreter */
    char **env;
    int streams[3];
    volatile struct control_failure *failure; /* in memory that the parent sees */
};

/* From here to become_command runs in the child, perhaps on the parent's memory: no allocation. */

static _Noreturn void fail(const struct child *child, enum control_stage stage)
{
    child->failure->stage = (int32_t)stage;
    child->failure->number = errno;
    _exit(125);
}

/* `slack` puts the hard limit above the soft one. Never raises a limit. */
static bool lower_limit(resource_id resource, uint64_t value, uint64_t slack)
{
    struct rlimit limit;
    if (value == 0)
        return true;
    if (getrlimit(resource, &limit) != 0)
        return false;
    if (value + slack < limit.rlim_max)
        limit.rlim_max = value + slack;
    if (value < limit.rlim_cur)
        limit.rlim_cur = value;
    return setrlimit(resource, &limit) == 0;
}

static bool apply_limits(const struct child *child)
{
    const struct control_run *run = &child->run;
    return (child->settings->cgroup < 0 || write(child->settings->cgroup, "0", 1) == 1) &&
           process_adopt(&run->process) && lower_limit(RLIMIT_NPROC, run->processes, 0) &&
           lower_limit(RLIMIT_CPU, run->cpu_seconds, 1) &&
           lower_limit(RLIMIT_FSIZE, run->file_size, 0) && lower_limit(RLIMIT_DATA, run->memory, 0);
}

/* Like a shell, runs a text file without "#!" as a script. */
static void try_program(const struct child *child, const char *path)
{
    execve(path, child->argv, child->env);
    if (errno != ENOEXEC)
        return;
    char *const name = child->argv[0];
    child->argv[-1] = (char *)"sh";
    child->argv[0] = (char *)path;
    execve("/bin/sh", child->argv - 1, child->env);
    child->argv[0] = name;
    errno = ENOEXEC;
}

/* Searches the command's own PATH, and returns why nothing ran. */
static int search(const struct child *child)
{
    if (strchr(child->program, '/') || !*child->program) {
        try_program(child, child->program);
        return errno;
    }
    const size_t name_size = strlen(child->program) + 1;
    int reason = ENOENT;
    for (const char *entry = child->search_path; entry;) {
        const size_t length = strcspn(entry, ":");
        char path[PATH_MAX];
        if (length + 1 + name_size <= sizeof(path)) {
            memcpy(path, entry, length);
            path[length] = '/';
            memcpy(path + length + (length > 0), child->program, name_size);
            try_program(child, path);
            const int error = errno;
            if (error != ENOENT && error != ENOTDIR && access(path, F_OK) == 0)
                reason = error;
        }
        entry = entry[length] ? entry + length + 1 : NULL;
    }
    return reason;
}

static _Noreturn void report_unrunnable(const struct child *child, int reason)
{
    const char *why = reason == ENOENT   ? ": command not found\n"
                      : reason == EACCES ? ": permission denied\n"
                                         : ": cannot execute\n";
    char name[256];
    size_t length = 0;
    for (; length < sizeof(name) && child->program[length]; length++) {
        name[length] = child->program[length];
        if ((unsigned char)name[length] < ' ' || name[length] == 0x7f)
            name[length] = '?';
    }
    fd_write_all(STDERR_FILENO, "sbx: ", 5);
    fd_write_all(STDERR_FILENO, name, length);
    fd_write_all(STDERR_FILENO, why, strlen(why));
    _exit(reason == ENOENT ? 127 : 126);
}

static _Noreturn __attribute__((noinline)) void become_command(const struct child *child)
{
    signal(SIGPIPE, SIG_DFL);
    if (setsid() < 0)
        fail(child, STAGE_PROCESS);
    for (int fd = 0; fd < 3; fd++)
        if (child->streams[fd] >= 0 && dup2(child->streams[fd], fd) < 0)
            fail(child, STAGE_PROCESS);
    if (child->run.rows && ioctl(STDIN_FILENO, TIOCSCTTY, 0) != 0)
        fail(child, STAGE_TERMINAL);
    if (chdir(child->directory) != 0)
        fail(child, STAGE_DIRECTORY);
    if (!apply_limits(child))
        fail(child, STAGE_LIMITS);
    const int reason = search(child);
    errno = reason;
    if (reason == E2BIG)
        fail(child, STAGE_PROGRAM);
    report_unrunnable(child, reason);
}

#ifdef __APPLE__
/* There vfork is fork, so the child reports through a shared page, and a pipe that exec closes
 * says when. */
static pid_t start_child(struct child *child)
{
    volatile struct control_failure *const own = child->failure;
    void *page = mmap(NULL, sizeof(*own), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    int ends[2] = {-1, -1};
    if (page == MAP_FAILED)
        return -1;
    child->failure = page;
    const pid_t pid = fd_pipe(ends) ? fork() : -1;
    if (pid == 0)
        become_command(child);
    const int error = errno;
    fd_close(&ends[1]);
    for (char byte; pid > 0 && read(ends[0], &byte, 1) < 0 && errno == EINTR;)
        continue;
    fd_close(&ends[0]);
    *own = *child->failure;
    munmap(page, sizeof(*own));
    errno = error;
    return pid;
}
#else
static pid_t start_child(const struct child *child)
{
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    const pid_t pid = vfork();
    if (pid == 0)
        become_command(child);
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    return pid;
}
#endif

static pid_t start(struct child *child, struct control_failure *failure)
{
    *failure = (struct control_failure){STAGE_PROCESS, 0};
    child->failure = failure;
    const pid_t pid = start_child(child);
    if (pid < 0)
        failure->number = errno;
    else if (failure->number)
        waitpid(pid, NULL, 0);
    return failure->number ? -1 : pid;
}

static bool open_terminal(const struct control_run *run, int *master, int *slave)
{
    struct winsize size = {.ws_row = run->rows, .ws_col = run->cols};
    struct termios modes;
    if (openpty(master, slave, NULL, NULL, &size) != 0)
        return false;
    if (tcgetattr(*slave, &modes) == 0) {
        modes.c_iflag |= IUTF8;
        tcsetattr(*slave, TCSANOW, &modes);
    }
    return fcntl(*master, F_SETFD, FD_CLOEXEC) == 0 && fcntl(*slave, F_SETFD, FD_CLOEXEC) == 0;
}

static const char *search_path(char *const *env)
{
    for (; *env; env++)
        if (strncmp(*env, "PATH=", 5) == 0)
            return *env + 5;
    return "/usr/bin:/bin";
}

/* `files` holds each path and then its text. This process is confined, so a link that an earlier
 * command left there can lead nowhere that the command could not write itself. */
static bool write_files(char *const *files)
{
    for (; *files; files += 2) {
        char draft[PATH_MAX];
        snprintf(draft, sizeof(draft), "%s.new", files[0]);
        unlink(draft);
        AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0 || !fd_write_all(fd, files[1], strlen(files[1])) || rename(draft, files[0]) != 0)
            return false;
    }
    return true;
}

bool launch(const struct settings *settings, struct message *message, struct launched *out,
            struct control_failure *failure)
{
    struct child child = {.settings = settings,
                          .streams = {message->fds[2], message->fds[0], message->fds[1]}};
    *failure = (struct control_failure){STAGE_PROCESS, ENOMEM};
    if (!message_take(message, &child.run, sizeof(child.run)))
        return false;
    AUTO_FREE char **words = message_take_strings(message, (size_t)child.run.argument_count + 2);
    AUTO_FREE char **env = message_take_strings(message, child.run.variable_count);
    AUTO_FREE char **files = message_take_strings(message, (size_t)child.run.file_count * 2);
    if (!words || !env || !files)
        return false;
    if (!write_files(files)) {
        failure->number = errno;
        return false;
    }
    child.directory = words[0];
    child.program = words[1];
    child.argv = words + 2;
    child.env = env;
    child.search_path = search_path(env);
    if (child.run.merge_stderr)
        child.streams[STDERR_FILENO] = child.streams[STDOUT_FILENO];

    AUTO_CLOSE int master = -1;
    AUTO_CLOSE int slave = -1;
    if (child.run.rows) {
        if (!open_terminal(&child.run, &master, &slave)) {
            *failure = (struct control_failure){STAGE_TERMINAL, errno};
            return false;
        }
        child.streams[0] = child.streams[1] = child.streams[2] = slave;
    }
    out->watch_input = child.run.watch_input && fstat(child.streams[0], &out->input) == 0;
    out->pid = start(&child, failure);
    if (out->pid < 0)
        return false;
    out->terminal = fd_take(&master);
    return true;
}
