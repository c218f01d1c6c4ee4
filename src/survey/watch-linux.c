#include "src/survey/watch.h"

#include "src/base/strv.h"
#include "src/os/fd.h"
#include "src/os/inotify-linux.h"
#include "src/policy/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <poll.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#define DIRECTORY_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF | IN_ATTRIB | IN_ONLYDIR)
#define FILE_EVENTS (IN_ATTRIB | IN_MOVE_SELF)
#define READS_MAX 64 /* in one poll; more counts as an overflow */

/* One watched inode. */
struct watched {
    int id;
    bool used, listing;
    struct strv names, transient;
};

struct watch {
    int inotify, mounts;
    struct watched *inodes; /* by id, which the kernel hands out in rising order */
    size_t count, capacity;
    json_t *directories; /* path to id, within one survey */
    bool unreliable, exhausted;
};

struct watch *watch_new(void)
{
    struct watch *watch = calloc(1, sizeof(*watch));
    if (!watch)
        return NULL;
    watch->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    watch->mounts = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    if (watch->inotify >= 0 && watch->mounts >= 0)
        return watch;
    watch_free(watch);
    return NULL;
}

static void clear_watched(struct watched *watched)
{
    strv_free(&watched->names);
    strv_free(&watched->transient);
    watched->used = watched->listing = false;
}

void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    for (size_t i = 0; i < watch->count; i++)
        clear_watched(&watch->inodes[i]);
    fd_close(&watch->inotify);
    fd_close(&watch->mounts);
    inotify_refund(watch->count);
    free(watch->inodes);
    free(watch);
}

int watch_descriptor(const struct watch *watch)
{
    return watch ? watch->inotify : -1;
}

bool watch_is_unreliable(const struct watch *watch)
{
    return !watch || watch->unreliable;
}

void watch_distrust(struct watch *watch)
{
    if (watch)
        watch->unreliable = true;
}

void watch_begin(struct watch *watch)
{
    if (!watch)
        return;
    for (size_t i = 0; i < watch->count; i++)
        clear_watched(&watch->inodes[i]);
    watch->directories = json_object();
    watch->unreliable = false;
}

void watch_end(struct watch *watch)
{
    if (!watch)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < watch->count; i++) {
        struct watched *watched = &watch->inodes[i];
        watch->unreliable |= watched->names.failed;
        if (watched->used && !watch->exhausted) {
            watch->inodes[kept++] = *watched;
        } else {
            inotify_rm_watch(watch->inotify, watched->id);
            clear_watched(watched);
        }
    }
    inotify_refund(watch->count - kept);
    watch->count = kept;
    json_decref(watch->directories);
    watch->directories = NULL;
}

static int compare_id(const void *id, const void *watched)
{
    return *(const int *)id - ((const struct watched *)watched)->id;
}

static struct watched *find(const struct watch *watch, int id)
{
    return watch->count
               ? bsearch(&id, watch->inodes, watch->count, sizeof(struct watched), compare_id)
               : NULL;
}

static struct watched *append(struct watch *watch, int id)
{
    if (watch->count && id < watch->inodes[watch->count - 1].id)
        return NULL;
    if (watch->count == watch->capacity) {
        const size_t capacity = watch->capacity ? watch->capacity * 2 : 32;
        struct watched *inodes = realloc(watch->inodes, capacity * sizeof(*inodes));
        if (!inodes)
            return NULL;
        watch->inodes = inodes;
        watch->capacity = capacity;
    }
    if (!inotify_charge(INOTIFY_PLAN))
        return NULL;
    watch->inodes[watch->count] = (struct watched){.id = id};
    return &watch->inodes[watch->count++];
}

