/* Giving way to a newer sbxd, once this one's file has been replaced and it has nothing to do. */
#pragma once

#include <stdbool.h>

/* Records which file is running. */
void upgrade_start(void);

/* Call before accepting a connection. True if the daemon has begun to stop, and has left the
 * connection for its successor. */
bool upgrade_if_due(void);

/* Call once the loop has ended. Unless a service manager starts the successor, this process becomes
 * it, with these arguments. False if that failed. */
bool upgrade_finish(const char *const *argv);
