/* Walks the process tree in /proc. */
#include "daemon/init/linux/tree.h"

#include "src/os/fd.h"
#include "src/os/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* More than a kernel holds, so that a walk racing with forks still ends. */
#define PIDS_MAX (4 * MIB)

static void add(struct pids *pids, pid_t pid)
{
    if (pids->count == pids->capacity) {
        const size_t capacity = pids->capacity ? pids->capacity * 2 : 64;
        pid_t *items = capacity > PIDS_MAX ? NULL : realloc(pids->items, capacity * sizeof(*items));
        if (!items)
            return;
        pids->items = items;
        pids->capacity = capacity;
    }
    pids->items[pids->count++] = pid;
}

bool tree_any_thread(pid_t pid, bool (*visit)(pid_t pid, pid_t thread, void *context),
                     void *context)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(threads));)
        found =
            entry->d_name[0] != '.' && visit(pid, (pid_t)strtol(entry->d_name, NULL, 10), context);
    closedir(threads);
    return found;
}

static bool add_children(pid_t pid, pid_t thread, void *pids)
{
    char path[96];
    AUTO_BUF struct buf text = {0};
    snprintf(path, sizeof(path), "/proc/%d/task/%d/children", pid, thread);
    file_read(path, 32 * MIB, &text);
    char *next = text.data;
    for (long child; next && (child = strtol(next, &next, 10)) > 0;)
        add(pids, (pid_t)child);
    return false;
}

struct pids tree_collect(pid_t session)
{
    struct pids pids = {0};
    add_children(getpid(), getpid(), &pids);
    for (size_t i = pids.count; session && i-- > 0;)
        if (getsid(pids.items[i]) != session)
            pids.items[i] = pids.items[--pids.count];
    for (size_t i = 0; i < pids.count; i++)
        tree_any_thread(pids.items[i], add_children, &pids);
    return pids;
}

bool tree_read(pid_t pid, const char *name, char *text, size_t size)
{
    char path[96];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t got = fd < 0 ? -1 : read(fd, text, size - 1);
    text[got < 0 ? 0 : got] = '\0';
    return got >= 0;
}

unsigned long long tree_field(const char *text, const char *key, int base)
{
    const char *found = strstr(text, key);
    return found ? strtoull(found + strlen(key), NULL, base) : 0;
}
