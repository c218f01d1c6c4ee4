/* What a child inherits from its parent, besides descriptors and the environment. */
#pragma once

#include <stdint.h>

/* The resource limits that Linux and macOS share. */
enum resource {
    RESOURCE_AS,
    RESOURCE_CORE,
    RESOURCE_CPU,
    RESOURCE_DATA,
    RESOURCE_FSIZE,
    RESOURCE_MEMLOCK,
    RESOURCE_NOFILE,
    RESOURCE_NPROC,
    RESOURCE_STACK,
    RESOURCE_COUNT,
};

#define RESOURCE_UNLIMITED UINT64_MAX

struct resource_limit {
    uint64_t soft, hard;
};

struct process_state {
    uint32_t umask;
    int32_t nice;
    struct resource_limit limits[RESOURCE_COUNT];
};

/* In lower case, without "RLIMIT_". */
const char *resource_name(enum resource resource);

/* That of an ordinary login, with no hard limit. */
struct process_state process_defaults(void);
