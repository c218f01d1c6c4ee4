/* Without overlays, the tools' variables lead to the workspace's cache. */
#include "src/enforce/overlays.h"

struct overlays *overlays_hold(const struct mounts *mounts)
{
    (void)mounts;
    return NULL;
}

void overlays_release(struct overlays **overlays)
{
    *overlays = NULL;
}
