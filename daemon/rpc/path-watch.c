/* Watches files and the directories above them, but no directory's entries, so that other programs'
 * files never wake the daemon. */
#include "daemon/rpc/path-watch.h"

#include "daemon/loop/event.h"
#include "src/os/fd.h"

#include <string.h>
#include <unistd.h>

#ifdef __linux__
#include <errno.h>
#include <sys/inotify.h>
#endif

#define SETTLE_MS 50
#define POLL_MS 2000

static struct {
    void (*changed)(void);
    struct timer *timer;
    struct poller *poller;
    int fd;
} watch = {.fd = -1};

static void forget(void)
{
    poller_close(&watch.poller);
    fd_close(&watch.fd);
}

#ifdef __linux__
static void on_event(void *unused, int events)
{
    (void)unused, (void)events;
    poller_want(watch.poller, 0);
    timer_set(watch.timer, SETTLE_MS);
}

static bool add(const char *path)
{
    /* An open file that is unlinked reports only the change to its link count. */
    AUTO_FREE char *above = strdup(path);
    if (!above || inotify_add_watch(watch.fd, path, IN_ATTRIB | IN_MOVE_SELF) < 0)
        return false;
    for (char *slash; (slash = strrchr(above, '/')) && slash != above;) {
        *slash = '\0';
        if (inotify_add_watch(watch.fd, above, IN_MOVE_SELF) < 0 && errno != EACCES)
            return false;
    }
    return true;
}

static bool subscribe(const char *first, const char *second)
{
    watch.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watch.fd < 0 || !add(first) || (second && !add(second)) ||
        !(watch.poller = poller_new(watch.fd, on_event, NULL)))
        return false;
    poller_want(watch.poller, UV_READABLE);
    return true;
}
#else
static bool subscribe(const char *first, const char *second)
{
    (void)first, (void)second;
    return false;
}
#endif

static void on_timer(void *unused)
{
    (void)unused;
    watch.changed();
}

bool path_watch_start(void (*changed)(void))
{
    watch.changed = changed;
    return (watch.timer = timer_new(on_timer, NULL)) != NULL;
}

void path_watch_set(const char *first, const char *second)
{
    forget();
    if (subscribe(first, second))
        return;
    forget();
    timer_set(watch.timer, POLL_MS);
}

void path_watch_stop(void)
{
    forget();
    timer_close(&watch.timer);
}
