/* Where sbx keeps things. The daemon and its clients must agree, so both ask here. Results are
 * allocated, absolute and tidy; NULL means that the place is unknown or memory ran out. */
#pragma once

#include "src/base/error.h"

#include <sys/un.h>

char *dirs_home(void);
char *dirs_config(void); /* holds policy.json */
char *dirs_state(void);  /* holds audit.jsonl and sbxd.log */
char *dirs_cache(void);  /* holds the workspaces' tool caches */

/* `path` made absolute, relative to the current directory. */
char *dirs_absolute(const char *path);

/* `given`, else $SBX_SOCKET, else dirs_default_socket(). */
char *dirs_socket(const char *given);

/* $XDG_RUNTIME_DIR/sbx/sbx.sock, else a private per-user directory. */
char *dirs_default_socket(void);

/* Fills in `address`. Fails, naming the path, when it is too long for a socket address. */
bool dirs_socket_address(const char *path, struct sockaddr_un *address, struct error *err);

/* The running program, symlinks resolved. */
char *dirs_self(void);

/* A file installed with the running program: beside it (a build directory), or in `directory`
 * (SBX_BINDIR, SBX_LIBDIR, SBX_LIBEXECDIR) of the same prefix. NULL when it is in neither. */
char *dirs_companion(const char *directory, const char *name);
