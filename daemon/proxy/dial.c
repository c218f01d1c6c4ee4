/* Makes staggered connection attempts, as in Happy Eyeballs. */
#include "daemon/proxy/dial.h"

#include "src/os/fd.h"

#include <errno.h>

#define ATTEMPTS_MAX 8

struct dial {
    struct timer *stagger;
    struct proxy *proxy;
    struct waker waker;
    struct address addresses[ATTEMPTS_MAX];
    struct channel *attempts[ATTEMPTS_MAX];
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

struct dial *dial_new(struct proxy *proxy, const struct address *addresses, size_t count,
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
        dial->request =
            proxy_ask_socket(dial->proxy, address_is_v4(address) ? AF_INET : AF_INET6, dial->waker);
    if (dial->request && list_linked(&dial->request->link))
        return false;
    *fd = dial->request ? fd_take(&dial->request->fd) : -1;
    proxy_drop_socket_request(dial->request);
    dial->request = NULL;
    errno = EMFILE;
    *fd = system_connect(*fd, address, dial->port);
    return true;
}

static bool start_attempt(struct dial *dial)
{
    const struct address *address = &dial->addresses[dial->started];
    int fd = -1;
    if (!dial->inward)
        fd = dial->proxy->system.dial(address, dial->port);
    else if (!connect_inward(dial, address, &fd))
        return false;

    struct channel *attempt = channel_new(fd, dial->waker);
    dial->attempts[dial->started++] = attempt;
    dial->due = false;
    if (!attempt)
        note_failure(dial, errno);
    else if (dial->started < dial->count)
        timer_set(dial->stagger, dial->proxy->system.stagger_ms);
    return true;
}

static enum progress check_attempts(struct dial *dial, struct channel **channel)
{
    enum progress progress = PROGRESS_FAILED;
    for (size_t i = 0; i < dial->started; i++) {
        struct channel *attempt = dial->attempts[i];
        if (!attempt)
            continue;
        if (!channel_take_ready(attempt, UV_WRITABLE)) {
            progress = PROGRESS_WAITING;
            continue;
        }
        int error = 0;
        if (getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)}) != 0)
            error = errno;
        if (error == 0) {
            attempt->ready |= UV_WRITABLE; /* unused, so the channel stops polling for it */
            *channel = attempt;
            dial->attempts[i] = NULL;
            return PROGRESS_DONE;
        }
        channel_close(&dial->attempts[i]);
        note_failure(dial, error);
    }
    return progress;
}

enum progress dial_step(struct dial *dial, struct channel **channel, int *error)
{
    for (;;) {
        const enum progress progress = check_attempts(dial, channel);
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
        channel_close(&dial->attempts[i]);
    proxy_drop_socket_request(dial->request);
    timer_close(&dial->stagger);
    free(dial);
}
