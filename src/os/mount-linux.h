/* Linux's descriptor-based mount calls (5.12), for which older C libraries have no wrappers.
 * Nothing here allocates. Failures set errno. */
#pragma once

#include <stdbool.h>

/* Calls `run` with every capability inside the mount `namespace`, and returns what it does. Only a
 * single-threaded process can enter a user namespace, so that is a short-lived child on the
 * caller's memory and descriptors. `run` must not allocate. */
bool mount_run_in(int namespace, bool (*run)(void *context), void *context);

/* An O_PATH descriptor, without following any symlink; one at the end is opened itself. */
int mount_reach(int directory, const char *path);

/* A detached copy of what is at `path` and all mounts under it. "" names `directory` itself. */
int mount_copy(int directory, const char *path);

/* The same without the mounts under it. */
int mount_copy_alone(const char *path);

/* Puts detached `tree` on top of `target`. Takes ownership of `tree`, which may be -1 after a
 * failure. */
bool mount_attach(int tree, int target);
bool mount_attach_open(int tree, int target); /* leaves `tree` open */

/* Takes off the topmost mount at `path`. */
bool mount_detach(const char *path);

bool mount_make_read_only(int mount, bool recursive);
bool mount_make_writable(int mount);
bool mount_make_private(const char *path);
bool mount_is_read_only(int fd);
bool mount_is_root(int fd);

/* A detached new file system. `options` alternate names and values, and end in NULL. A
 * flag has NULL for its value. */
int mount_create(const char *type, const char *const *options);

/* `name` may be NULL, to change nothing. */
bool mount_reconfigure(int mount, const char *name, const char *value);
