/* Serves connections beyond the limit with a method table that refuses almost everything. */
#include "daemon/rpc/reserve.h"

#include "daemon/core/current-policy.h"
#include "daemon/rpc/call.h"
#include "daemon/rpc/connection.h"
#include "proto/rpc.h"
#include "src/base/json.h"
#include "src/os/fd.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define PEEK_SIZE 512

/* A descriptor's number is reused after it is closed, so the inode says whether it is the same. */
struct slot {
    int fd;
    struct stat socket;
    uint64_t serial; /* 0 for one that was never used */
};

static struct rpc_hooks restricted;
static struct slot slots[RESERVE_MAX];
static uint64_t admitted;

static bool is_served(const char *method)
{
    return strcmp(method, "status") == 0 || strcmp(method, "shutdown") == 0 ||
           strcmp(method, RPC_PING) == 0;
}

bool reserve_refuse(struct error *err)
{
    return error_set(err, ERROR_LIMIT,
                     "the daemon has its limit of %zu connections; close some, or raise the "
                     "policy's `daemon.max_connections`",
                     (size_t)daemon_limits()->max_connections);
}

/* Also ends the connection, so that the client's next one can be an ordinary one. */
static bool refuse(struct call *call, json_t *params, struct error *err)
{
    (void)params;
    shutdown(call->connection->fd, SHUT_RD);
    return reserve_refuse(err);
}

bool reserve_start(const struct rpc_hooks *hooks)
{
    size_t count = 0;
    while (hooks->methods[count].name)
        count++;
    struct rpc_method *methods = calloc(count + 1, sizeof(*methods));
    for (size_t i = 0; methods && i < count; i++) {
        methods[i] = hooks->methods[i];
        if (!is_served(methods[i].name))
            methods[i].handle = refuse;
    }
    restricted = *hooks;
    restricted.methods = methods;
    return methods != NULL;
}

static bool asks_for_served(int fd)
{
    char bytes[PEEK_SIZE];
    const ssize_t got = recv(fd, bytes, sizeof(bytes), MSG_PEEK | MSG_DONTWAIT);
    const char *body = got > 0 ? memchr(bytes, '{', (size_t)got) : NULL;
    AUTO_JSON json_t *request =
        body ? json_loadb(body, (size_t)(bytes + got - body), JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    const char *method = json_string_value(json_object_get(request, "method"));
    return method && is_served(method);
}

static bool is_open(const struct slot *slot)
{
    struct stat now;
    return slot->serial && fstat(slot->fd, &now) == 0 && S_ISSOCK(now.st_mode) &&
           now.st_ino == slot->socket.st_ino;
}

static void evict(const struct slot *slot)
{
    if (is_open(slot))
        shutdown(slot->fd, SHUT_RDWR);
}

/* A free one, or else the oldest. */
static struct slot *choose_slot(void)
{
    struct slot *oldest = slots;
    for (struct slot *slot = slots; slot < slots + RESERVE_MAX; slot++) {
        if (!is_open(slot))
            return slot;
        if (slot->serial < oldest->serial)
            oldest = slot;
    }
    return oldest;
}

void reserve_clear(void)
{
    for (size_t i = 0; i < RESERVE_MAX; i++)
        evict(&slots[i]);
}

bool reserve_admit(int fd)
{
    uid_t uid = 0;
    pid_t pid = 0;
    struct slot taken = {.fd = fd, .serial = ++admitted};
    if (!fd_peer(fd, &uid, &pid) || uid != geteuid() || !asks_for_served(fd) ||
        fstat(fd, &taken.socket) != 0 || !connection_adopt(fd, pid, &restricted))
        return false;
    struct slot *slot = choose_slot();
    evict(slot);
    *slot = taken;
    return true;
}
