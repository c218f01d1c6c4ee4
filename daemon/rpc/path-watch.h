/* Tells when a file may have been removed, replaced or moved, with its directories or alone. */
#pragma once

#include <stdbool.h>

/* `changed` is called a moment after each change, so that an `rm -r` can finish first. Without
 * inotify it is called every few seconds instead. False when memory ran out. */
bool path_watch_start(void (*changed)(void));

/* Watches these absolute paths in place of the earlier ones. `second` may be NULL. Examine them
 * afterwards, since they may have changed just before. */
void path_watch_set(const char *first, const char *second);

void path_watch_stop(void);
