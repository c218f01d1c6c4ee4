/* sbxd: flags, and the order in which the daemon starts. */
#include "daemon/core/grants.h"
#include "daemon/core/host.h"
#include "daemon/core/log.h"
#include "daemon/core/service-manager.h"
#include "daemon/jobs/call-owner.h"
#include "daemon/jobs/open-sandbox.h"
#include "daemon/lifecycle.h"
#include "daemon/methods/methods.h"
#include "daemon/reload.h"
#include "daemon/rpc/listener.h"
#include "daemon/trust/bundles.h"
#include "daemon/upgrade.h"
#include "src/base/json.h"
#include "src/base/path.h"
#include "src/enforce/placeholder.h"
#include "src/os/dirs.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uv.h>

#ifdef __APPLE__
#define LIBRARY "libsbx.0.dylib"
#define DESCRIPTORS_MAX 10240
#else
#define LIBRARY "libsbx.so.0"
#define DESCRIPTORS_MAX 1048576
#endif

enum { EXIT_USAGE = 2, EXIT_RUNNING = 3 };

static const char usage[] =
    "usage: sbxd [FLAG...]\n"
    "Runs commands in a sandbox for clients such as sbxctl. It stays in the foreground.\n\n"
    "  --socket PATH     listen here (default: $SBX_SOCKET, or $XDG_RUNTIME_DIR/sbx/sbx.sock)\n"
    "  --config FILE     the policy (default: ~/.config/sbx/policy.json, if it exists)\n"
    "  --check           only check the policy\n"
    "  --bwrap PATH      bubblewrap (default: the system's)\n"
    "  --log FILE        append messages here instead of to stderr\n"
    "  --platform other  behave as on a system that has no sandbox\n"
    "  --version, --help\n\n"
    "SIGHUP reloads the policy; SIGTERM ends every job and stops.\n"
    "Exit status: 0 stopped, 1 failed, 2 bad usage, 3 another sbxd has the socket.\n";

/* Paths are absolute. They are needed for as long as the daemon lives. */
struct flags {
    char *socket, *config, *bwrap, *log;
    enum platform platform;
    bool check;
};

static bool set_path(char **path, const char *name, const char *value)
{
    free(*path);
    *path = *value ? dirs_absolute(value) : NULL;
    if (!*path)
        log_line(LOG_ERROR, "--%s needs a path; give an absolute one", name);
    return *path != NULL;
}

static bool set_platform(struct flags *flags, const char *name)
{
    if (strcmp(name, backend_platform_name(backend_host_platform())) == 0)
        return true;
    flags->platform = PLATFORM_OTHER;
    if (strcmp(name, "other") == 0)
        return true;
    log_line(LOG_ERROR, "--platform is \"%s\"; it must be %s or other", name,
             backend_platform_name(backend_host_platform()));
    return false;
}

