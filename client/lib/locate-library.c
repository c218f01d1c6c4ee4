/* Finds the sbxd that was installed with the shared library. It does not look beside the program
 * that loaded the library, since a file named sbxd there could be anything. */
#include "client/lib/autostart.h"

#include "src/base/buf.h"
#include "src/base/path.h"

#include <dlfcn.h>
#include <string.h>

static char *library_directory(void)
{
    static const char anchor = 0;
    Dl_info info;
    AUTO_FREE char *library = dladdr(&anchor, &info) ? realpath(info.dli_fname, NULL) : NULL;
    return library ? path_parent(library) : NULL;
}

char *autostart_find_daemon(void)
{
    AUTO_FREE char *here = library_directory();
    AUTO_FREE char *beside = here ? path_join(here, "sbxd") : NULL;
    char *found = beside ? realpath(beside, NULL) : NULL;
    if (found || !here)
        return found;

    AUTO_BUF struct buf prefix = {0};
    buf_printf(&prefix, "%s/..", here);
    for (const char *slash = SBX_LIBDIR; (slash = strchr(slash, '/')); slash++)
        buf_puts(&prefix, "/..");
    AUTO_FREE char *installed = prefix.failed ? NULL : path_join(prefix.data, SBX_BINDIR "/sbxd");
    return installed ? realpath(installed, NULL) : NULL;
}
