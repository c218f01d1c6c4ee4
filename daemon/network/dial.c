/* Makes staggered connection attempts, as in Happy Eyeballs. */
#include "daemon/network/dial.h"

#include "src/os/fd.h"

#include <errno.h>

#define ATTEMPTS_MAX 8

struct attempt {
    struct dial *dial;
    struct poller *poller; /* NULL unless it is under way */
    int fd;
    bool settled;
};

struct dial {
    struct timer *stagger;
    struct proxy_monitor *proxy;
    struct waker waker;
    struct address addresses[ATTEMPTS_MAX];
    struct attempt attempts[ATTEMPTS_MAX];
    size_t count, started;
    uint16_t port;
    bool inward;
    bool due; /* the next attempt may start */
    struct socket_request *request;
    int error;
};

static void interleave(struct dial *dial, const struct address *addresses, size_t count)
{
    size_t next[2] = {0, 0};
    for (bool v4 = address_is_v4(&addresses[0]); dial->count < min_size(count, ATTEMPTS_MAX);
         v4 = !v4) {
        while (next[v4] < count && address_is_v4(&addresses[next[v4]]) != v4)
            next[v4]++;
        if (next[v4] < count)
            dial->addresses[dial->count++] = addresses[next[v4]++];
    }
}

static void on_stagger(void *context)
{
    struct dial *dial = context;
    dial->due = true;
    waker_wake(dial->waker);
}

struct dial *dial_new(struct proxy_monitor *proxy, const struct address *addresses, size_t count,
                      uint16_t port, bool inward, struct waker waker)
{
    struct dial *dial = malloc(sizeof(*dial));
    if (!dial)
        return NULL;
    *dial = (struct dial){.proxy = proxy, .waker = waker, .port = port, .inward = inward};
    dial->due = true;
    interleave(dial, addresses, count);
    if (!(dial->stagger = timer_new(on_stagger, dial))) {
        free(dial);
        return NULL;
    }
    return dial;
}

static void note_failure(struct dial *dial, int error)
{
    /* ECONNREFUSED is more telling than "no route" from the other address family. */
    if (dial->error != ECONNREFUSED)
        dial->error = error;
    dial->due = true;
}

/* False while the sandbox has yet to supply the socket. */
static bool connect_inward(struct dial *dial, const struct address *address, int *fd)
{
    if (!dial->request)
        dial->request = monitor_ask_socket(dial->proxy, address_is_v4(address) ? AF_INET : AF_INET6,
                                           dial->waker);
    if (dial->request && list_linked(&dial->request->link))
        return false;
    *fd = dial->request ? fd_take(&dial->request->fd) : -1;
    monitor_drop_socket_request(dial->request);
    dial->request = NULL;
    errno = EMFILE;
    *fd = system_connect(*fd, address, dial->port);
    return true;
}

static void on_settled(void *context, int events)
{
    struct attempt *attempt = context;
    (void)events;
    attempt->settled = true;
    waker_wake(attempt->dial->waker);
}

/* Returns its socket, or -1. */
static int end_attempt(struct attempt *attempt)
{
    const int fd = attempt->poller ? attempt->fd : -1;
    poller_close(&attempt->poller);
    return fd;
}

static bool start_attempt(struct dial *dial)
{
    const struct address *address = &dial->addresses[dial->started];
    int fd = -1;
    if (!dial->inward)
        fd = dial->proxy->system.dial(address, dial->port);
    else if (!connect_inward(dial, address, &fd))
        return false;

    struct attempt *attempt = &dial->attempts[dial->started++];
    *attempt =
        (struct attempt){dial, fd < 0 ? NULL : poller_new(fd, on_settled, attempt), fd, false};
    dial->due = false;
    if (!attempt->poller) {
        note_failure(dial, errno);
        fd_close(&fd);
        return true;
    }
    poller_want(attempt->poller, UV_WRITABLE);
    if (dial->started < dial->count)
        timer_set(dial->stagger, dial->proxy->system.stagger_ms);
    return true;
}

static enum progress check_attempts(struct dial *dial, int *fd)
{
    enum progress progress = PROGRESS_FAILED;
    for (struct attempt *attempt = dial->attempts; attempt < dial->attempts + dial->started;
         attempt++) {
        if (attempt->poller && !attempt->settled)
            progress = PROGRESS_WAITING;
        AUTO_CLOSE int settled = attempt->settled ? end_attempt(attempt) : -1;
        if (settled < 0)
            continue;
        int error = 0;
        if (getsockopt(settled, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)}) != 0)
            error = errno;
        if (error == 0) {
            *fd = fd_take(&settled);
            return PROGRESS_DONE;
        }
        note_failure(dial, error);
    }
    return progress;
}

enum progress dial_step(struct dial *dial, int *fd, int *error)
{
    for (;;) {
        const enum progress progress = check_attempts(dial, fd);
        *error = dial->error;
        if (progress == PROGRESS_DONE || dial->started == dial->count)
            return progress;
        if (!dial->due || !start_attempt(dial))
            return PROGRESS_WAITING;
    }
}

void dial_close(struct dial *dial)
{
    if (!dial)
        return;
    for (size_t i = 0; i < dial->started; i++)
        fd_close(&(int){end_attempt(&dial->attempts[i])});
    monitor_drop_socket_request(dial->request);
    timer_close(&dial->stagger);
    free(dial);
}
