/* One inotify instance for each tree. A thread empties their queues shortly after anything happens,
 * so that a long build does not overflow them. */
#include "src/index/notify.h"

#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/os/inotify-linux.h"
#include "src/os/thread.h"
#include "src/policy/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

#define ENTRY_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE)
#define LISTING_EVENTS (ENTRY_EVENTS | IN_ATTRIB | IN_MOVE_SELF | IN_ONLYDIR)
/* A write through a mapping shows only when the file is closed. */
#define FILE_EVENTS (LISTING_EVENTS | IN_MODIFY | IN_CLOSE_WRITE)
#define GATHER_US 10000
#define READS_MAX 64 /* in one go; more counts as an overflow */

struct notify {
    struct link link;
    int inotify, mounts;
    void *marks; /* by id, for tsearch */
    size_t watches, names;
    struct link changed;
    struct notify_clock clock;
};

/* Guards all below, every notify and every mark. It is never held across a file system call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct link notifies;
static int queues = -1; /* an epoll descriptor, once the thread runs */
static uint64_t overflows, instances;
static void (*on_change)(void);

static int compare_ids(const void *a, const void *b)
{
    return ((const struct notify_mark *)a)->id - ((const struct notify_mark *)b)->id;
}

static struct notify_mark *find(struct notify *notify, int id)
{
    struct notify_mark **found =
        tfind(&(struct notify_mark){.id = id}, &notify->marks, compare_ids);
    return found ? *found : NULL;
}

static json_t *take_names(struct notify *notify, struct notify_mark *mark)
{
    json_t *names = mark->names;
    notify->names -= json_object_size(names);
    mark->names = NULL;
    return names;
}

/* `name` is NULL for any entry. */
static void note_change(struct notify *notify, struct notify_mark *mark, const char *name)
{
    notify->clock.files++;
    if (!list_linked(&mark->link)) {
        list_append(&notify->changed, &mark->link);
        mark->names = json_object();
    }
    if (name && json_object_get(mark->names, name))
        return;
    if (name && notify->names < NOTIFY_NAMES_MAX &&
        json_object_set_new_nocheck(mark->names, name, json_true()) == 0)
        notify->names++;
    else
        json_decref(take_names(notify, mark));
}

/* The mark no longer has a watch, so its directory has to be read again. */
static void detach(struct notify *notify, struct notify_mark *mark)
{
    tdelete(mark, &notify->marks, compare_ids);
    mark->id = 0;
    mark->stale = true;
    notify->watches--;
    inotify_refund(1);
}

static void note(struct notify *notify, const struct inotify_event *event)
{
    struct notify_mark *mark = find(notify, event->wd);
    if (!mark)
        return;
    const bool entry = event->mask & ENTRY_EVENTS;
    if (event->len == 0 || (event->mask & IN_ISDIR) || (entry && secrets_is_sought(event->name))) {
        mark->stale = true;
        notify->clock.listings++;
    }
    if (mark->level == NOTIFY_FILES || (mark->level == NOTIFY_ENTRIES && entry))
        note_change(notify, mark, event->len && mark->level == NOTIFY_FILES ? event->name : NULL);
    if (event->mask & IN_IGNORED)
        detach(notify, mark);
}

/* False if some events were lost. */
static bool read_events(struct notify *notify)
{
    bool complete = true;
    for (int reads = 0; reads < READS_MAX; reads++) {
        _Alignas(struct inotify_event) char events[16 * KIB];
        const ssize_t got = read(notify->inotify, events, sizeof(events));
        if (got <= 0)
            return complete && errno == EAGAIN;
        for (size_t at = 0; at < (size_t)got;) {
            const struct inotify_event *event = (const void *)(events + at);
            complete &= !(event->mask & IN_Q_OVERFLOW);
            note(notify, event);
            at += sizeof(*event) + event->len;
        }
    }
    return false;
}

static void collect(struct notify *notify)
{
    struct pollfd sources[] = {{notify->inotify, POLLIN, 0}, {notify->mounts, POLLPRI, 0}};
    const uint64_t listings = notify->clock.listings;
    const bool lost =
        poll(sources, COUNT_OF(sources), 0) < 0 || (sources[0].revents && !read_events(notify));
    const bool mounted = sources[1].revents != 0;
    overflows += lost;
    notify->clock.overflows += lost;
    notify->clock.mounts += mounted;
    notify->clock.listings += lost || mounted;
    notify->clock.files += lost || mounted;
    notify->clock.backlog = notify->names >= NOTIFY_BACKLOG;
    if (on_change && sources[0].revents &&
        (notify->clock.backlog || notify->clock.listings != listings))
        on_change();
}

