/* Storage for what is known about the host. */
#include "daemon/core/host.h"

static struct host host;

const struct host *const this_host = &host;

struct host *host_for_setup(void)
{
    return &host;
}
