/* Which environment variables leave a read-only command read-only. */
#pragma once

#include "src/classify/judge.h"

/* Checks the request's "NAME=value" and "NAME" entries, which may be NULL. Sets `judge->home` and
 * `judge->planted_config`. */
bool variables_check(struct judge *judge, const struct strv *env);

/* Checks a "NAME=value" that comes before a command in a script. */
bool variables_check_assignment(struct judge *judge, const char *entry);
