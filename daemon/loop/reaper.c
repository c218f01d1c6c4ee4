/* Reaps the daemon's children after SIGCHLD, and kills the orphans that it inherits as a subreaper.
 */
#include "daemon/loop/reaper.h"

#include "daemon/loop/event.h"
#include "src/os/fd.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

#define ORPHANS_PER_SWEEP 512

static struct link awaited;

/* Supervisors are children of workers, and the kernel hands orphans to the first thread. */
static int orphan_list = -1;

/* Children of the program that became the daemon, which are not ours to kill. */
static pid_t inherited[ORPHANS_PER_SWEEP];
static size_t inherited_count;

static size_t list_orphans(pid_t *pids)
{
    char text[ORPHANS_PER_SWEEP * 8];
    const ssize_t got = orphan_list < 0 ? 0 : pread(orphan_list, text, sizeof(text) - 1, 0);
    text[got < 0 ? 0 : got] = '\0';
    size_t count = 0;
    /* Each number ends in a space, so one that was cut short is left for the next sweep. */
    for (char *next = text; count < ORPHANS_PER_SWEEP; count++)
        if ((pids[count] = (pid_t)strtol(next, &next, 10)) <= 0 || *next != ' ')
            break;
    return count;
}

static pid_t *find_inherited(pid_t pid)
{
    for (size_t i = 0; i < inherited_count; i++)
        if (inherited[i] == pid)
            return &inherited[i];
    return NULL;
}

/* Returns whether any that were killed have yet to die. Each death brings another sweep. */
static bool sweep_orphans(struct deferred_call *again)
{
    pid_t pids[ORPHANS_PER_SWEEP];
    bool dying = false;
    for (size_t i = list_orphans(pids); i-- > 0;) {
        pid_t *spared = find_inherited(pids[i]);
        const bool reaped = waitpid(pids[i], NULL, WNOHANG) != 0;
        if (spared && reaped)
            *spared = 0;
        else if (!spared)
            dying |= reaped || kill(pids[i], SIGKILL) == 0;
        if (reaped)
            deferred_schedule(again);
    }
    return dying;
}

static void check(struct deferred_call *again)
{
    LIST_EACH (child, &awaited, struct child, link)
        child->reaped = child->reaped || waitpid(child->pid, &child->status, WNOHANG) != 0;
    const bool orphans = sweep_orphans(again);
    LIST_EACH (child, &awaited, struct child, link) {
        /* A supervisor that exits by itself leaves nothing, so it need not wait for others'. */
        if (!child->reaped || (orphans && child->status != 0))
            continue;
        list_remove(&child->link);
        child->exited(child);
    }
}

static struct deferred_call checking = {.run = check};

static void on_child(uv_signal_t *handle, int number)
{
    (void)handle, (void)number;
    deferred_schedule(&checking);
}

bool reaper_start(bool adopts)
{
    static uv_signal_t handle;
#ifdef __linux__
    char path[64];
    snprintf(path, sizeof(path), "/proc/self/task/%d/children", (int)getpid());
    orphan_list = adopts ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    inherited_count = list_orphans(inherited);
    if (orphan_list >= 0)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
#else
    (void)adopts;
#endif
    return uv_signal_init(uv_default_loop(), &handle) == 0 &&
           uv_signal_start(&handle, on_child, SIGCHLD) == 0;
}

void reaper_await(struct child *child)
{
    list_append(&awaited, &child->link);
    deferred_schedule(&checking);
}

static void free_child(struct child *child)
{
    free(child);
}

void reaper_forget(struct child *child)
{
    list_remove(&child->link);
    struct child *stray = child->reaped ? NULL : malloc(sizeof(*stray));
    if (stray) {
        *stray = (struct child){.pid = child->pid, .exited = free_child};
        reaper_await(stray);
    }
}