static void *collect_all(void *unused)
{
    for (struct epoll_event event; epoll_wait(queues, &event, 1, -1) >= 0 || errno == EINTR;) {
        usleep(GATHER_US);
        pthread_mutex_lock(&lock);
        LIST_EACH (notify, &notifies, struct notify, link)
            collect(notify);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

void notify_on_change(void (*wake)(void))
{
    on_change = wake;
}

struct notify *notify_new(void)
{
    struct notify *notify = calloc(1, sizeof(*notify));
    if (!notify)
        return NULL;
    *notify = (struct notify){.inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                              .mounts = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC)};
    if (notify->inotify < 0 || notify->mounts < 0) {
        notify_free(notify);
        return NULL;
    }
    pthread_mutex_lock(&lock);
    /* No reading of an earlier instance's clock may equal one of this. */
    notify->clock.listings = notify->clock.files = ++instances << 40;
    /* Without the thread, queues overflow sooner, which only costs time. */
    if (queues < 0 && (queues = epoll_create1(EPOLL_CLOEXEC)) >= 0 &&
        !thread_start(collect_all, NULL, 256 * KIB))
        fd_close(&queues);
    epoll_ctl(queues, EPOLL_CTL_ADD, notify->inotify, &(struct epoll_event){.events = EPOLLIN});
    list_append(&notifies, &notify->link);
    pthread_mutex_unlock(&lock);
    return notify;
}

static void clear_mark(void *mark)
{
    ((struct notify_mark *)mark)->id = 0;
}

void notify_free(struct notify *notify)
{
    if (!notify)
        return;
    pthread_mutex_lock(&lock);
    list_remove(&notify->link);
    epoll_ctl(queues, EPOLL_CTL_DEL, notify->inotify, NULL);
    pthread_mutex_unlock(&lock);
    for (json_t *names = NULL; notify_next(notify, &names);)
        json_decref(names);
    tdestroy(notify->marks, clear_mark);
    fd_close(&notify->inotify);
    fd_close(&notify->mounts);
    inotify_refund(notify->watches);
    free(notify);
}

bool notify_sees_all(int directory)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", directory);
    return inotify_sees_all_changes(path);
}

/* A directory that was moved keeps its id, so the mark of its old name may still hold that. */
static bool attach(struct notify *notify, struct notify_mark *mark, int id)
{
    struct notify_mark *holder = find(notify, id);
    if (holder && holder->level != NOTIFY_LISTING)
        note_change(notify, holder, NULL);
    if (holder) {
        detach(notify, holder);
        notify->clock.listings++;
    }
    if (mark->id) {
        inotify_rm_watch(notify->inotify, mark->id);
        detach(notify, mark);
    }
    if (!inotify_charge(INOTIFY_TREE))
        return false;
    notify->watches++;
    mark->id = id;
    if (tsearch(mark, &notify->marks, compare_ids))
        return true;
    detach(notify, mark);
    return false;
}

enum notify_outcome notify_add(struct notify *notify, struct notify_mark *mark, int directory,
                               enum notify_level level)
{
    char path[32];
    if (!notify) {
        mark->level = level;
        return NOTIFY_SAME;
    }
    snprintf(path, sizeof(path), "/proc/self/fd/%d", directory);
    /* Events that come before the mark has its id are dropped. The caller reads after that. */
    const int id =
        inotify_add_watch(notify->inotify, path,
                          IN_MASK_ADD | (level == NOTIFY_FILES ? FILE_EVENTS : LISTING_EVENTS));
    pthread_mutex_lock(&lock);
    const enum notify_outcome outcome = id < 0                     ? NOTIFY_NO_ROOM
                                        : id == mark->id           ? NOTIFY_SAME
                                        : attach(notify, mark, id) ? NOTIFY_NEW
                                                                   : NOTIFY_NO_ROOM;
    mark->level = level;
    pthread_mutex_unlock(&lock);
    return outcome;
}

void notify_remove(struct notify *notify, struct notify_mark *mark)
{
    pthread_mutex_lock(&lock);
    if (notify && mark->id) {
        inotify_rm_watch(notify->inotify, mark->id);
        detach(notify, mark);
    }
    if (notify) {
        json_decref(take_names(notify, mark));
        notify->clock.listings++;
        notify->clock.files++;
    }
    list_remove(&mark->link);
    mark->level = NOTIFY_LISTING;
    pthread_mutex_unlock(&lock);
}

struct notify_clock notify_collect(struct notify *notify)
{
    if (!notify)
        return (struct notify_clock){0};
    pthread_mutex_lock(&lock);
    collect(notify);
    const struct notify_clock clock = notify->clock;
    pthread_mutex_unlock(&lock);
    return clock;
}

struct notify_mark *notify_next(struct notify *notify, json_t **names)
{
    pthread_mutex_lock(&lock);
    struct link *link = notify ? list_pop(&notify->changed) : NULL;
    struct notify_mark *mark = link ? CONTAINER_OF(link, struct notify_mark, link) : NULL;
    *names = mark ? take_names(notify, mark) : NULL;
    pthread_mutex_unlock(&lock);
    return mark;
}

void notify_read_mounts(const char *root, struct buf *out)
{
    AUTO_BUF struct buf table = {0};
    AUTO_BUF struct buf escaped = {0};
    for (; *root; root++)
        if (strchr(" \t\n\\", *root))
            buf_printf(&escaped, "\\%03o", (unsigned)*root);
        else
            buf_putc(&escaped, *root);
    out->failed |= !file_read("/proc/self/mountinfo", 64 * MIB, &table) || escaped.failed;
    for (char *rest = table.data, *line = NULL; (line = strsep(&rest, "\n"));) {
        char *fields[5];
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            fields[i] = strsep(&line, " ");
        const char *point = fields[4];
        if (point &&
            (path_within(point, buf_text(&escaped)) || path_within(buf_text(&escaped), point)))
            buf_printf(out, "%s %s %s %s\n", fields[0], fields[2], fields[3], point);
    }
}

struct notify_usage notify_usage(void)
{
    pthread_mutex_lock(&lock);
    const struct notify_usage usage = {inotify_used(), inotify_budget(), inotify_room(INOTIFY_TREE),
                                       overflows};
    pthread_mutex_unlock(&lock);
    return usage;
}
