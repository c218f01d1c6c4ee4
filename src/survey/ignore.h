/* Reads the common forms of .gitignore and .hgignore. A form that is not understood ignores
 * nothing. */
#pragma once

#include <stdbool.h>

enum ignore_syntax { IGNORE_GIT, IGNORE_MERCURIAL };

/* Whether `path`, relative to the file that holds `text`, is surely ignored. `ignored` is the
 * answer of the ignore files above that one. */
bool ignore_applies(const char *text, enum ignore_syntax syntax, const char *path, bool ignored);
