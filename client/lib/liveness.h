/* Telling a daemon that is busy from one that has stopped answering. A client that has heard
 * nothing for a while pings it, so a request may take as long as it needs. */
#pragma once

#include "client/sbx.h"

#include <sys/types.h>

enum { LIVENESS_PING_ID = -1 };

struct liveness {
    char *socket;
    int limit_ms;      /* of silence; 0 for none */
    int64_t heard_at;  /* when bytes last came, or the wait began */
    int64_t pinged_at; /* or 0, if bytes have come since */
    bool greeted;      /* a ping has been answered */
};

/* $SBX_ANSWER_TIMEOUT in milliseconds, or the default. -1 if it is not a duration. */
int liveness_limit(struct sbx_error *error);

void liveness_ping(struct sbx_client *client);
void liveness_heard(struct sbx_client *client);

/* Call when there is nothing to read. Pings if it is time, and fails once the limit has passed. */
bool liveness_check(struct sbx_client *client, struct sbx_error *error);

/* Shortens a timeout for poll() to when sbx_next must next be called. `client` may be NULL. */
int liveness_timeout(const struct sbx_client *client, int timeout_ms);

/* Sets `error` to say that the daemon on `socket` does not answer, and what to do. */
void liveness_report(const char *socket, pid_t pid, int limit_ms, const char *consequence,
                     struct sbx_error *error);
