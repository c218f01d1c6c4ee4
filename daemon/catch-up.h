/* When the host changes a workspace between two commands, as a build or an install does, brings
 * the undo store and the waiting sandbox up to date, so that the next command need not. For the
 * loop only. */
#pragma once

#include <stdbool.h>

bool catch_up_start(void);
