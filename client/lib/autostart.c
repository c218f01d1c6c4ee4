/* Starts sbxd when nothing listens on the socket, and reports why if it fails to start. */
#include "client/lib/autostart.h"

#include "client/lib/clock.h"
#include "client/lib/detach.h"
#include "client/lib/dial.h"
#include "client/lib/failure.h"
#include "src/base/path.h"
#include "src/base/strv.h"
#include "src/os/dirs.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/os/process.h"
#include "src/policy/environment.h"
#include "src/policy/tool-dirs.h"
#include "src/policy/toolchain.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOG_SIZE_MAX ((off_t)MIB)
#define FILE_SIZE_MIN ((uint64_t)1024 * MIB)
enum { START_LIMIT_MS = 20000, RETRY_MS = 50, EXIT_SOCKET_TAKEN = 3, EXIT_CANNOT_RUN = 127 };

extern char **environ;

struct launch {
    const char *socket;
    char *program, *log_path;
    struct strv env;
    int log;
    int64_t deadline;
};

static void launch_free(struct launch *launch)
{
    free(launch->program);
    free(launch->log_path);
    strv_free(&launch->env);
    fd_close(&launch->log);
}

static bool is_one_of(const char *name, size_t length, const char *const *names)
{
    for (; *names; names++)
        if (strlen(*names) == length && memcmp(name, *names, length) == 0)
            return true;
    return false;
}

/* The daemon hands its allowlisted variables to every later command, so it gets only those that
 * describe the user, and none that describe this one shell or the caller's service manager. */
static bool daemon_inherits(const char *entry)
{
    static const char *const general[] = {"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", NULL};
    static const char *const private[] = {"LISTEN_FDS",    "LISTEN_PID",     "LISTEN_FDNAMES",
                                          "NOTIFY_SOCKET", "JOURNAL_STREAM", "INVOCATION_ID",
                                          "PWD",           "OLDPWD",         NULL};
    const size_t length = strcspn(entry, "=");
    if (is_one_of(entry, length, general) || strncmp(entry, "XDG_", 4) == 0)
        return true;
    /* The daemon must know where the user has moved a tool's directory, to protect what is in it.
     */
    for (const struct tool_dir *tool = tool_dirs; tool < tool_dirs + tool_dir_count; tool++)
        if (tool_dir_has_path_variable(tool) &&
            is_one_of(entry, length, (const char *const[]){tool->variable, NULL}))
            return true;
    return !is_one_of(entry, length, private) && !environment_allows(entry, length) &&
           !toolchain_passes(entry);
}

static int open_log_file(const char *path)
{
    struct stat info;
    AUTO_BUF struct buf older = {0};
    buf_printf(&older, "%s.1", path);
    if (!older.failed && stat(path, &info) == 0 && info.st_size > LOG_SIZE_MAX)
        rename(path, older.data);
    return open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
}

/* Opens the daemon's log. The daemon can run without a usable state directory, so its output then
 * goes to an unnamed temporary file. */
static bool open_log(struct launch *launch)
{
    AUTO_FREE char *state = dirs_state();
    if (state && file_make_directories(state))
        launch->log_path = path_join(state, "sbxd.log");
    if (launch->log_path && (launch->log = open_log_file(launch->log_path)) >= 0)
        return true;
    FILE *scratch = tmpfile();
    if (!scratch)
        return false;
    launch->log = fcntl(fileno(scratch), F_DUPFD_CLOEXEC, 0);
    fclose(scratch);
    return launch->log >= 0;
}

/* Only root can raise a hard limit. A daemon that kept a small one could not write its audit log,
 * for this caller or for any later one. */
static bool check_limits(struct sbx_error *error)
{
    const uint64_t file_size = process_limit(RESOURCE_FSIZE).hard;
    return file_size >= FILE_SIZE_MIN || geteuid() == 0 ||
           failure_set(error, FAILURE_NOT_RUNNING,
                       "sbxd is not running, and if started here it would inherit a hard limit of "
                       "%llu bytes on its own files; use `ulimit -S -f`, or first run `sbxctl exec "
                       "-- true` from a shell without the limit",
                       (unsigned long long)file_size);
}

