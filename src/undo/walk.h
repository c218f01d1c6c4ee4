/* The comparison of a tree with the store, for index.c. */
#pragma once

#include "src/undo/index.h"

struct walk {
    struct index *index;
    enum index_moment moment;
    struct recording *recording; /* or NULL */
    const struct strv *closed;
    uint64_t deadline_ms; /* for saving contents */
    uint64_t room;        /* bytes that the store may still take */
    bool shallow;         /* never lists a directory */
    bool found_link;      /* a changed file has other names */
};

struct walk walk_begin(struct index *index, uint64_t save_ms);
bool walk_is_late(const struct walk *walk);

/* Whether `path` is in the sorted list, or under a path in it. */
bool walk_is_closed(const struct strv *closed, const char *path);

/* Compares `path`, which lies in the open `directory`. `suspect` has it read even if its stamp is
 * the same, and `deep` has all under it compared too. */
void walk_path(struct walk *walk, int directory, const char *path, bool suspect, bool deep);

/* Compares everything in the open `directory`, which is at `path`. */
void walk_directory(struct walk *walk, int directory, const char *path, bool is_new);

/* Saves the pending content of `path`, unless the file has changed. */
void walk_save_pending(struct walk *walk, int directory, const char *path);
