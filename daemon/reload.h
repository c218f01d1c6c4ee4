/* Reads the policy file, at the start and on SIGHUP. */
#pragma once

#include "src/base/error.h"

/* The first reading. `path` may be NULL. A missing file gives the defaults, unless it was
 * `named` by the user. */
bool reload_first(const char *path, bool named, struct error *err);

bool reload_start(void);

/* Whether requests must wait, because a reload was asked for before they arrived. */
bool reload_pending(void);
