/* What test-sweep-linux.c shares with sweep-linux.c, which it preloads into sbxd and its helpers:
 * a file that all map. A site is a libc function together with the program's innermost frames that
 * led to it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define SWEEP_VARIABLE "SBX_TEST_SWEEP" /* names that file */
#define SWEEP_DEPTH 4
#define SWEEP_SLOTS 65536

struct sweep {
    char program[16];  /* the one whose calls fail */
    int depth;         /* frames that tell sites apart, up to SWEEP_DEPTH */
    bool allocations;  /* whether they fail as well as system calls */
    atomic_int pass;   /* calls at untried sites to let through first */
    atomic_bool armed; /* the next call at an untried site fails, and clears this */
    char call[32];     /* that call, and its frames as offsets in the program */
    uintptr_t frames[SWEEP_DEPTH];
    _Atomic uint64_t tried[SWEEP_SLOTS]; /* a hash set of sites */
    char only[32];                       /* the one function that fails; empty for all */
    atomic_bool lasting;                 /* with `only`, the thread's next such call fails too */
};
