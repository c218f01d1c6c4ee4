/* A Seatbelt profile that allows nothing leaves a process the descriptors that it is given. */
#include "daemon/proxy/internal.h"

#include <sys/resource.h>
#include <unistd.h>

/* From <sandbox.h>, which marks it deprecated and offers nothing in its place. */
int sandbox_init(const char *profile, uint64_t flags, char **error);

bool proxy_confine(void *filter, size_t size)
{
    char *error = NULL;
    (void)filter, (void)size;
    return chdir("/") == 0 && setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0 &&
           sandbox_init("(version 1) (deny default) (deny process-info* nvram*)"
                        "(allow process-info* (target self))"
                        "(allow sysctl-read (sysctl-name-prefix \"hw.\"))",
                        0, &error) == 0;
}
