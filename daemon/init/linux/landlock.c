/* Builds and applies the Landlock rulesets. */
#include "daemon/init/linux/landlock.h"

#include "daemon/init/control.h"
#include "src/os/fd.h"
#include "src/os/mount-linux.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's ABI, spelt out because distributions' headers lag behind it. */
enum {
    ACCESS_WRITE_FILE = 1 << 1,
    ACCESS_REFER = 1 << 13,
    ACCESS_RESOLVE_UNIX = 1 << 16,
    SCOPE_ABSTRACT_UNIX = 1 << 0,
    SCOPE_ABI = 6,
    RULE_PATH_BENEATH = 1,
};

/* An older kernel accepts the members that it does not know while they are 0. */
struct handled {
    uint64_t files, network, scopes;
};

struct __attribute__((packed)) beneath {
    uint64_t access;
    int32_t fd;
};

static bool add_rule(int ruleset, int fd, uint64_t access)
{
    const struct beneath rule = {access, fd};
    return syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0) == 0;
}

/* A path that is not there needs no rule. */
static bool allow(int ruleset, const char *path, uint64_t access)
{
    AUTO_CLOSE int fd = mount_reach(AT_FDCWD, path);
    return fd < 0 || add_rule(ruleset, fd, access);
}

/* Where the overlay could not be mounted, the path is still the host's, and read-only. */
static bool allow_overlay(int ruleset, const char *path)
{
    AUTO_CLOSE int fd = mount_reach(AT_FDCWD, path);
    return fd < 0 || mount_is_read_only(fd) || add_rule(ruleset, fd, ACCESS_WRITE_FILE);
}

/* A writable directory gets no rule, which would make moving a file into it fail. connect() still
 * reaches its sockets. */
static bool allow_socket(int ruleset, const char *path)
{
    AUTO_CLOSE int fd = mount_reach(AT_FDCWD, path);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0)
        return true;
    const bool fits = S_ISSOCK(file.st_mode) || (S_ISDIR(file.st_mode) && mount_is_read_only(fd));
    return !fits || add_rule(ruleset, fd, ACCESS_RESOLVE_UNIX);
}

/* Any ruleset forbids renames between directories unless they are allowed again. */
static int make_ruleset(uint64_t files, uint64_t scopes)
{
    const struct handled handled = {.files = files | ACCESS_REFER, .scopes = scopes};
    AUTO_CLOSE int ruleset =
        (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    return ruleset >= 0 && allow(ruleset, "/", ACCESS_REFER) ? fd_take(&ruleset) : -1;
}

static void enforce(int ruleset, bool complete)
{
    if (ruleset < 0 || !complete || syscall(SYS_landlock_restrict_self, ruleset, 0) != 0)
        fail_setup("cannot apply the Landlock rules");
}

void landlock_scope(const struct settings *settings)
{
    if (settings->config.landlock < SCOPE_ABI || !(settings->config.flags & CONTROL_HOST_NETWORK))
        return;
    AUTO_CLOSE int ruleset = make_ruleset(0, SCOPE_ABSTRACT_UNIX);
    enforce(ruleset, true);
}

void landlock_apply(const struct settings *settings)
{
    const bool datagrams = settings->config.flags & CONTROL_DATAGRAMS;
    if (settings->config.landlock == 0 && !datagrams)
        return;
    AUTO_CLOSE int ruleset = make_ruleset(ACCESS_WRITE_FILE | (datagrams ? ACCESS_RESOLVE_UNIX : 0),
                                          datagrams ? SCOPE_ABSTRACT_UNIX : 0);
    bool ok = ruleset >= 0;
    for (char *const *root = settings->roots; ok && *root; root++)
        ok = allow(ruleset, *root, ACCESS_WRITE_FILE);
    for (char *const *overlay = settings->overlays; ok && *overlay; overlay++)
        ok = allow_overlay(ruleset, *overlay);
    for (char *const *socket = settings->sockets; ok && datagrams && *socket; socket++)
        ok = allow_socket(ruleset, *socket);
    enforce(ruleset, ok);
}
