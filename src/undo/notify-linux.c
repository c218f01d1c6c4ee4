#include "src/undo/notify.h"

#include "src/os/fd.h"
#include "src/os/inotify-linux.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

/* A write through a mapping shows only when the file is closed. */
#define EVENTS                                                                                     \
    (IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE_SELF |     \
     IN_DELETE_SELF | IN_ONLYDIR)
#define PATHS_MAX 20000

static atomic_size_t watches; /* of all workspaces */

struct notify {
    int inotify;
    size_t budget;
    json_t *paths;   /* of each watched directory, by its number in decimal */
    bool incomplete; /* some directory has no watch, or one that misses changes */
};

struct notify *notify_new(void)
{
    struct notify *notify = calloc(1, sizeof(*notify));
    if (!notify)
        return NULL;
    *notify = (struct notify){.inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                              .budget = inotify_user_watches() / 4,
                              .paths = json_object()};
    if (notify->inotify >= 0 && notify->paths)
        return notify;
    notify_free(notify);
    return NULL;
}

/* Gives up every watch. Part of a tree is of no use, and other workspaces may need them. */
static void give_up(struct notify *notify)
{
    watches -= json_object_size(notify->paths);
    json_object_clear(notify->paths);
    fd_close(&notify->inotify);
    notify->incomplete = true;
}

void notify_free(struct notify *notify)
{
    if (!notify)
        return;
    give_up(notify);
    json_decref(notify->paths);
    free(notify);
}

void notify_watch(struct notify *notify, int directory, const char *path)
{
    char text[32];
    if (!notify || notify->incomplete)
        return;
    snprintf(text, sizeof(text), "/proc/self/fd/%d", directory);
    const int id = watches < notify->budget && inotify_sees_all_changes(text)
                       ? inotify_add_watch(notify->inotify, text, EVENTS)
                       : -1;
    const size_t before = json_object_size(notify->paths);
    snprintf(text, sizeof(text), "%d", id);
    if (id < 0 || json_object_set_new(notify->paths, text, json_string_nocheck(path)) != 0)
        give_up(notify);
    else
        watches += json_object_size(notify->paths) - before;
}

bool notify_is_quiet(const struct notify *notify)
{
    return notify && !notify->incomplete &&
           poll(&(struct pollfd){notify->inotify, POLLIN, 0}, 1, 0) == 0;
}

/* False if the event calls for comparing everything. */
static bool note(struct notify *notify, const struct inotify_event *event, json_t *paths)
{
    char path[PATH_MAX + NAME_MAX + 2];
    snprintf(path, sizeof(path), "%d", event->wd);
    const char *directory = json_string_value(json_object_get(notify->paths, path));
    const bool is_root = directory && !directory[0];
    if (event->mask & IN_IGNORED)
        watches -= json_object_del(notify->paths, path) == 0;
    if (!directory || event->len == 0)
        return !(event->mask & (IN_Q_OVERFLOW | IN_UNMOUNT)) && !is_root;
    snprintf(path, sizeof(path), "%s%s%s", directory, is_root ? "" : "/", event->name);
    const bool deep = ((event->mask & IN_ISDIR) && !(event->mask & IN_ATTRIB)) ||
                      json_is_true(json_object_get(paths, path));
    return json_object_size(paths) < PATHS_MAX &&
           json_object_set_new_nocheck(paths, path, json_boolean(deep)) == 0;
}

bool notify_read(struct notify *notify, json_t *paths)
{
    if (!notify || notify->incomplete)
        return false;
    bool complete = true;
    /* The kernel queues at most 16,384 events. Any more come from a command that still runs. */
    for (int reads = 0; reads < 256; reads++) {
        _Alignas(struct inotify_event) char events[16 * KIB];
        const ssize_t got = read(notify->inotify, events, sizeof(events));
        if (got <= 0)
            return complete && errno == EAGAIN;
        for (size_t at = 0; at < (size_t)got;) {
            const struct inotify_event *event = (const void *)(events + at);
            complete &= note(notify, event, paths);
            at += sizeof(*event) + event->len;
        }
    }
    return false;
}
