/* A repository's entries: the directories under `worktrees` and `modules`, each of which belongs to
 * another checkout. A job that commits can add entries, and so write a pointer back to a checkout.
 *
 * So that no such pointer is trusted before it has been checked, the job first leaves a notice in
 * STATE/opened, which lists the entries that it cannot change. It removes the notice after the
 * check. */
#pragma once

#include "src/survey/resolve.h"

#define GIT_ENTRY_DEPTH_MAX 24

enum git_entry_kind {
    GIT_ENTRY_WORKTREE,
    GIT_ENTRY_MODULE,
    GIT_ENTRY_STRAY, /* a symlink, a directory that cannot be listed, or one that lies too deep */
};

struct git_entry {
    enum git_entry_kind kind;
    const char *path;
    char identity[RESOLVE_IDENTITY_SIZE];
};

enum git_walk { GIT_WALK_ENTER, GIT_WALK_SKIP, GIT_WALK_STOP };

struct git_walker {
    struct watch *watch; /* or NULL */
    /* GIT_WALK_ENTER goes on to the entry's own entries. */
    enum git_walk (*visit)(void *context, const struct git_entry *entry);
    void *context;
};

/* Visits the worktrees of resolved `common`, and the submodules of resolved `data`. Follows no
 * symlink. False if it was stopped, or without memory. */
bool git_entries_walk(const struct git_walker *walker, const char *common, const char *data);

/* Whether the repository at resolved `common` lies among another's submodules. */
bool git_is_submodule(const char *common);

/* Whether the walk finds `path`. A pointer anywhere else is neither closed nor checked. */
bool git_is_entry_of(const char *common, const char *path);

struct git_notice {
    char *path; /* NULL while there is none */
    int lock;   /* held for as long as the job may run */
};

/* Says that commands in `workspace` can change the entries of `common`, other than those with the
 * `closed` identities. False with errno set. */
bool git_notice_post(struct git_notice *notice, const char *state_dir, const char *common,
                     const char *workspace, const struct strv *closed);
void git_notice_remove(struct git_notice *notice);

/* Whether a job that is still running can change the entry at resolved `path`. */
bool git_entry_is_pending(const char *state_dir, const char *path);

/* Whether a job, running or lost in a crash, could have made that entry name `checkout`, although
 * it could not commit there. True if that cannot be told. */
bool git_entry_is_unchecked(const char *state_dir, const char *path, const char *checkout);
