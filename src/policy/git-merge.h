/* Which of git's settings a command may change, and the text that results. A key is harmless if no
 * accepted value makes a later git run a program, read another file or reach a new place. Pure. */
#pragma once

#include "src/base/buf.h"
#include "src/base/strv.h"

#define GIT_MERGE_KEYS_MAX 256 /* changed by one job; the rest are dropped */

/* Sets `merged` to `current` with the harmless differences between `base` and `changed`. Comments
 * and other lines stay as they are. A key that is not harmless, or that `current` has changed too,
 * is added to `dropped`. False if a text is malformed, or without memory. */
bool git_merge(const char *base, const char *changed, const char *current, struct buf *merged,
               struct strv *dropped);

/* For the config of a submodule that a command cloned. Sets `kept` to the harmless settings and to
 * those that a clone needs, which include its remotes and core.worktree. Fails as git_merge. */
bool git_filter_clone(const char *text, struct buf *kept, struct strv *dropped);
