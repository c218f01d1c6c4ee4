#include "daemon/sandbox/mask-reads.h"

#include "daemon/loop/event.h"

#include <string.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/inotify.h>
#endif

/* At one time. Together they take the 16,384 events that inotify queues by default. */
#define READS_MAX 16

static int inotify = -1;
static struct poller *poller;
static struct link followed;

#ifdef __linux__
static const struct fact *find_mask(const struct facts *facts, const char *path)
{
    for (size_t i = 0; i < facts->count; i++)
        if (facts->items[i].role == FACT_HIDDEN && strcmp(facts->items[i].path, path) == 0)
            return &facts->items[i];
    return NULL;
}

static void report(int id)
{
    LIST_EACH (reads, &followed, struct mask_reads, link) {
        for (size_t i = 0; i < reads->watches.count; i++) {
            if (reads->watches.items[i].id != id)
                continue;
            const struct mount_step *step =
                &reads->plan->mounts.steps[reads->watches.items[i].step];
            const struct fact *mask = find_mask(&reads->plan->facts, step->path);
            if (mask)
                reads->opened(reads, mask);
            return;
        }
    }
}

static void read_events(void)
{
    _Alignas(struct inotify_event) char events[16 * KIB];
    /* A command that opens a few masks in a loop is reported once for each. */
    int reported[APPLY_WATCHES_MAX] = {0};
    ssize_t got = 0;
    for (int reads = 0; reads < READS_MAX && (got = read(inotify, events, sizeof(events))) > 0;
         reads++) {
        for (size_t at = 0; at < (size_t)got;) {
            const struct inotify_event *event = (const void *)(events + at);
            int *last = &reported[(unsigned)event->wd % COUNT_OF(reported)];
            if ((event->mask & IN_OPEN) && *last != event->wd)
                report(*last = event->wd);
            at += sizeof(*event) + event->len;
        }
    }
}

static int open_instance(void)
{
    return inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}
#else
static void read_events(void)
{
}

static int open_instance(void)
{
    return -1;
}
#endif

static void on_readable(void *context, int events)
{
    (void)context;
    (void)events;
    read_events();
}

void mask_reads_start(void)
{
    inotify = open_instance();
    poller = inotify < 0 ? NULL : poller_new(inotify, on_readable, NULL);
    if (poller)
        poller_want(poller, UV_READABLE);
}

int mask_reads_descriptor(void)
{
    return inotify;
}

void mask_reads_follow(struct mask_reads *reads, struct plan *plan,
                       const struct apply_watches *watches)
{
    mask_reads_forget(reads);
    if (watches->count == 0)
        return;
    reads->plan = plan_hold(plan);
    reads->watches = *watches;
    list_append(&followed, &reads->link);
}

void mask_reads_forget(struct mask_reads *reads)
{
    list_remove(&reads->link);
    plan_release(&reads->plan);
}

void mask_reads_flush(const struct mask_reads *reads)
{
    if (reads->plan)
        read_events();
}
