#include "tests/integration/harness/daemon.h"

#include "src/os/fd.h"
#include "tests/integration/harness/command.h"
#include "tests/integration/harness/files.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static struct process *sbxd;
static bool ever_started;

/* A connection that it has accepted and closed again leaves no trace in its counters. */
static bool serving(void)
{
    REQUIRE(process_running(sbxd), "sbxd ended at start-up: %.3000s", read_file(fx.log));
    AUTO_CLOSE int fd = client_dial(fx.socket);
    return fd >= 0 && shutdown(fd, SHUT_WR) == 0 &&
           poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE_MS) > 0;
}

void write_policy(const char *policy)
{
    write_file(fx.policy, tighten(policy));
}

const char *tuned_policy(const char *settings)
{
    return fmt("{'version':1,'daemon':{%s}}", settings);
}

void daemon_start_with(struct daemon_options options)
{
    REQUIRE(!sbxd, "a daemon is already running");
    if (options.policy)
        write_policy(options.policy);
    AUTO_STRV struct strv argv = {0};
    strv_add(&argv, options.program ? options.program : fx.sbxd);
    if (options.bwrap || getenv("SBX_TEST_BWRAP"))
        STRV_ADD(&argv, "--bwrap", options.bwrap ? options.bwrap : fx.bwrap);
    if (options.args)
        strv_add_array(&argv, options.args);
    sbxd = spawn(.argv = (const char *const *)argv.items, .env = options.env, .cwd = fx.root,
                 .log = fx.log, .hook = options.hook);
    ever_started = true;
    WAIT_FOR(serving());
}

void daemon_ensure(void)
{
    if (ever_started)
        return;
    AUTO_CLOSE int fd = client_dial(fx.socket);
    if (fd < 0)
        daemon_start();
}

pid_t daemon_pid(void)
{
    daemon_ensure();
    REQUIRE(sbxd, "no daemon is running");
    return process_pid(sbxd);
}

/* Whether the fixture's socket is open, and was opened by `pid`. */
static bool is_served_by(pid_t pid)
{
    AUTO_CLOSE int fd = client_dial(fx.socket);
    uid_t uid = 0;
    pid_t peer = 0;
    return fd >= 0 && fd_peer(fd, &uid, &peer) && peer == pid;
}

struct run daemon_end(int signal)
{
    const pid_t pid = daemon_pid();
    if (signal && process_running(sbxd))
        kill(pid, signal);
    const struct run run = process_finish(sbxd);
    sbxd = NULL;
    /* A child that it had forked holds its descriptors until that child's exec. */
    if (run.signal)
        WAIT_FOR(!is_served_by(pid));
    return run;
}

static void check_log(const char *path)
{
    const char *log = access(path, R_OK) == 0 ? read_file(path) : "";
    REQUIRE(!sanitizer_reported(log), "a sanitizer reported: %.6000s", log);
}

void daemon_stop(void)
{
    const struct run run = daemon_end(SIGTERM);
    check_log(fx.log);
    REQUIRE(run.exit_code == 0, "sbxd ended with exit code %d, signal %d", run.exit_code,
            run.signal);
}

void daemon_reload(const char *policy)
{
    const int64_t before = int_at(daemon_status(), "policy.generation");
    write_policy(policy);
    kill(daemon_pid(), SIGHUP);
    WAIT_FOR(int_at(daemon_status(), "policy.generation") > before);
}

static void stop_autostarted(void)
{
    AUTO_CLOSE int fd = client_dial(fx.socket);
    uid_t uid = 0;
    pid_t pid = 0;
    if (fd < 0 || !fd_peer(fd, &uid, &pid) || !strstr(system_command_line(pid), "sbxd"))
        return;
    kill(pid, SIGTERM);
    WAIT_FOR(!system_alive(pid));
}

void daemon_release(void)
{
    if (sbxd)
        daemon_stop();
    stop_autostarted();
    check_log(fx.log);
    check_log(fmt("%s/sbxd.log", fx.state));
}