static bool prepare(struct launch *launch, struct sbx_error *error)
{
    launch->program = autostart_find_daemon();
    if (!launch->program)
        return failure_set(error, FAILURE_NOT_RUNNING,
                           "nothing listens on %s, and sbxd is not installed with this client; "
                           "reinstall sbx, or start sbxd yourself",
                           launch->socket);
    if (!check_limits(error))
        return false;
    if (!open_log(launch))
        return failure_set(error, FAILURE_NOT_RUNNING,
                           "cannot open a log for sbxd: %s; set XDG_STATE_HOME to a writable "
                           "directory",
                           strerror(errno));
    for (char **entry = environ; entry && *entry; entry++)
        if (daemon_inherits(*entry))
            strv_add(&launch->env, *entry);
    return !launch->env.failed || failure_no_memory(error);
}

/* Says how the daemon ended, with what it logged from `offset` on. */
static void explain(const struct launch *launch, int status, off_t offset, struct sbx_error *error)
{
    char words[sizeof(error->message) - 128];
    const off_t end = lseek(launch->log, 0, SEEK_END);
    const off_t room = (off_t)sizeof(words) - 1;
    ssize_t length =
        pread(launch->log, words, (size_t)room, end - offset > room ? end - room : offset);
    while (length > 0 && words[length - 1] == '\n')
        length--;
    words[length > 0 ? length : 0] = '\0';

    const char *code = FAILURE_NOT_RUNNING;
    if (status < 0)
        failure_format(error, code,
                       "sbxd did not come to listen on %s; run it by hand to see why\n%s",
                       launch->socket, words);
    else if (WIFSIGNALED(status))
        failure_format(error, code, "sbxd was killed by signal %d while starting\n%s",
                       WTERMSIG(status), words);
    else if (*words)
        failure_format(error, code, "sbxd did not start:\n%s", words);
    else if (WEXITSTATUS(status) == EXIT_CANNOT_RUN)
        failure_format(error, code, "cannot run %s; run it by hand to see why", launch->program);
    else
        failure_format(error, code, "%s exited with status %d and no message", launch->program,
                       WEXITSTATUS(status));
}

/* Runs the daemon once. DIAL_ABSENT means that another instance holds the socket: one that is
 * about to listen, or one that is about to be gone. */
static int start_once(const struct launch *launch, struct sbx_error *error)
{
    const char *const argv[] = {launch->program, "--socket", launch->socket, NULL};
    char *const no_env[] = {NULL};
    const off_t offset = lseek(launch->log, 0, SEEK_END);
    struct detached child;
    if (!detach_start((char *const *)argv, launch->env.items ? launch->env.items : no_env,
                      launch->log, &child)) {
        failure_format(error, FAILURE_NOT_RUNNING, "cannot start sbxd: %s", strerror(errno));
        return DIAL_FAILED;
    }
    int fd = DIAL_ABSENT;
    for (bool ended = false; fd == DIAL_ABSENT && !ended && clock_until(launch->deadline) > 0;) {
        ended = poll(&(struct pollfd){.fd = child.report, .events = POLLIN}, 1, 1) > 0;
        fd = dial(launch->socket, error);
    }
    const int status = detach_finish(&child);
    if (fd != DIAL_ABSENT)
        return fd;
    explain(launch, status, offset, error);
    const bool taken = status >= 0 && WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SOCKET_TAKEN;
    return taken ? DIAL_ABSENT : DIAL_FAILED;
}

int autostart(const char *path, struct sbx_error *error)
{
    CLEANUP(launch_free)
    struct launch launch = {.socket = path, .log = -1, .deadline = clock_now_ms() + START_LIMIT_MS};
    if (!prepare(&launch, error))
        return DIAL_FAILED;

    /* Clients lock the log while they start a daemon, so that many clients start only one, and each
     * reads only its own daemon's messages. Correctness does not depend on this: the daemon's own
     * lock keeps it unique. */
    AUTO_CLOSE int start_lock = launch.log_path ? open(launch.log_path, O_RDONLY | O_CLOEXEC) : -1;
    int fd = DIAL_ABSENT;
    while (fd == DIAL_ABSENT && clock_until(launch.deadline) > 0) {
        const bool mine = start_lock < 0 || flock(start_lock, LOCK_EX | LOCK_NB) == 0 ||
                          errno != EWOULDBLOCK || clock_until(launch.deadline) < START_LIMIT_MS / 2;
        fd = dial(path, error);
        if (fd == DIAL_ABSENT && mine)
            fd = start_once(&launch, error);
        if (fd == DIAL_ABSENT)
            poll(NULL, 0, mine ? RETRY_MS : RETRY_MS / 10);
    }
    return fd;
}
