/* The memory that the daemon holds for all its clients together: requests, stdin, captured output
 * and unsent answers. Nothing waits for it while holding part of it, so it cannot deadlock. Frames
 * over INTAKE_SMALL have their own share, in intake.h. For the loop only. */
#pragma once

#include "src/base/macro.h"

#include <stdbool.h>

#define BUDGET_TIGHT (160 * MIB)   /* above it, whoever holds much gets no more */
#define BUDGET_RESERVE (224 * MIB) /* up to here, captures of the usual size still grow */
#define BUDGET_MAX (256 * MIB)     /* above it, the connection that holds most is closed */

size_t budget_used(void);

/* Changes what one holder is charged. `charged` is its own record of that, and starts at 0. */
void budget_charge(size_t *charged, size_t size);

static inline bool budget_is_tight(void)
{
    return budget_used() > BUDGET_TIGHT;
}
