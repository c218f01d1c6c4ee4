/* sbxctl's way to connect. */
#pragma once

#include "client/sbx.h"

/* As sbx_connect, but it returns only a connection that the daemon has answered on. From then on,
 * sbx_next fails if the daemon stops answering. An event loop must use liveness_timeout. */
struct sbx_client *connect_watched(const char *path, bool start, struct sbx_error *error);
