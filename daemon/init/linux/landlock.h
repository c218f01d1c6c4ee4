/* A second layer, where the kernel has Landlock, for what read-only mounts let through: writes
 * to the host's FIFOs, and datagrams addressed to the host's Unix sockets. */
#pragma once

#include "daemon/init/settings.h"

/* Keeps this thread and all that it starts from the host's abstract sockets, or exits. It covers
 * the broker too, whose own check is by name, and a name can change hands. */
void landlock_scope(const struct settings *settings);

/* Restricts this thread and its future children, or exits. */
void landlock_apply(const struct settings *settings);
