/* Takes a remembered grant away from whatever is running with it. */
#pragma once

#include <stdbool.h>

/* Follows the grants' changes from now on. False when memory ran out. */
bool revocation_start(void);

/* Call when something starts to use a grant. The file is then read every second while anything
 * runs, since an editor or another daemon may change it. */
void revocation_watch(void);
