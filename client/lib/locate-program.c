/* Finds the sbxd that was installed with sbxctl. */
#include "client/lib/autostart.h"

#include "src/os/dirs.h"

char *autostart_find_daemon(void)
{
    return dirs_companion(SBX_BINDIR, "sbxd");
}
