/* Calls the daemon with a time limit. A service manager's socket accepts connections even when sbxd
 * cannot start, so a plain call could wait for ever. */
#pragma once

#include "client/ctl/ctl.h"

/* As ctl_call, with a time limit. Notifications are dropped. */
json_t *ask(struct sbx_client *client, const char *method, const json_t *params,
            struct sbx_error *error);
