/* Sandboxes built ahead, for the rules that were used last. Each is handed out once. */
#pragma once

#include "daemon/sandbox/box.h"

bool pool_start(void);

/* A box, ready or on its way, that is the one `view` calls for; or NULL. Set its owner. */
struct box *pool_take(struct site *site, const struct view *view);

/* Asks for one more box for the site, a moment from now. */
void pool_refill(struct site *site);

void pool_clear(void);
size_t pool_ready_count(void);
