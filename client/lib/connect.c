/* Opens a client's connection. A daemon that is dying still takes connections, so a ping goes
 * first: until that is answered no request has been sent, and trying again is safe. */
#include "client/lib/connect.h"

#include "client/lib/autostart.h"
#include "client/lib/client.h"
#include "client/lib/clock.h"
#include "client/lib/dial.h"
#include "src/os/dirs.h"
#include "src/os/fd.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { ATTEMPTS = 5, RETRY_MS = 10 };

#define NOTHING_SENT "nothing was sent to it"

static char *find_socket(const char *given, struct sbx_error *error)
{
    char *path = dirs_socket(given);
    if (!path)
        failure_format(error, FAILURE_CONNECTION,
                       "cannot tell where the socket is; set SBX_SOCKET to an absolute path");
    return path;
}

/* Takes over `fd`. If that is negative, `error` is set already. */
static struct sbx_client *client_new(int fd, struct sbx_error *error)
{
    if (fd < 0)
        return NULL;
    struct sbx_client *client = calloc(1, sizeof(*client));
    if (!client) {
        close(fd);
        failure_no_memory(error);
        return NULL;
    }
    client->fd = fd;
    client->reader = (struct frame_reader){.framing = FRAMING_LINES, .limit = CLIENT_FRAME_MAX};
    return client;
}

/* A daemon that holds the lock is about to listen, perhaps again, so this waits for it. */
static int reach(const char *path, bool start, int limit_ms, struct sbx_error *error)
{
    const int64_t deadline = clock_now_ms() + limit_ms;
    int fd = dial(path, error);
    for (pid_t pid; fd == DIAL_ABSENT && (pid = dial_lock_holder(path)); fd = dial(path, error)) {
        if (clock_until(deadline) == 0) {
            liveness_report(path, pid, limit_ms, NOTHING_SENT, error);
            return DIAL_FAILED;
        }
        poll(NULL, 0, RETRY_MS);
    }
    return fd == DIAL_ABSENT && start ? autostart(path, error) : fd;
}

/* 1 once the daemon has answered, 0 if it is silent, -1 if it refused or has gone. */
static int greet(struct sbx_client *client, const char *path, int limit_ms, struct sbx_error *error)
{
    const int64_t deadline = clock_now_ms() + limit_ms;
    const struct sbx_event *event = NULL;
    liveness_ping(client);
    do {
        poll(&(struct pollfd){.fd = client->fd, .events = POLLIN}, 1, clock_until(deadline));
        const bool lost = sbx_next(client, 0, &event, error) < 0;
        if (lost || client->liveness.greeted)
            return lost ? -1 : 1;
    } while (clock_until(deadline) > 0);
    liveness_report(path, dial_peer(client->fd), limit_ms, NOTHING_SENT, error);
    return 0;
}

struct sbx_client *connect_watched(const char *path, bool start, struct sbx_error *error)
{
    const int limit_ms = liveness_limit(error);
    AUTO_FREE char *socket = limit_ms < 0 ? NULL : find_socket(path, error);
    if (!socket)
        return NULL;
    struct sbx_error cause;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct sbx_client *client = client_new(reach(socket, start, limit_ms, &cause), &cause);
        const int greeted = client ? greet(client, socket, limit_ms, &cause) : 0;
        if (greeted > 0) {
            client->delivery = DELIVERY_NONE;
            client->liveness.socket = socket;
            client->liveness.limit_ms = limit_ms;
            socket = NULL;
            return client;
        }
        sbx_close(client);
        if (greeted == 0 || strcmp(cause.code, FAILURE_CONNECTION) != 0)
            break;
        poll(NULL, 0, attempt * RETRY_MS);
    }
    failure_format(error, cause.code, "%s", cause.message);
    return NULL;
}

bool connect_may_retry(const struct sbx_client *client, int attempts)
{
    return client->delivery == DELIVERY_REFUSED && attempts < ATTEMPTS;
}

struct sbx_client *sbx_connect(const char *path, unsigned flags, struct sbx_error *error)
{
    if (flags & ~SBX_AUTOSTART) {
        failure_format(error, error_name(ERROR_INVALID_PARAMS), "unknown flags: %#x", flags);
        return NULL;
    }
    if (flags & SBX_AUTOSTART) {
        /* The library's caller chooses how long to wait for each answer. */
        struct sbx_client *client = connect_watched(path, true, error);
        if (client)
            client->liveness.limit_ms = 0;
        return client;
    }
    AUTO_FREE char *socket = find_socket(path, error);
    return socket ? client_new(dial(socket, error), error) : NULL;
}
