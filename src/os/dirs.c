/* Finds sbx's directories, socket and companion programs from the environment. */
#include "src/os/dirs.h"

#include "src/base/buf.h"
#include "src/base/path.h"

#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

static char *tidy_join(const char *directory, const char *name)
{
    AUTO_FREE char *joined = directory ? path_join(directory, name) : NULL;
    return joined ? path_tidy(joined) : NULL;
}

char *dirs_home(void)
{
    const char *home = absolute_variable("HOME");
    if (home)
        return path_tidy(home);
    const struct passwd *user = getpwuid(geteuid());
    return user && user->pw_dir[0] == '/' ? path_tidy(user->pw_dir) : NULL;
}

static char *base_directory(const char *variable, const char *under_home)
{
    const char *base = absolute_variable(variable);
    if (base)
        return tidy_join(base, "sbx");
    AUTO_FREE char *home = dirs_home();
    return tidy_join(home, under_home);
}

char *dirs_config(void)
{
    return base_directory("XDG_CONFIG_HOME", ".config/sbx");
}

char *dirs_state(void)
{
    return base_directory("XDG_STATE_HOME", ".local/state/sbx");
}

char *dirs_cache(void)
{
    return base_directory("XDG_CACHE_HOME", ".cache/sbx");
}

char *dirs_absolute(const char *path)
{
    if (path[0] == '/')
        return path_tidy(path);
    AUTO_FREE char *current = getcwd(NULL, 0);
    return tidy_join(current, path);
}

char *dirs_socket(const char *given)
{
    const char *path = given ? given : getenv("SBX_SOCKET");
    return path && *path ? dirs_absolute(path) : dirs_default_socket();
}

char *dirs_default_socket(void)
{
    const char *runtime = absolute_variable("XDG_RUNTIME_DIR");
    if (runtime)
        return tidy_join(runtime, "sbx/sbx.sock");
#ifdef __APPLE__
    /* launchd needs a path that is the same at every login and that no periodic cleanup removes. */
    AUTO_FREE char *home = dirs_home();
    return tidy_join(home, "Library/Application Support/sbx/sbx.sock");
#else
    struct buf path = {0};
    buf_printf(&path, "/tmp/sbx-%lu/sbx.sock", (unsigned long)geteuid());
    return buf_take(&path);
#endif
}

bool dirs_socket_address(const char *path, struct sockaddr_un *address, struct error *err)
{
    const size_t length = strlen(path);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (length >= sizeof(address->sun_path))
        return error_set(err, ERROR_INVALID_PARAMS,
                         "the socket path is too long (%zu bytes; the limit is %zu); choose a "
                         "shorter one with --socket or SBX_SOCKET: %s",
                         length, sizeof(address->sun_path) - 1, path);
    memcpy(address->sun_path, path, length + 1);
    return true;
}

char *dirs_self(void)
{
#ifdef __APPLE__
    char path[PATH_MAX];
    uint32_t size = sizeof(path);
    return _NSGetExecutablePath(path, &size) == 0 ? realpath(path, NULL) : NULL;
#else
    return realpath("/proc/self/exe", NULL);
#endif
}

char *dirs_companion(const char *directory, const char *name)
{
    AUTO_FREE char *self = dirs_self();
    AUTO_FREE char *here = self ? path_parent(self) : NULL;
    AUTO_FREE char *beside = here ? path_join(here, name) : NULL;
    char *found = beside ? realpath(beside, NULL) : NULL;
    if (found || !here)
        return found;

    AUTO_BUF struct buf path = {0};
    if (directory[0] != '/') {
        buf_printf(&path, "%s/../", here);
        for (const char *slash = SBX_BINDIR; (slash = strchr(slash, '/')); slash++)
            buf_puts(&path, "../");
    }
    buf_printf(&path, "%s/%s", directory, name);
    return path.failed ? NULL : realpath(path.data, NULL);
}
