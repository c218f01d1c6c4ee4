/* The client's side of the `output` method. */
#pragma once

#include "client/ctl/ctl.h"
#include "proto/output.h"

/* Calls `output`, and appends the decoded bytes to `data`. Takes over `params`. */
json_t *kept_read(struct sbx_client *client, json_t *params, struct buf *data,
                  struct sbx_error *error);

/* Adds the start and the end of a finished job's stream to `capture`, as much as its limit takes.
 * What cannot be read is left out. */
void kept_sample(struct sbx_client *client, const char *job, enum stream stream,
                 struct capture *capture);
