/* The record of the directories and single files that commands have been able to write.
 * STATE/written holds two symlinks to each: one named by a hash of its path, and one by its inode
 * number and birth time, which still matches after the user renames it. */
#pragma once

#include "src/survey/resolve.h"

/* What was closed to commands inside the directory. Each is a bit, so that they form sets. */
enum written_kind {
    WRITTEN_BUT_GIT = 1,       /* its `.git`, as in a workspace */
    WRITTEN_AS_REPOSITORY = 2, /* its settings: it is a repository that was opened for commits */
    WRITTEN_WHOLE = 4,         /* nothing */
    /* Nothing, and it is a worktree's entry; see git-entries.h. Only its pointer is in doubt. */
    WRITTEN_AS_ENTRY = 8,
    WRITTEN_AS_FILE = 16, /* it is a file that was granted by itself */
};

#define WRITTEN_ANY (WRITTEN_BUT_GIT | WRITTEN_AS_REPOSITORY | WRITTEN_WHOLE)

/* False, with errno set, when it could not be recorded. */
bool written_record(const char *state_dir, const struct fact *directory, enum written_kind kind);

/* Whether resolved `path` lies in a directory that is recorded as one of `kinds`, and was not
 * closed there. True if the record cannot be read. */
bool written_covers(const char *state_dir, const char *path, unsigned kinds);

/* Whether the place itself is recorded, as a file or a directory. True if that cannot be told. */
bool written_itself(const char *state_dir, const struct found *place);

/* Forgets the paths that no longer exist. An identity stays, since its directory may have moved. */
void written_prune(const char *state_dir);

/* Forgets the paths that `may_go` picks, among those whose directory is also recorded by its birth
 * time. That record stays, and matches wherever the directory turns up. */
void written_prune_some(const char *state_dir, bool (*may_go)(const char *path, void *context),
                        void *context);
