/* What a test shares with faults-linux.c, which it preloads into sbxd: a file that both map. */
#pragma once

#include <limits.h>
#include <stdatomic.h>

#define FAULTS_VARIABLE "SBX_TEST_FAULTS" /* names that file */

enum fault {
    FAULT_KILL,     /* SIGKILL in place of one call */
    FAULT_NO_SPACE, /* ENOSPC from that call on, for all that do more than remove */
};

struct faults {
    char roots[2][PATH_MAX]; /* only calls that change something in these count */
    enum fault kind;
    atomic_int first; /* the call that is hit, counting from 1; 0 for none */
    atomic_int calls;
};
