/* A second layer, where the kernel has Landlock, for what read-only mounts let through: writes
 * to the host's FIFOs, and datagrams addressed to the host's Unix sockets. */
#pragma once

#include "daemon/init/settings.h"

/* Restricts this thread and its future children, or exits. */
void landlock_apply(const struct settings *settings);
