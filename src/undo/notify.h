/* Tells which paths in a workspace may have changed. Every function accepts NULL, which stands for
 * a system that cannot tell. One thread at a time may use it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct notify;

struct notify *notify_new(void);
void notify_free(struct notify *notify);

/* Watches the open directory, which is at `path` in the workspace. Call it before listing. All
 * workspaces together take at most a quarter of the user's inotify watches. */
void notify_watch(struct notify *notify, int directory, const char *path);

/* Whether it is certain that nothing has happened since the last notify_read. Never blocks. */
bool notify_is_quiet(const struct notify *notify);

/* Adds each path that may have changed to the object `paths`, with the value true if all that is
 * under it may have too. False if that list would be incomplete. */
bool notify_read(struct notify *notify, json_t *paths);
