/* Reads and sets this process's umask, niceness and resource limits. Nothing here allocates, so a
 * child may call it before exec. */
#pragma once

#include "src/base/process.h"

#include <stdbool.h>

struct resource_limit process_limit(enum resource resource);
int32_t process_nice(void);

/* Only for a process with one thread: the umask can be read only by setting it. */
uint32_t process_umask(void);

/* Goes as far as the process is permitted to: a hard limit that cannot be raised stays, and so does
 * a niceness that cannot be lowered. False, with errno set, if a limit cannot be lowered. */
bool process_adopt(const struct process_state *state);
