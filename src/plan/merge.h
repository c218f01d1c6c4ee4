/* Joins what the survey would open with what it would close. Pure. */
#pragma once

#include "src/plan/facts.h"

/* Adds `openings` to `facts`, which holds the closings, and sorts. On one path a closing wins,
 * except that a repository or a setting stays open if the user `named` that very path. Only a path
 * that commands can create is left to be evicted. */
void facts_merge(struct facts *facts, const struct facts *openings, const struct strv *named);
