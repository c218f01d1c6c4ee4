/* The git, Mercurial and jj checkouts around a path, and what commands can do with each. For use
 * after the merge. */
#pragma once

#include "src/survey/repository.h"

#include <jansson.h>

enum vcs { VCS_GIT, VCS_MERCURIAL, VCS_JJ };

struct checkout {
    enum vcs vcs;
    struct found root;                 /* the top of the working tree */
    struct found data;                 /* git's common directory, .hg or .jj */
    struct found store;                /* git's `objects`, or Mercurial's `store`; may be missing */
    bool store_readable, store_hidden; /* whether commands can read all of it; or not all */
    bool writable;                     /* commands can record files in it */
    struct checkout *outer;            /* the next one around it, or beside it in `root` */
    struct checkout *next;             /* in `struct checkouts` */

    /* For masks.c */
    bool holds_env_file;
    struct buf attributes, excludes; /* lines to add to git's files of those names */
    struct buf tracked;              /* Mercurial's or jj's record of the working tree */
    bool tracked_read;
};

/* Zero it before use. */
struct checkouts {
    struct checkout *first;
    json_t *nearest; /* for each directory seen so far, the address of its checkout */
};

/* Sets `*nearest` to the innermost checkout that holds resolved `path`, or to NULL. */
bool checkouts_around(struct survey *survey, struct checkouts *checkouts, const char *path,
                      struct checkout **nearest);

/* `path`, which is in the checkout, as seen from its root. */
const char *checkout_relative(const struct checkout *checkout, const char *path);

/* Whether commands can write resolved `path`. */
bool checkouts_can_write(const struct survey *survey, const char *path);

void checkouts_free(struct checkouts *checkouts);
