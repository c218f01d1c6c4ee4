/* Each workspace's latest denials, for `allow`'s `last`. For the loop only. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define LAST_DENIAL_WORKSPACES_MAX 256

/* Keeps a command's denials, if it has any that a hint would show. `workspace` is resolved. */
void last_denial_note(const char *workspace, const json_t *denials, bool failed);

/* Lists of denials by workspace. Borrowed, and may be NULL. */
json_t *last_denials(void);
