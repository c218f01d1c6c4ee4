#include "src/os/process.h"

#include <sys/resource.h>
#include <sys/stat.h>

#ifdef __GLIBC__
typedef __rlimit_resource_t resource_id;
#else
typedef int resource_id;
#endif

static const resource_id ids[RESOURCE_COUNT] = {
    [RESOURCE_AS] = RLIMIT_AS,         [RESOURCE_CORE] = RLIMIT_CORE,
    [RESOURCE_CPU] = RLIMIT_CPU,       [RESOURCE_DATA] = RLIMIT_DATA,
    [RESOURCE_FSIZE] = RLIMIT_FSIZE,   [RESOURCE_MEMLOCK] = RLIMIT_MEMLOCK,
    [RESOURCE_NOFILE] = RLIMIT_NOFILE, [RESOURCE_NPROC] = RLIMIT_NPROC,
    [RESOURCE_STACK] = RLIMIT_STACK};

static uint64_t from_system(rlim_t value)
{
    return value == RLIM_INFINITY ? RESOURCE_UNLIMITED : value;
}

static rlim_t to_system(uint64_t value)
{
    return value >= RLIM_INFINITY ? RLIM_INFINITY : (rlim_t)value;
}

struct resource_limit process_limit(enum resource resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(ids[resource], &limit);
    return (struct resource_limit){from_system(limit.rlim_cur), from_system(limit.rlim_max)};
}

int32_t process_nice(void)
{
    return getpriority(PRIO_PROCESS, 0);
}

uint32_t process_umask(void)
{
    const mode_t mask = umask(077);
    umask(mask);
    return mask;
}

static bool set_limit(enum resource resource, uint64_t soft, uint64_t hard)
{
    const struct rlimit limit = {to_system(soft < hard ? soft : hard), to_system(hard)};
    return setrlimit(ids[resource], &limit) == 0;
}

static bool adopt_limit(enum resource resource, struct resource_limit wanted)
{
    const struct resource_limit now = process_limit(resource);
    return (wanted.soft == now.soft && wanted.hard == now.hard) ||
           set_limit(resource, wanted.soft, wanted.hard) ||
           (wanted.hard > now.hard && set_limit(resource, wanted.soft, now.hard)) ||
           (wanted.hard >= now.hard && wanted.soft >= now.soft);
}

bool process_adopt(const struct process_state *state)
{
    umask((mode_t)state->umask);
    if (state->nice != process_nice())
        setpriority(PRIO_PROCESS, 0, state->nice);
    bool adopted = true;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        adopted &= adopt_limit(resource, state->limits[resource]);
    return adopted;
}
