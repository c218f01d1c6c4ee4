/* Gives a sandbox the /tmp and /dev/shm of an earlier one. May block. */
#pragma once

#include "src/base/error.h"

/* `from` and `to` are mount namespaces, and `path` is a tmpfs in both. What is mounted under it in
 * `to` stays, and nothing that is mounted under it in `from` comes along. Call it before any
 * command has run in `to`; after a failure, none may. */
bool share_directory(int from, int to, const char *path, struct error *err);
