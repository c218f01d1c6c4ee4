/* Calls to the daemon that may take long. */
#pragma once

#include "client/ctl/ctl.h"

/* As ctl_call. When stderr is a terminal and the answer takes over half a second, a line there
 * shows `activity` and the time so far; it is erased before this returns. A NULL `activity` shows
 * nothing. */
json_t *progress_call(struct sbx_client *client, const char *method, const json_t *params,
                      const char *activity, struct sbx_error *error);