/* Returns an exit status, or -1 to go on. */
static int read_flags(int argc, char **argv, struct flags *flags)
{
    static const struct option options[] = {{"socket", required_argument, NULL, 's'},
                                            {"config", required_argument, NULL, 'c'},
                                            {"bwrap", required_argument, NULL, 'b'},
                                            {"log", required_argument, NULL, 'l'},
                                            {"platform", required_argument, NULL, 'p'},
                                            {"check", no_argument, NULL, 'k'},
                                            {"version", no_argument, NULL, 'V'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    bool ok = true;
    for (int flag; ok && (flag = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (flag == 'h' || flag == 'V') {
            fputs(flag == 'h' ? usage : "sbxd " SBX_VERSION "\n", stdout);
            return EXIT_SUCCESS;
        }
        flags->check |= flag == 'k';
        ok = flag == 'k' || (flag == 's' && set_path(&flags->socket, "socket", optarg)) ||
             (flag == 'c' && set_path(&flags->config, "config", optarg)) ||
             (flag == 'b' && set_path(&flags->bwrap, "bwrap", optarg)) ||
             (flag == 'l' && set_path(&flags->log, "log", optarg)) ||
             (flag == 'p' && set_platform(flags, optarg));
    }
    if (ok && optind == argc)
        return -1;
    if (ok)
        log_line(LOG_ERROR, "\"%s\" is not a flag; to run a command, use `sbxctl exec`",
                 argv[optind]);
    log_line(LOG_ERROR, "see `sbxd --help`");
    return EXIT_USAGE;
}

/* Nothing that the daemon inherited may reach a command, or stand in for a standard stream. */
static void prepare_process(void)
{
    for (int fd = 0; fd <= 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            exit(EXIT_FAILURE);
    DIR *listing = opendir("/dev/fd");
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO)
            fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    if (listing)
        closedir(listing);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct rlimit files = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &files);
    host_for_setup()->descriptors = files.rlim_cur;
    files.rlim_cur = min_size(files.rlim_max, DESCRIPTORS_MAX);
    if (files.rlim_cur > this_host->descriptors && setrlimit(RLIMIT_NOFILE, &files) == 0)
        host_for_setup()->descriptors = files.rlim_cur;
}

static bool open_log(const char *path, struct error *err)
{
    AUTO_FREE char *directory = path_parent(path);
    if (directory)
        file_make_directories(directory);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
    return (fd >= 0 && dup2(fd, STDERR_FILENO) >= 0) ||
           error_set(err, ERROR_EXECUTION, "cannot open the log %s: %s; name another with --log",
                     path, strerror(errno));
}

static bool load_policy(struct flags *flags, struct error *err)
{
    host_for_setup()->home = dirs_home();
    host_for_setup()->own.config_dir = dirs_config();
    const bool named = flags->config != NULL;
    if (!flags->config && this_host->own.config_dir)
        flags->config = path_join(this_host->own.config_dir, "policy.json");
    return reload_first(flags->config, named, err);
}

static void add_own_file(char *path)
{
    if (path)
        strv_adopt(&host_for_setup()->own.files, path);
}

static bool find_own_files(const struct flags *flags, struct error *err)
{
    struct survey_own *own = &host_for_setup()->own;
    own->state_dir = dirs_state();
    own->cache_dir = dirs_cache();
    own->socket = listener_path();
    own->init_program = dirs_companion(SBX_LIBEXECDIR, "sbx-init");
    if (!own->init_program)
        return error_set(err, ERROR_EXECUTION,
                         "sbx-init is neither beside sbxd nor in its prefix's " SBX_LIBEXECDIR
                         "; install sbx again");
    host_for_setup()->proxy_program = dirs_companion(SBX_LIBEXECDIR, "sbx-proxy");
    add_own_file(dirs_self());
    add_own_file(dirs_companion(SBX_BINDIR, "sbxctl"));
    add_own_file(dirs_companion(SBX_LIBDIR, LIBRARY));
    STRV_ADD(&own->files, own->init_program, own->socket);
    const char *const others[] = {flags->config, flags->bwrap, flags->log, listener_lock_path(),
                                  this_host->proxy_program};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (others[i])
            strv_add(&own->files, others[i]);
    return !own->files.failed || error_no_memory(err);
}

static void examine_host(const struct flags *flags)
{
    host_for_setup()->shell = access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "bash";
    if (flags->platform == PLATFORM_LINUX) {
        host_for_setup()->backend.kernel = kernel_probe();
        host_for_setup()->cgroups = cgroups_open();
    }
    if (this_host->own.state_dir)
        placeholder_sweep(this_host->own.state_dir);
}

static bool leave_directory(struct error *err)
{
    return chdir("/") == 0 ||
           error_set(err, ERROR_EXECUTION, "cannot enter the root directory: %s", strerror(errno));
}

static void on_connection_closed(struct connection *connection)
{
    call_jobs_cancel(connection);
    methods_drop_readers(connection);
    open_sandbox_close_owned(connection);
}

static const struct rpc_hooks hooks = {.methods = method_table,
                                       .gives_way = upgrade_if_due,
                                       .is_paused = reload_pending,
                                       .has_room = call_jobs_resume,
                                       .input_ended = call_jobs_end_input,
                                       .closed = on_connection_closed,
                                       .freed = call_jobs_free};

static int fail(const struct error *err, int status)
{
    log_line(LOG_ERROR, "%s", err->text);
    return status;
}

/* A successor gets the same flags, with absolute paths since the directory has changed. */
static int finish(const char *name, const struct flags *flags, bool named_config)
{
    const char *const given[][2] = {{"--socket", listener_path()},
                                    {"--config", named_config ? flags->config : NULL},
                                    {"--bwrap", flags->bwrap},
                                    {"--log", flags->log},
                                    {"--platform", backend_platform_name(flags->platform)}};
    const char *argv[2 * COUNT_OF(given) + 2] = {name};
    for (size_t i = 0, count = 1; i < COUNT_OF(given); i++) {
        if (given[i][1]) {
            argv[count++] = given[i][0];
            argv[count++] = given[i][1];
        }
    }
    return upgrade_finish(argv) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static struct flags flags;
    struct error err = {0};
    flags.platform = backend_host_platform();
    const int status = read_flags(argc, argv, &flags);
    if (status >= 0)
        return status;
    prepare_process();
    json_count_failures();
    if (flags.log && !open_log(flags.log, &err))
        return fail(&err, EXIT_FAILURE);
    log_start();
    upgrade_start();
    const bool named_config = flags.config != NULL;
    if (!load_policy(&flags, &err))
        return fail(&err, EXIT_FAILURE);
    if (flags.check)
        return EXIT_SUCCESS;

    host_for_setup()->backend = (struct backend){.platform = flags.platform, .bwrap = flags.bwrap};
    if (!lifecycle_start(&err))
        return fail(&err, EXIT_FAILURE);
    const enum listener_outcome outcome = listener_open(flags.socket, &hooks, &err);
    if (outcome != LISTENER_OPEN)
        return fail(&err, outcome == LISTENER_TAKEN ? EXIT_RUNNING : EXIT_FAILURE);
    if (!find_own_files(&flags, &err) || !leave_directory(&err)) {
        listener_close();
        return fail(&err, EXIT_FAILURE);
    }
    examine_host(&flags);
    grants_read_first();
    log_line(LOG_INFO, "version " SBX_VERSION " is listening on %s", listener_path());
    service_manager_notify("READY=1");
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    bundles_remove();
    return finish(argv[0], &flags, named_config);
}
