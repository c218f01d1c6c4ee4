/* Whether a repository stores a given content. Only ids are compared, and no tool is run. */
#pragma once

#include "src/survey/internal.h"

#define OBJECTS_PACKS_MAX 1024   /* searched in one repository */
#define OBJECTS_REVISIONS_MAX 64 /* the newest of a file in Mercurial */
#define OBJECTS_REVLOG_MAX (4 * MIB)

/* Both set `*held` if they find it, and otherwise leave it. They follow no symlink and no
 * `alternates`, since those may lead where commands cannot read. */

/* Looks for the blob among the loose objects and pack indexes of the directory `objects`. */
bool objects_git_holds(struct survey *survey, const struct found *objects,
                       const struct buf *content, bool *held);

/* Looks among the revisions of the file `name` in Mercurial's directory `store`. */
bool objects_mercurial_holds(struct survey *survey, const struct found *store, const char *name,
                             const struct buf *content, bool *held);
