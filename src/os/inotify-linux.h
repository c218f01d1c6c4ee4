/* What inotify can do on this host, and the one budget of watches that a process keeps to: a
 * quarter of the user's, on which editors and dev servers draw too. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum inotify_purpose {
    INOTIFY_PLAN, /* the few paths that one plan rests on */
    INOTIFY_TREE, /* a workspace's directories, which leave a sixteenth of the budget to plans */
};

size_t inotify_budget(void);
size_t inotify_used(void);
size_t inotify_room(enum inotify_purpose purpose);

/* Counts one more watch, if there is room. */
bool inotify_charge(enum inotify_purpose purpose);
void inotify_refund(size_t watches);

/* Whether every change to the file system of `path` passes through this kernel. */
bool inotify_sees_all_changes(const char *path);
