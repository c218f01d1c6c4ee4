/* Tells whether a command is waiting for input, from the system calls that it is blocked in. */
#include "daemon/init/linux/memory.h"
#include "daemon/init/linux/tree.h"
#include "daemon/init/platform.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

static bool is_input(pid_t thread, uint64_t fd, const struct stat *input)
{
    char path[64];
    struct stat info;
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", thread, (int)fd);
    if (stat(path, &info) != 0)
        return false;
    const bool dev_tty = S_ISCHR(info.st_mode) && info.st_rdev == makedev(5, 0);
    return dev_tty || (info.st_dev == input->st_dev && info.st_ino == input->st_ino);
}

static bool polls(pid_t thread, const uint64_t *args, const struct stat *input)
{
    struct pollfd entries[64];
    const ssize_t got = memory_read(thread, args[0], entries,
                                    min_size(args[1], COUNT_OF(entries)) * sizeof(*entries));
    for (ssize_t i = 0; i < got / (ssize_t)sizeof(*entries); i++)
        if ((entries[i].events & POLLIN) && is_input(thread, (uint64_t)entries[i].fd, input))
            return true;
    return false;
}

static bool selects(pid_t thread, const uint64_t *args, const struct stat *input)
{
    uint64_t readable = 0;
    if (!args[1] || memory_read(thread, args[1], &readable, sizeof(readable)) <= 0)
        return false;
    for (uint64_t fd = 0; fd < min_size(args[0], 64); fd++)
        if ((readable >> fd & 1) && is_input(thread, fd, input))
            return true;
    return false;
}

static bool epolls(pid_t thread, const uint64_t *args, const struct stat *input)
{
    char name[32];
    char text[8 * KIB];
    snprintf(name, sizeof(name), "fdinfo/%d", (int)args[0]);
    tree_read(thread, name, text, sizeof(text));
    for (const char *line = text; (line = strstr(line, "tfd:")); line++)
        if ((tree_field(line, "events:", 16) & POLLIN) &&
            is_input(thread, tree_field(line, "tfd:", 10), input))
            return true;
    return false;
}

/* A thread that cannot be inspected may be waiting, unless it is just starting or exiting. */
static bool is_asleep(pid_t thread)
{
    char status[4 * KIB];
    return tree_read(thread, "status", status, sizeof(status)) && strstr(status, "\nState:\tS") &&
           strstr(status, "\nVmSize:");
}

static bool thread_waits(pid_t pid, pid_t thread, void *input)
{
    (void)pid;
    char text[256];
    if (!tree_read(thread, "syscall", text, sizeof(text)))
        return (errno == EPERM || errno == EACCES) && is_asleep(thread);
    char *next = text;
    const long number = strtol(text, &next, 10);
    if (next == text)
        return false;
    uint64_t args[2];
    for (size_t i = 0; i < COUNT_OF(args); i++)
        args[i] = strtoull(next, &next, 16);

    switch (number) {
    case SYS_read:
    case SYS_readv:
    case SYS_splice:
        return is_input(thread, args[0], input);
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll:
        return polls(thread, args, input);
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
        return selects(thread, args, input);
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return epolls(thread, args, input);
    default:
        return false;
    }
}

bool platform_wants_input(pid_t session, const struct stat *input)
{
    const struct pids pids = tree_collect(session);
    bool waits = false;
    for (size_t i = 0; !waits && i < pids.count; i++)
        waits = tree_any_thread(pids.items[i], thread_waits, (void *)input);
    free(pids.items);
    return waits;
}
