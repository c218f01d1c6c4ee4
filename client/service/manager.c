/* Loads and unloads the service by running systemctl or launchctl. */
#include "client/service/manager.h"

#include "src/base/path.h"
#include "src/base/text.h"
#include "src/os/dirs.h"
#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SOCKET_UNIT "sbxd.socket"
#define SERVICE_UNIT "sbxd.service"
#define LABEL "local.sbxd"

#define TOOL(err, ...) run_tool((const char *const[]){__VA_ARGS__, NULL}, err)
#define SYSTEMCTL(err, ...) TOOL(err, "systemctl", "--user", __VA_ARGS__)

extern char **environ;

/* Returns an error number, as posix_spawn does. */
static int spawn_tool(const char *const *argv, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    error = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (!error)
        error = posix_spawnp(pid, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Runs a program to its end. Its complaints are shown only if it fails. */
static bool run_tool(const char *const *argv, struct error *err)
{
    int ends[2];
    if (!fd_pipe(ends))
        return error_set(err, ERROR_EXECUTION, "cannot make a pipe: %s", strerror(errno));
    AUTO_CLOSE int complaints = ends[0];
    pid_t pid = 0;
    const int error = spawn_tool(argv, ends[1], &pid);
    close(ends[1]);
    if (error)
        return error_set(err, ERROR_EXECUTION, "cannot run %s: %s", argv[0], strerror(error));

    AUTO_BUF struct buf text = {0};
    buf_putc(&text, '`');
    for (const char *const *word = argv; *word; word++) {
        text_quote(&text, *word);
        buf_puts(&text, word[1] ? " " : "` failed\n");
    }
    char chunk[512];
    for (ssize_t got; (got = read(complaints, chunk, sizeof(chunk))) > 0;)
        if (text.length < sizeof(err->text))
            buf_append(&text, chunk, (size_t)got);
    int status = 0;
    return (waitpid(pid, &status, 0) == pid && status == 0) ||
           error_set(err, ERROR_EXECUTION, "%s", buf_text(&text));
}

static bool explain_absence(const char *what, struct error *err)
{
    return error_set(err, ERROR_EXECUTION,
                     "%s\n%s; sbxctl also works without a service, and starts sbxd when needed",
                     err->text, what);
}

static char *systemd_directory(void)
{
    AUTO_FREE char *ours = dirs_config();
    AUTO_FREE char *config = ours ? path_parent(ours) : NULL;
    return config ? path_join(config, "systemd/user") : NULL;
}

static bool systemd_check(struct error *err)
{
    return SYSTEMCTL(err, "show", "--property=Version") ||
           explain_absence("this needs a login session with `systemd --user`", err);
}

/* By path, since the manager's idea of XDG_CONFIG_HOME need not be the caller's. */
static bool systemd_load(const char *directory, struct error *err)
{
    AUTO_FREE char *socket = path_join(directory, SOCKET_UNIT);
    AUTO_FREE char *service = path_join(directory, SERVICE_UNIT);
    if (!socket || !service)
        return error_no_memory(err);
    return SYSTEMCTL(err, "enable", socket, service) && SYSTEMCTL(err, "start", SOCKET_UNIT);
}

static bool systemd_unload(struct error *err)
{
    /* The socket first, or a client would start the service again. */
    static const char *const units[] = {SOCKET_UNIT, SERVICE_UNIT};
    struct error ignored; /* each of these fails for a unit that systemd does not know */
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (!SYSTEMCTL(err, "stop", units[i]) && SYSTEMCTL(&ignored, "is-active", units[i]))
            return false;
        SYSTEMCTL(&ignored, "reset-failed", units[i]);
    }
    for (size_t i = 0; i < COUNT_OF(units); i++)
        SYSTEMCTL(&ignored, "disable", units[i]);
    return true;
}

static bool systemd_listening(void)
{
    struct error ignored;
    return SYSTEMCTL(&ignored, "is-active", SOCKET_UNIT);
}

static bool systemd_forget(struct error *err)
{
    return SYSTEMCTL(err, "daemon-reload");
}

struct target {
    char text[48];
};

static struct target launchd_target(const char *suffix)
{
    struct target target;
    snprintf(target.text, sizeof(target.text), "gui/%lu%s", (unsigned long)geteuid(), suffix);
    return target;
}

static char *launchd_directory(void)
{
    AUTO_FREE char *home = dirs_home();
    return home ? path_join(home, "Library/LaunchAgents") : NULL;
}

static bool launchd_check(struct error *err)
{
    const struct target domain = launchd_target("");
    return TOOL(err, "launchctl", "print", domain.text) ||
           explain_absence("this needs the user to be logged in at the screen", err);
}

static bool launchd_load(const char *directory, struct error *err)
{
    const struct target domain = launchd_target(""), agent = launchd_target("/" LABEL);
    AUTO_FREE char *plist = path_join(directory, LABEL ".plist");
    if (!plist)
        return error_no_memory(err);
    return TOOL(err, "launchctl", "enable", agent.text) &&
           TOOL(err, "launchctl", "bootstrap", domain.text, plist);
}

static bool launchd_listening(void)
{
    const struct target agent = launchd_target("/" LABEL);
    struct error ignored;
    return TOOL(&ignored, "launchctl", "print", agent.text);
}

/* bootout returns before the agent is gone, and bootstrap fails until it is. */
static bool launchd_unload(struct error *err)
{
    const struct target agent = launchd_target("/" LABEL);
    struct error ignored;
    TOOL(&ignored, "launchctl", "bootout", agent.text);
    for (int tries = 0; tries < 300; tries++) {
        if (!launchd_listening())
            return true;
        usleep(100 * 1000);
    }
    return error_set(err, ERROR_EXECUTION, "the agent is still loaded; run `launchctl bootout %s`",
                     agent.text);
}

static const struct manager managers[] = {
    {
        .name = "systemd",
        .logs = "journalctl --user -u sbxd",
        .files = {{SOCKET_UNIT, definition_socket_unit}, {SERVICE_UNIT, definition_service_unit}},
        .directory = systemd_directory,
        .check = systemd_check,
        .load = systemd_load,
        .listening = systemd_listening,
        .unload = systemd_unload,
        .forget = systemd_forget,
    },
    {
        .name = "launchd",
        .files = {{LABEL ".plist", definition_plist}},
        .directory = launchd_directory,
        .check = launchd_check,
        .load = launchd_load,
        .listening = launchd_listening,
        .unload = launchd_unload,
    },
};

#ifdef __APPLE__
#define NATIVE_MANAGER "launchd"
#else
#define NATIVE_MANAGER "systemd"
#endif

const struct manager *manager_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(managers); i++)
        if (strcmp(managers[i].name, name ? name : NATIVE_MANAGER) == 0)
            return &managers[i];
    return NULL;
}

bool manager_installed(const struct manager *manager)
{
    AUTO_FREE char *directory = manager->directory();
    for (const struct manager_file *file = manager->files; directory && file->name; file++) {
        AUTO_FREE char *path = path_join(directory, file->name);
        if (path && access(path, F_OK) == 0)
            return true;
    }
    return false;
}
