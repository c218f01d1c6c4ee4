#include "src/enforce/cgroup.h"

#include "src/base/path.h"
#include "src/base/text.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOUNTS "/sys/fs/cgroup"
#define PREFIX "sbx-"

static bool write_in(const char *directory, const char *name, const char *text)
{
    AUTO_FREE char *path = path_join(directory, name);
    return path && file_write(path, text);
}

static bool write_number(const char *directory, const char *name, uint64_t number)
{
    char text[24];
    snprintf(text, sizeof(text), "%llu", (unsigned long long)number);
    return write_in(directory, name, text);
}

/* The daemon's own group in the hierarchy that /proc lists under `key`. */
static char *own_group(const char *mount, const char *key)
{
    AUTO_BUF struct buf table = {0};
    buf_putc(&table, '\n');
    file_read("/proc/self/cgroup", 64 * KIB, &table);
    const char *line = strstr(buf_text(&table), key);
    if (!line)
        return NULL;
    line += strlen(key);
    struct buf path = {0};
    buf_printf(&path, "%s%.*s", mount, (int)strcspn(line, "\n"), line);
    return buf_take(&path);
}

/* A group that holds other processes is a login's or another service's, not ours to divide. */
static bool is_alone_in(const char *group)
{
    AUTO_FREE char *path = path_join(group, "cgroup.procs");
    AUTO_BUF struct buf members = {0};
    char *rest = NULL;
    return path && file_read(path, 64 * KIB, &members) &&
           strtol(buf_text(&members), &rest, 10) == getpid() && strcmp(rest, "\n") == 0;
}

static struct cgroups open_unified(void)
{
    struct cgroups cgroups = {.version = 2, .root = own_group(MOUNTS, "\n0::")};
    AUTO_FREE char *leaf = cgroups.root ? path_join(cgroups.root, "daemon") : NULL;
    if (leaf && access(MOUNTS "/cgroup.controllers", F_OK) == 0 && is_alone_in(cgroups.root) &&
        (mkdir(leaf, 0755) == 0 || errno == EEXIST) && write_in(leaf, "cgroup.procs", "0")) {
        cgroups.memory = write_in(cgroups.root, "cgroup.subtree_control", "+memory");
        cgroups.processes = write_in(cgroups.root, "cgroup.subtree_control", "+pids");
    }
    return cgroups;
}

static struct cgroups open_legacy(void)
{
    struct cgroups cgroups = {.version = 1, .root = own_group(MOUNTS "/pids", ":pids:")};
    cgroups.processes = cgroups.root && geteuid() == 0 && access(cgroups.root, W_OK) == 0;
    return cgroups;
}

static void sweep(const char *root)
{
    DIR *listing = opendir(root);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const long owner = text_starts_with(entry->d_name, PREFIX)
                               ? strtol(entry->d_name + strlen(PREFIX), NULL, 10)
                               : 0;
        if (owner > 0 && (owner == getpid() || (kill((pid_t)owner, 0) != 0 && errno == ESRCH)))
            unlinkat(dirfd(listing), entry->d_name, AT_REMOVEDIR);
    }
    closedir(listing);
}

struct cgroups cgroups_open(void)
{
    struct cgroups (*const kinds[])(void) = {open_unified, open_legacy};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct cgroups cgroups = kinds[i]();
        if (cgroups.memory || cgroups.processes) {
            sweep(cgroups.root);
            return cgroups;
        }
        free(cgroups.root);
    }
    return (struct cgroups){0};
}

static bool set_limits(const char *group, struct limits limits)
{
    /* Swap would let a command pass its memory limit; a kernel without swap has no such file. */
    return (!limits.processes || write_number(group, "pids.max", limits.processes)) &&
           (!limits.memory || (write_number(group, "memory.max", limits.memory) &&
                               (write_in(group, "memory.swap.max", "0") || errno == ENOENT)));
}

/* Version 1 moves a lone thread without the global lock that moving a process takes. */
int cgroup_members(const struct cgroups *cgroups, const char *group)
{
    AUTO_FREE char *list = path_join(group, cgroups->version == 1 ? "tasks" : "cgroup.procs");
    return list ? open(list, O_WRONLY | O_CLOEXEC) : -1;
}

char *cgroup_create(const struct cgroups *cgroups, struct limits limits, int *members,
                    struct error *err)
{
    static atomic_ulong serial;
    AUTO_BUF struct buf group = {0};
    buf_printf(&group, "%s/" PREFIX "%ld-%lu", cgroups->root, (long)getpid(), ++serial);
    if (!group.failed && mkdir(group.data, 0755) == 0 && set_limits(group.data, limits) &&
        (*members = cgroup_members(cgroups, group.data)) >= 0)
        return buf_take(&group);
    error_format(err, ERROR_EXECUTION,
                 "cannot make the cgroup %s that enforces `limits`: %s; nothing ran",
                 buf_text(&group), strerror(errno));
    rmdir(buf_text(&group));
    return NULL;
}
