/* Telling a client why its connection is not accepted. */
#pragma once

#include "src/base/error.h"

/* Takes over `fd`, sends the error and closes. It first waits a moment for the client's first byte,
 * which shows the framing that it can read. A request that the reserve serves gets through after
 * all. */
void reject_connection(int fd, const struct error *err);

/* Ends every such wait now. */
void reject_hurry(void);
