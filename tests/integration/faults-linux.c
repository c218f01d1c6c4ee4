/* Preloaded into sbxd: stands in for each libc call by which it, or SQLite, changes a file. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#include "tests/integration/faults.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* SQLite logs a page by two writes, and does the same whichever of them finds the disk full. */
#define FRAME_HEADER_SIZE 24

static struct faults *faults;
static pid_t daemon_process;

__attribute__((constructor)) static void attach(void)
{
    const char *path = getenv(FAULTS_VARIABLE);
    const int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    faults = mmap(NULL, sizeof(*faults), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (faults == MAP_FAILED)
        abort();
    close(fd);
    daemon_process = getpid();
    unsetenv("LD_PRELOAD");
}

static bool counts(int fd, const char *name)
{
    char link[32];
    char path[PATH_MAX] = "";
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    if (*name != '/' && readlink(link, path, sizeof(path) - 1) > 0)
        name = path;
    return strncmp(name, faults->roots[0], strlen(faults->roots[0])) == 0 ||
           strncmp(name, faults->roots[1], strlen(faults->roots[1])) == 0;
}

static bool fails(int fd, const char *name, bool only_kills)
{
    const int first = getpid() == daemon_process ? faults->first : 0;
    if (!first || (only_kills && faults->kind == FAULT_NO_SPACE) || !counts(fd, name) ||
        ++faults->calls < first)
        return false;
    if (faults->kind == FAULT_KILL)
        raise(SIGKILL);
    errno = ENOSPC;
    return true;
}

#define EXPORTED __attribute__((visibility("default")))
#define REAL(call) (__extension__(__typeof__(call) *) dlsym(RTLD_NEXT, #call))
#define WRAP(type, call, parameters, arguments, ...)                                               \
    EXPORTED type call parameters                                                                  \
    {                                                                                              \
        return fails(__VA_ARGS__) ? -1 : REAL(call) arguments;                                     \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
WRAP(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size), fd, "", false)
WRAP(ssize_t, pwrite64, (int fd, const void *data, size_t size, off64_t at), (fd, data, size, at),
     fd, "", size == FRAME_HEADER_SIZE)
WRAP(int, ftruncate64, (int fd, off64_t size), (fd, size), fd, "", false)
WRAP(int, fchmod, (int fd, mode_t mode), (fd, mode), fd, "", false)
WRAP(int, fchmodat, (int fd, const char *name, mode_t mode, int flags), (fd, name, mode, flags), fd,
     name, false)
WRAP(int, futimens, (int fd, const struct timespec times[2]), (fd, times), fd, "", false)
WRAP(int, mkdir, (const char *name, mode_t mode), (name, mode), -1, name, false)
WRAP(int, mkdirat, (int fd, const char *name, mode_t mode), (fd, name, mode), fd, name, false)
WRAP(int, symlinkat, (const char *text, int fd, const char *name), (text, fd, name), fd, name,
     false)
WRAP(int, rename, (const char *from, const char *name), (from, name), -1, name, false)
WRAP(int, renameat, (int at, const char *from, int fd, const char *name), (at, from, fd, name), fd,
     name, false)
WRAP(int, unlink, (const char *name), (name), -1, name, true)
WRAP(int, unlinkat, (int fd, const char *name, int flags), (fd, name, flags), fd, name, true)

static int open_file(int fd, const char *name, int flags, va_list rest)
{
    const mode_t mode =
        flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    return flags & O_CREAT && faccessat(fd, name, F_OK, 0) != 0 && fails(fd, name, false)
               ? -1
               : (int)syscall(SYS_openat, fd, name, flags | O_LARGEFILE, mode);
}

EXPORTED int open64(const char *name, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const int opened = open_file(AT_FDCWD, name, flags, rest);
    va_end(rest);
    return opened;
}

EXPORTED int openat64(int fd, const char *name, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const int opened = open_file(fd, name, flags, rest);
    va_end(rest);
    return opened;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
