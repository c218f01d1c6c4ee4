/* Connects to the first of some addresses that answers. They are tried in order, the families
 * taking turns, and a silent one holds up the next only briefly. */
#pragma once

#include "daemon/network/internal.h"

struct dial;

/* `inward` dials from inside the sandbox. NULL when memory ran out. */
struct dial *dial_new(struct proxy_monitor *proxy, const struct address *addresses, size_t count,
                      uint16_t port, bool inward, struct waker waker);

/* Hands over `*fd` when done, and sets `*error` to an errno when failed. */
enum progress dial_step(struct dial *dial, int *fd, int *error);

/* Accepts NULL. */
void dial_close(struct dial *dial);
