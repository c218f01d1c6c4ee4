/* Tells whether a Unix socket was bound inside this sandbox. Any doubt gives false. */
#pragma once

#include "daemon/init/settings.h"

#include <stdbool.h>
#include <stddef.h>

/* `type` is that of the caller's socket. `fd` is the other's file, opened O_PATH. */
bool owner_of_file(const struct settings *settings, int type, int fd);

/* `name` starts with NUL. Only for the host's network namespace. */
bool owner_of_abstract(const struct settings *settings, int type, const char *name, size_t length);
