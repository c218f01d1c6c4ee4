/* What a write grant would put at stake. Paths are absolute. Pure. */
#pragma once

#include "src/plan/facts.h"

/* Whether many programs or projects share the directory, so that no hint should name it. */
bool risk_is_broad(const struct facts *facts, const char *path);

/* How writing at or under `path` lets code run outside the sandbox, as a phrase such as "git's
 * settings and hooks"; NULL if no way is known. `search_path` is the user's PATH, or NULL. */
const char *risk_of_writing(const struct facts *facts, const char *search_path, const char *path);
