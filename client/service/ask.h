/* A call that gives up: a socket whose service cannot start accepts, and never answers. */
#pragma once

#include "client/ctl/ctl.h"

/* As ctl_call, with a time limit. Notifications are dropped. */
json_t *ask(struct sbx_client *client, const char *method, const json_t *params,
            struct sbx_error *error);
