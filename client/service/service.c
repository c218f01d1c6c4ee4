/* sbxctl service: installs sbxd as a service of the user's systemd or launchd, and removes it. */
#include "client/ctl/verbs.h"
#include "client/service/ask.h"
#include "client/service/manager.h"
#include "src/base/path.h"
#include "src/os/dirs.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define STOP_TIMEOUT_MS 30000

struct service {
    const struct manager *manager;
    bool force;
    char *directory, *program, *socket, *log;
    struct definition definition;
    struct buf report;
};

static void service_free(struct service *service)
{
    free(service->directory);
    free(service->program);
    free(service->socket);
    free(service->log);
    strv_free(&service->definition.environment);
    buf_free(&service->report);
}

static bool locate(struct service *service, const struct args *args, struct error *err)
{
    AUTO_FREE char *state = dirs_state();
    service->log = state ? path_join(state, "sbxd.log") : NULL;
    service->directory = service->manager->directory();
    service->socket = dirs_socket(args_value(args, "socket"));
    if (!service->log || !service->directory || !service->socket)
        return error_set(err, ERROR_EXECUTION, "cannot find the home directory; set HOME");
    struct sockaddr_un address;
    return dirs_socket_address(service->socket, &address, err);
}

static bool define(struct service *service, struct error *err)
{
    service->program = dirs_companion(SBX_BINDIR, "sbxd");
    if (!service->program)
        return error_set(err, ERROR_EXECUTION, "sbxd is not installed with sbxctl; reinstall sbx");
    struct definition *definition = &service->definition;
    *definition = (struct definition){service->program, service->socket, service->log, {0}};
    /* A manager does not read the shell's profile. Without these, the service would miss the
     * policy that the user wrote, and the secrets that they moved. */
    static const char *const places[] = {"XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME",
                                         "XDG_DATA_HOME"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *value = getenv(places[i]);
        if (value && value[0] == '/')
            strv_addf(&definition->environment, "%s=%s", places[i], value);
    }
    return definition->environment.failed ? error_no_memory(err)
                                          : definition_check(definition, err);
}

static void report(struct service *service, const char *label, const char *text)
{
    buf_puts(&service->report, label);
    text_escape(&service->report, text);
    buf_putc(&service->report, '\n');
}

static bool fail_on(const char *action, const char *path, struct error *err)
{
    return error_set(err, ERROR_EXECUTION, "cannot %s %s: %s", action, path, strerror(errno));
}

static bool make_parent(const char *path, struct error *err)
{
    AUTO_FREE char *parent = path_parent(path);
    return (parent && file_make_directories(parent)) || fail_on("make a directory for", path, err);
}

/* Replaces the file atomically, so that the manager never reads part of one. */
static bool replace_file(const char *path, const struct buf *text, struct error *err)
{
    AUTO_BUF struct buf draft = {0};
    buf_printf(&draft, "%s.new", path);
    if (draft.failed || text->failed)
        return error_no_memory(err);
    AUTO_CLOSE int fd = open(draft.data, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd >= 0 && fd_write_all(fd, text->data, text->length) && rename(draft.data, path) == 0)
        return true;
    fail_on("write", path, err);
    unlink(draft.data);
    return false;
}

static bool write_files(struct service *service, struct error *err)
{
    for (const struct manager_file *file = service->manager->files; file->name; file++) {
        AUTO_FREE char *path = path_join(service->directory, file->name);
        AUTO_BUF struct buf text = {0};
        file->write(&service->definition, &text);
        if (!path)
            return error_no_memory(err);
        if (!make_parent(path, err) || !replace_file(path, &text, err))
            return false;
        report(service, "Wrote ", path);
    }
    return make_parent(service->socket, err) && make_parent(service->log, err);
}

static bool remove_files(struct service *service, struct error *err)
{
    for (const struct manager_file *file = service->manager->files; file->name; file++) {
        AUTO_FREE char *path = path_join(service->directory, file->name);
        if (!path)
            return error_no_memory(err);
        if (unlink(path) == 0)
            report(service, "Removed ", path);
        else if (errno != ENOENT)
            return fail_on("remove", path, err);
    }
    return true;
}

static json_t *ask_socket(const struct service *service, const char *method,
                          struct sbx_error *error)
{
    AUTO_CLIENT struct sbx_client *client = sbx_connect(service->socket, 0, error);
    return client ? ask(client, method, NULL, error) : NULL;
}

/* Fails if the daemon has work that stopping it would end, or refuses to say. One that does not
 * answer counts as idle, so that a broken service can be replaced. */
static bool check_idle(const struct service *service, struct error *err)
{
    struct sbx_error error = {0};
    AUTO_JSON json_t *work = service->force ? NULL : ask_socket(service, "jobs", &error);
    if (strcmp(error.code, error_name(ERROR_LIMIT)) == 0)
        return error_set(err, ERROR_EXECUTION,
                         "sbxd is busy (%.1500s), and this would stop it; wait, or pass --force",
                         error.message);
    const size_t jobs = json_array_size(json_object_get(work, "jobs"));
    const size_t sandboxes = json_array_size(json_object_get(work, "sandboxes"));
    return jobs + sandboxes == 0 ||
           error_set(err, ERROR_EXECUTION,
                     "sbxd is busy (jobs: %zu, open sandboxes: %zu; see 'sbxctl ps'), and this "
                     "would stop it; wait, or pass --force",
                     jobs, sandboxes);
}

