/* sbxctl's way to connect. */
#pragma once

#include "client/sbx.h"

/* As sbx_connect, but it returns only a connection that the daemon has answered on. From then on,
 * sbx_next fails if the daemon stops answering. An event loop must use liveness_timeout. */
struct sbx_client *connect_watched(const char *path, bool start, struct sbx_error *error);

/* After a connection's only command has failed for the `attempts`th time: whether to send it again
 * on a new connection. True only if the daemon had gone or was stopping, and so never began it. */
bool connect_may_retry(const struct sbx_client *client, int attempts);
