/* The comparison of a tree with the store, for index.c. */
#pragma once

#include "src/undo/index.h"

struct walk {
    struct index *index;
    enum index_moment moment;
    struct recording *recording; /* or NULL */
    const struct scope *scope;   /* or NULL, to leave nothing out */
    uint64_t deadline_ms;        /* for saving contents */
    uint64_t room;               /* bytes that the store may still take */
    bool shallow;                /* never lists a directory */
    bool found_link;             /* a changed file has other names */
};

struct walk walk_begin(struct index *index, uint64_t save_ms);
bool walk_is_late(const struct walk *walk);

/* Whether `path` is in the sorted list, or under a path in it. */
bool walk_is_closed(const struct strv *closed, const char *path);

/* Whether the walk's scope leaves `path` out. */
bool walk_skips(const struct walk *walk, const char *path);

/* A directory that is new, to the store or to the tree, is always compared whole. */
enum scrutiny {
    LOOK_STATUS,  /* a file is read if its stamp differs */
    LOOK_CONTENT, /* a file is read anyway; a directory may have moved, so it gets LOOK_WHOLE */
    LOOK_ENTRIES, /* a directory's entries get LOOK_STATUS */
    LOOK_WHOLE,   /* and so does all under it */
};

/* Compares `path`, which lies in the open `directory`. */
void walk_path(struct walk *walk, int directory, const char *path, enum scrutiny look);

/* Compares what is in the open `directory`, which is at `path`. */
void walk_directory(struct walk *walk, int directory, const char *path, enum scrutiny look);

/* Saves the pending contents of `paths`, unless a file has changed, and returns how many it had
 * time for: at least one. */
size_t walk_save_pending(struct walk *walk, int root, const struct strv *paths);
