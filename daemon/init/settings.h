/* What the daemon's first message says. It holds for sbx-init's whole life. */
#pragma once

#include "proto/control.h"

struct settings {
    struct control_config config;
    void *filter;
    char **roots, **sockets;
    char **overlays;
    int cgroup; /* a process joins by writing "0" here; or -1 */
    int lister; /* of the host's Unix sockets; or -1 */
};
