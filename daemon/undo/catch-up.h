/* When the host changes many files between two commands, as a build does, brings the workspace's
 * store up to date at once, so that the next command need not. For the loop only. */
#pragma once

#include <stdbool.h>

bool undo_catch_up_start(void);