/* Stops a daemon that sbxctl or the user started, and waits until it has let go of the socket. */
static bool stop_own_daemon(struct service *service, struct error *err)
{
    struct sbx_error error;
    AUTO_CLIENT struct sbx_client *client = sbx_connect(service->socket, 0, &error);
    if (!client && strcmp(error.code, "NOT_RUNNING") == 0)
        return true;
    if (!client || ctl_send(client, "shutdown", NULL, &error) < 0)
        return error_set(err, ERROR_EXECUTION, "%.1500s", error.message);
    const struct sbx_event *event;
    int got;
    while ((got = sbx_next(client, STOP_TIMEOUT_MS, &event, NULL)) > 0)
        continue;
    report(service, "Stopped the daemon that was on ", service->socket);
    return got < 0 ||
           error_set(err, ERROR_EXECUTION, "the daemon on %s does not stop; end it, and try again",
                     service->socket);
}

/* Tells the user that proxy variables are not copied into the service's files, since they can hold
 * a password. */
static void mention_proxy(struct service *service)
{
    static const char *const names[] = {"https_proxy", "HTTPS_PROXY", "http_proxy",
                                        "HTTP_PROXY",  "all_proxy",   "ALL_PROXY"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value && *value) {
            buf_printf(&service->report,
                       "The service does not get this shell's %s. To go through that proxy, name "
                       "it as \"upstream\" in the policy.\n",
                       names[i]);
            return;
        }
    }
}

/* The first request starts the service, which shows that it can start. */
static bool check_serving(struct service *service, struct error *err)
{
    const char *logs = service->manager->logs ? service->manager->logs : service->log;
    struct sbx_error error;
    AUTO_JSON json_t *status = ask_socket(service, "status", &error);
    if (!status)
        return error_set(err, ERROR_EXECUTION,
                         "the service is installed, but does not answer: %.700s\nsee why (%s), "
                         "mend it, and install again",
                         error.message, logs);
    report(service, "sbxd now starts on demand, on ", service->socket);
    report(service, "Its log: ", logs);
    mention_proxy(service);
    return true;
}

static bool install(struct service *service, struct error *err)
{
    const struct manager *manager = service->manager;
    return define(service, err) && manager->check(err) && check_idle(service, err) &&
           write_files(service, err) && manager->unload(err) && stop_own_daemon(service, err) &&
           manager->load(service->directory, err) && check_serving(service, err);
}

static bool uninstall(struct service *service, struct error *err)
{
    const struct manager *manager = service->manager;
    if (!manager_installed(manager)) {
        report(service, "No service is installed in ", service->directory);
        return true;
    }
    return manager->check(err) && check_idle(service, err) && manager->unload(err) &&
           remove_files(service, err) && (!manager->forget || manager->forget(err));
}

static bool show(struct service *service, struct error *err)
{
    if (!define(service, err))
        return false;
    const struct manager_file *files = service->manager->files;
    for (const struct manager_file *file = files; file->name; file++) {
        if (files[1].name)
            report(service, file == files ? "# " : "\n# ", file->name);
        file->write(&service->definition, &service->report);
    }
    return true;
}

static int run(const struct args *args)
{
    static const struct {
        const char *name;
        bool (*perform)(struct service *service, struct error *err);
    } actions[] = {{"install", install}, {"uninstall", uninstall}, {"show", show}};
    CLEANUP(service_free) struct service service = {0};
    service.manager = manager_find(args_value(args, "manager"));
    service.force = args_has(args, "force");
    if (!service.manager)
        return ctl_usage(args, "--manager is systemd or launchd");

    for (size_t i = 0; args->operand_count == 1 && i < COUNT_OF(actions); i++) {
        if (strcmp(args->operands[0], actions[i].name) != 0)
            continue;
        struct error err;
        const bool done = locate(&service, args, &err) && actions[i].perform(&service, &err);
        const int status = ctl_print(&service.report);
        return done ? status : ctl_refuse(args, &err);
    }
    return ctl_usage(args, "service takes one of install, uninstall and show");
}

static const struct flag flags[] = {
    {"force", 0, NULL, "go ahead although it ends running jobs"},
    {"manager", 0, "NAME", "systemd or launchd (default: this platform's)"},
    {"socket", 0, "PATH", "the socket to serve (default: $SBX_SOCKET)"},
    {0},
};

const struct verb verb_service = {
    .name = "service",
    .operands = "install|uninstall|show",
    .summary = "Run the daemon as a systemd or launchd user service",
    .details = "The service runs the sbxd that was installed with this sbxctl, and starts at\n"
               "the first request. 'install' takes over from a daemon that is already running.\n"
               "'show' prints the files that it would write.\n",
    .flags = {flags},
    .run = run,
};
