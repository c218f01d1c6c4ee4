/* Connections beyond the limit, which may only ask for the status or stop the daemon. */
#pragma once

#include "daemon/rpc/hooks.h"

#include <sys/types.h>

#define RESERVE_MAX 16 /* one more ends the oldest */

/* `hooks` are those of ordinary connections. False when memory ran out. */
bool reserve_start(const struct rpc_hooks *hooks);

/* Takes over `fd` if the request that waits on it is one of those. Reads nothing. */
bool reserve_admit(int fd);

/* Ends all of them, to free their descriptors. */
void reserve_clear(void);

/* Sets `err` to the refusal of any other request, and returns false. */
bool reserve_refuse(struct error *err);
