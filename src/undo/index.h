/* Keeps a store's `files` equal to the workspace, and records each difference that it finds. The
 * tree is a command's, so it is read by descriptor and no symlink is followed. One thread at a time
 * may use an index. */
#pragma once

#include "src/index/tree.h"
#include "src/plan/scope.h"
#include "src/undo/ignored.h"
#include "src/undo/store.h"

/* The workspace, or its repository outside it. */
struct index_root {
    char *path;        /* relative to the workspace; NULL while it is not in use */
    struct tree *tree; /* tells where to look */
    uint64_t clock;    /* the tree's as of the last update, or 0 */
};

enum { ROOT_WORKSPACE, ROOT_REPOSITORY, ROOT_COUNT };

/* Set `workspace` and `state_dir`, and zero the rest. */
struct index {
    const char *workspace, *state_dir;
    struct undo_settings settings;
    struct store store;

    struct index_root roots[ROOT_COUNT];
    struct ignored ignored;
    struct strv closed, masked; /* as of the last update */
    uint64_t root_inode;
    enum {
        INDEX_UNREAD, /* nothing is known of what happened since the store was last used */
        INDEX_WATCHED,
    } state;
    bool rules_changed; /* a .gitignore or the settings, so the next command compares everything */
    bool has_links;     /* of files, which can change under another name */
    bool has_pending;   /* contents that index_save_pending has yet to save */
    bool is_disk_low;   /* when last looked at, it had little or no room for contents */
    bool was_disk_low;  /* at some time since the files that found no room were last retried */
};

/* Where differences go. The checkpoint is made when the first is found. */
struct recording {
    int64_t id; /* or 0 */
    const char *kind, *command;
    bool overlapped;
    const struct strv *closed; /* what its command cannot have changed; may be NULL */
};

enum index_moment {
    INDEX_BEFORE, /* a command: what is ignored is settled here */
    INDEX_AFTER,
};

/* Opens the store if it is not open. */
bool index_open(struct index *index, struct error *err);

/* Whether an update would find nothing. Never blocks. */
bool index_is_current(const struct index *index, const struct scope *scope);

/* Whether many changes wait to be compared. Never blocks. */
bool index_has_backlog(const struct index *index);

/* Brings the store up to date. `recording` is NULL to record nothing. Contents that could not be
 * saved within `save_ms` are left pending. */
bool index_update(struct index *index, const struct scope *scope, enum index_moment moment,
                  struct recording *recording, uint64_t save_ms, struct error *err);

/* Within a transaction: looks at just these paths, and saves them however long that takes. */
void index_refresh(struct index *index, int root, const struct strv *paths,
                   struct recording *recording);

/* Saves pending contents for about `ms`, the newest files first: they are the uncommitted work. */
bool index_save_pending(struct index *index, uint64_t ms, struct error *err);

/* What the store has for `path`. */
struct entry index_entry(struct index *index, const char *path);

/* Within a transaction: makes the recording's checkpoint if need be, and adds a change to it. */
void recording_open(struct store *store, struct recording *recording);
void recording_add(struct store *store, struct recording *recording, const char *path,
                   const struct entry *old, const struct entry *new);

/* Opens the workspace, or the directory that holds `path` in it. Returns -1 with errno set. */
int index_open_root(const struct index *index);
int index_open_parent(int root, const char *path);

void index_close(struct index *index);
