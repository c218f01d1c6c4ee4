/* Seatbelt cannot put one file in another's place. So a file of settings stays hidden there, and
 * its tool's own variable names a filtered copy in the sandbox's temporary directory. Pure. */
#pragma once

#include "src/plan/facts.h"

/* Appends "VARIABLE=path" for each copy to `env`, and its path and then its text to `files`. Either
 * may be NULL. */
void copies_plan(const struct facts *facts, const char *temp_dir, struct strv *env,
                 struct strv *files);

/* Adds a warning for each file whose settings no variable can carry. */
void copies_warn(struct facts *facts);
