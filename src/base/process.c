#include "src/base/process.h"

#include "src/base/macro.h"

static const struct {
    const char *name;
    uint64_t usual;
} resources[RESOURCE_COUNT] = {
    [RESOURCE_AS] = {"as", RESOURCE_UNLIMITED},
    [RESOURCE_CORE] = {"core", 0},
    [RESOURCE_CPU] = {"cpu", RESOURCE_UNLIMITED},
    [RESOURCE_DATA] = {"data", RESOURCE_UNLIMITED},
    [RESOURCE_FSIZE] = {"fsize", RESOURCE_UNLIMITED},
    [RESOURCE_MEMLOCK] = {"memlock", RESOURCE_UNLIMITED},
    [RESOURCE_NOFILE] = {"nofile", 1024},
    [RESOURCE_NPROC] = {"nproc", RESOURCE_UNLIMITED},
    [RESOURCE_STACK] = {"stack", 8 * MIB},
};

const char *resource_name(enum resource resource)
{
    return resources[resource].name;
}

struct process_state process_defaults(void)
{
    struct process_state state = {.umask = 022};
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        state.limits[i] = (struct resource_limit){resources[i].usual, RESOURCE_UNLIMITED};
    return state;
}
