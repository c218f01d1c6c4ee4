#include "tests/integration/harness/fixture.h"

#include "src/base/path.h"
#include "src/base/strv.h"
#include "src/base/text.h"
#include "src/os/file.h"
#include "tests/integration/harness/files.h"
#include "tests/integration/harness/system.h"
#include "tests/integration/harness/value.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LOG_SHOWN (6 * KIB)

extern char **environ;

struct fixture fx;
unsigned fixture_limit_s = 150;

static pid_t keeper;
static volatile sig_atomic_t test_pid, stopped_by;

int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void pause_ms(int ms)
{
    poll(NULL, 0, ms);
}

int ms_until(int64_t deadline)
{
    const int64_t left = deadline - now_ms();
    return left > 0 ? (int)left : 0;
}

void pause_before(int64_t deadline)
{
    const int waited = PATIENCE_MS - ms_until(deadline);
    pause_ms(waited < 400 ? 4 + waited / 8 : 54);
}

static const char *tmp_path(void)
{
    return fmt("%s/%s.tmp", SYSTEM_TMP, path_name(fx.root));
}

const char *fixture_tmp(void)
{
    make_directory(tmp_path());
    return tmp_path();
}

bool fixture_owns(pid_t pid)
{
    if (pid == keeper)
        return false;
    for (pid_t ancestor = pid; ancestor > 1; ancestor = system_parent(ancestor))
        if (ancestor == keeper)
            return true;
    return system_orphan_in(pid, fx.root);
}

static void name_paths(void)
{
    const char *base = getenv("SBX_TEST_DIR"), *bwrap = getenv("SBX_TEST_BWRAP");
    char *root = keep(path_join(base ? base : "/var/tmp", "sbx-test.XXXXXX"));
    REQUIRE(mkdtemp(root), "cannot create %s: %s", root, strerror(errno));
    root = keep(realpath(root, NULL));
    fx = (struct fixture){
        .root = root,
        .workspace = fmt("%s/ws", root),
        .outside = fmt("%s/outside", root),
        .home = fmt("%s/home", root),
        .socket = fmt("%s/run/sbx/sbx.sock", root),
        .policy = fmt("%s/home/.config/sbx/policy.json", root),
        .state = fmt("%s/home/.local/state/sbx", root),
        .cache = fmt("%s/home/.cache/sbx", root),
        .log = fmt("%s/sbxd.log", root),
        .source = SBX_SOURCE_DIR,
        .build = SBX_BUILD_DIR,
        .sbxd = SBX_BUILD_DIR "/sbxd",
        .sbxctl = SBX_BUILD_DIR "/sbxctl",
        .bwrap = fmt("%s", bwrap ? bwrap : "/usr/bin/bwrap"),
    };
}

static void clear_environment(void)
{
    static const char *const kept[] = {"SBX_TEST_", "ASAN_", "UBSAN_", "LSAN_", "PATH=", "USER="};
    AUTO_STRV struct strv names = {0};
    for (char **entry = environ; *entry; entry++) {
        bool wanted = false;
        for (size_t i = 0; i < COUNT_OF(kept); i++)
            wanted = wanted || text_starts_with(*entry, kept[i]);
        if (!wanted)
            strv_adopt(&names, strndup(*entry, strcspn(*entry, "=")));
    }
    for (size_t i = 0; i < names.count; i++)
        unsetenv(names.items[i]);
}

static void set_environment(void)
{
    clear_environment();
    const char *path = getenv("PATH");
    setenv("PATH", fmt("%s:%s:%s", fx.build, SYSTEM_PATH, path ? path : "/bin"), 1);
    setenv("HOME", fx.home, 1);
    setenv("XDG_CONFIG_HOME", fmt("%s/.config", fx.home), 1);
    setenv("XDG_STATE_HOME", fmt("%s/.local/state", fx.home), 1);
    setenv("XDG_CACHE_HOME", fmt("%s/.cache", fx.home), 1);
    setenv("XDG_RUNTIME_DIR", fmt("%s/run", fx.root), 1);
    setenv("TMPDIR", fmt("%s/tmp", fx.root), 1);
    setenv("SBX_SOCKET", fx.socket, 1);
    setenv("LANG", SYSTEM_LOCALE, 1);
    setenv("TERM", "xterm", 1);
    setenv("USER", "tester", 0);
    setenv("UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1", 0);
}

static void enter_test(void)
{
    umask(022);
    signal(SIGPIPE, SIG_IGN);
    for (int fd = 3; fd < 256; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    static const char *const directories[] = {"ws", "outside", "home", "run", "tmp"};
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        make_directory(fmt("%s/%s", fx.root, directories[i]));
    REQUIRE(chdir(fx.workspace) == 0, "cannot enter %s: %s", fx.workspace, strerror(errno));
    set_environment();
}

static void stop_test(int number)
{
    stopped_by = number;
    if (test_pid > 0)
        kill(test_pid, SIGKILL);
}

static void kill_leftovers(void)
{
    const int64_t deadline = now_ms() + PATIENCE_MS;
    for (bool found = true; found && now_ms() < deadline;) {
        found = false;
        for (const pid_t *pid = system_processes(); *pid; pid++)
            if (fixture_owns(*pid) && kill(*pid, SIGKILL) == 0)
                found = true;
        if (found)
            pause_ms(2);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
}

static void show_log(void)
{
    AUTO_BUF struct buf log = {0};
    if (file_read(fx.log, 64 * MIB, &log) && log.length > 0)
        fprintf(stderr, "--- sbxd printed:\n%s---\n",
                log.data + log.length - min_size(log.length, LOG_SHOWN));
}

/* Reaps orphans as they end, and returns the test's own wait status. */
static int await_test(void)
{
    static const int stops[] = {SIGALRM, SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(stops); i++)
        signal(stops[i], stop_test);
    alarm(fixture_limit_s);
    int status = 0;
    while (wait(&status) != test_pid)
        continue;
    test_pid = 0;
    return status;
}

_Noreturn static void keep_test(void)
{
    const int status = await_test();
    if (stopped_by == SIGALRM)
        fprintf(stderr, "a test is killed, still running after %u s\n", fixture_limit_s);
    kill_leftovers();
    if (status != 0)
        show_log();
    const bool removed = file_remove_tree(fx.root) && file_remove_tree(tmp_path());
    REQUIRE(removed || status != 0, "cannot remove %s: %s", fx.root, strerror(errno));
    if (WIFSIGNALED(status)) {
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
    }
    _exit(WEXITSTATUS(status));
}

void fixture_set_up(void)
{
    name_paths();
    keeper = getpid();
    system_adopt_orphans();
    fflush(NULL);
    const pid_t child = fork();
    REQUIRE(child >= 0, "cannot fork: %s", strerror(errno));
    test_pid = child;
    if (child > 0)
        keep_test();
    enter_test();
}
