/* Starting the daemon on demand. */
#pragma once

#include "client/sbx.h"

/* Starts sbxd on the socket at `path`, unless another process does so first, and returns a
 * connection as dial() does. */
int autostart(const char *path, struct sbx_error *error);

/* The sbxd that was installed with this code, allocated, or NULL. Defined in locate-library.c for
 * the shared library, and in locate-program.c for sbxctl. */
char *autostart_find_daemon(void);
