/* Pings a silent daemon, and gives up on one that stays silent. */
#include "client/lib/liveness.h"

#include "client/lib/client.h"
#include "client/lib/clock.h"
#include "client/lib/dial.h"
#include "proto/rpc.h"
#include "src/os/fd.h"

#include <poll.h>
#include <string.h>

enum { DEFAULT_S = 10, LIMIT_MAX_S = 86400, LAST_CHANCE_MS = 1000 };

static const char ping[] = "{\"jsonrpc\":\"2.0\",\"id\":-1,\"method\":\"" RPC_PING "\"}\n";

int liveness_limit(struct sbx_error *error)
{
    const char *text = getenv("SBX_ANSWER_TIMEOUT");
    if (!text || !*text)
        return DEFAULT_S * 1000;
    char *end = NULL;
    const double seconds = strtod(text, &end);
    if (!*end && seconds >= 0.1 && seconds <= (double)LIMIT_MAX_S)
        return (int)(seconds * 1000);
    failure_format(error, error_name(ERROR_INVALID_PARAMS),
                   "SBX_ANSWER_TIMEOUT is \"%s\"; it must be a number of seconds from 0.1 to %d",
                   text, LIMIT_MAX_S);
    return -1;
}

void liveness_ping(struct sbx_client *client)
{
    if (buf_reserve(&client->unsent, strlen(ping)))
        buf_puts(&client->unsent, ping);
    client->unsent.failed = false;
    client->liveness.pinged_at = clock_now_ms();
    sbx_flush(client);
}

void liveness_heard(struct sbx_client *client)
{
    client->liveness.heard_at = clock_now_ms();
    client->liveness.pinged_at = 0;
}

int liveness_timeout(const struct sbx_client *client, int timeout_ms)
{
    if (!client || client->liveness.limit_ms == 0 || list_empty(&client->pending))
        return timeout_ms;
    const struct liveness *state = &client->liveness;
    const int left =
        clock_until((state->pinged_at ? state->pinged_at : state->heard_at) + state->limit_ms / 2);
    return timeout_ms < 0 || left < timeout_ms ? left : timeout_ms;
}

/* The daemon stops reading a connection that is over one of its limits, pings included. */
static bool answers_elsewhere(const struct liveness *state, pid_t pid)
{
    const int wait_ms = state->limit_ms < LAST_CHANCE_MS ? state->limit_ms : LAST_CHANCE_MS;
    AUTO_CLOSE int fd = dial(state->socket, NULL);
    if (fd < 0 || dial_peer(fd) != pid)
        return false;
    fd_send(fd, ping, strlen(ping), NULL, 0);
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, wait_ms) != 0;
}

bool liveness_check(struct sbx_client *client, struct sbx_error *error)
{
    const struct liveness *state = &client->liveness;
    if (liveness_timeout(client, -1) != 0)
        return true;
    if (!state->pinged_at) {
        liveness_ping(client);
        return true;
    }
    const pid_t pid = dial_peer(client->fd);
    if (answers_elsewhere(state, pid)) {
        liveness_heard(client);
        return true;
    }
    liveness_report(state->socket, pid, state->limit_ms, "the request may have started", error);
    return false;
}

void liveness_report(const char *socket, pid_t pid, int limit_ms, const char *consequence,
                     struct sbx_error *error)
{
    /* A service manager's socket gives the manager's pid, which nobody should be told to kill. */
    if (pid > 0 && pid == dial_lock_holder(socket))
        failure_format(error, FAILURE_CONNECTION,
                       "sbxd (pid %ld) has not answered for %g s; %s\n"
                       "If it is suspended, run `kill -CONT %ld`. Otherwise run `kill -KILL %ld`, "
                       "and the next command starts another.",
                       (long)pid, limit_ms / 1000.0, consequence, (long)pid, (long)pid);
    else
        failure_format(error, FAILURE_CONNECTION,
                       "sbxd has not answered for %g s on %s, which pid %ld opened; %s\n"
                       "If it is a service, run `"
#ifdef __APPLE__
                       "launchctl kickstart -k gui/$UID/local.sbxd"
#else
                       "systemctl --user kill -s KILL sbxd"
#endif
                       "`. Otherwise end that sbxd.",
                       limit_ms / 1000.0, socket, (long)pid, consequence);
}