static struct watched *add(struct watch *watch, const char *path, uint32_t events)
{
    if (!watch)
        return NULL;
    watch->unreliable |= watch->exhausted;
    if (watch->exhausted)
        return NULL;
    const int id = inotify_add_watch(watch->inotify, path, events | IN_DONT_FOLLOW | IN_MASK_ADD);
    /* What is gone was seen to go by the watch on its parent. */
    if (id < 0 && (errno == ENOENT || errno == ENOTDIR))
        return NULL;
    const bool full = id < 0 && errno == ENOSPC;
    struct watched *watched = id < 0 ? NULL : find(watch, id);
    if (id >= 0 && !watched)
        watched = append(watch, id);
    watch->exhausted = full || (id >= 0 && !watched);
    if (!watched || !inotify_sees_all_changes(path)) {
        watch->unreliable = true;
        return NULL;
    }
    watched->used = true;
    return watched;
}

static struct watched *add_directory(struct watch *watch, const char *path)
{
    if (!watch)
        return NULL;
    const json_t *known = json_object_get(watch->directories, path);
    if (known)
        return find(watch, (int)json_integer_value(known));
    struct watched *watched = add(watch, path, DIRECTORY_EVENTS);
    json_object_set_new_nocheck(watch->directories, path, json_integer(watched ? watched->id : 0));
    return watched;
}

void watch_entry(struct watch *watch, const char *directory, const char *name)
{
    struct watched *watched = add_directory(watch, directory);
    if (watched)
        strv_add_unique(&watched->names, name);
}

void watch_transient(struct watch *watch, const char *directory, const char *name)
{
    struct watched *watched = add_directory(watch, directory);
    if (watched)
        strv_add(&watched->transient, name);
}

void watch_file(struct watch *watch, const char *path, bool contents)
{
    /* A file that cannot be read cannot be watched, nor linked to by anyone but its owner. */
    if (watch && (contents || access(path, R_OK) == 0))
        add(watch, path, FILE_EVENTS | (contents ? IN_MODIFY : 0));
}

void watch_listing(struct watch *watch, const char *path)
{
    struct watched *watched = add_directory(watch, path);
    if (watched)
        watched->listing = true;
}

static void assume_all_changed(struct watch_news *news)
{
    *news = (struct watch_news){
        .changed = true, .touched = true, .new_directory = true, .displaced = true};
}

static void note(struct watch *watch, const struct inotify_event *event, struct watch_news *news)
{
    if (event->mask & (IN_Q_OVERFLOW | IN_UNMOUNT))
        assume_all_changed(news);
    struct watched *watched = find(watch, event->wd);
    if (!watched)
        return;
    const char *name = event->len ? event->name : "";
    const bool directory = event->mask & IN_ISDIR;
    const bool named =
        strv_contains(&watched->names, name) || (watched->listing && secrets_is_sought(name));
    const bool any = strv_contains(&watched->names, WATCH_ANY_ENTRY);
    news->changed |= named || any || !event->len;
    news->touched |= named || any;
    if (!named)
        return;
    const bool lasting = directory && !strv_contains(&watched->transient, name);
    news->new_directory |= lasting && !(event->mask & IN_ATTRIB);
    news->displaced |=
        (event->mask & IN_MOVED_FROM) || (lasting && (event->mask & (IN_DELETE | IN_MOVED_TO)));
}

struct watch_news watch_poll(struct watch *watch)
{
    struct watch_news news = {0};
    if (!watch)
        return news;
    struct pollfd sources[] = {{watch->inotify, POLLIN, 0}, {watch->mounts, POLLPRI, 0}};
    if (poll(sources, COUNT_OF(sources), 0) < 0 || sources[1].revents)
        assume_all_changed(&news);
    for (int reads = 0; sources[0].revents; reads++) {
        _Alignas(struct inotify_event) char events[16 * KIB];
        const ssize_t got = read(watch->inotify, events, sizeof(events));
        if (got < 0 && errno == EAGAIN)
            break;
        if (got <= 0 || reads == READS_MAX) {
            assume_all_changed(&news);
            break;
        }
        for (size_t at = 0; at < (size_t)got;) {
            const struct inotify_event *event = (const void *)(events + at);
            note(watch, event, &news);
            at += sizeof(*event) + event->len;
        }
    }
    return news;
}
