/* Whether a command can have written a file that the daemon itself runs or trusts. `rules` are
 * those of the coming command, or NULL to judge by earlier commands alone. In doubt, it can. */
#pragma once

#include "src/survey/resolve.h"
#include "src/survey/survey.h"

/* Whether no command can have made any of the links on the way. */
bool unwritable_hops(const struct survey_own *own, const struct rules *rules,
                     const struct found *found);

/* The allocated, resolved form of `path`, which need not exist. NULL if `path` is NULL or relative,
 * or if a command can have written the place or a link on the way. */
char *unwritable_resolve(const struct survey_own *own, const struct rules *rules, const char *path);
