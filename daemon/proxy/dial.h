/* Connects to the first of some addresses that answers. They are tried in order, the families
 * taking turns, and a silent one holds up the next only briefly. */
#pragma once

#include "daemon/proxy/channel.h"
#include "daemon/proxy/internal.h"

struct dial;

/* `inward` dials from inside the sandbox. NULL when memory ran out. */
struct dial *dial_new(struct proxy *proxy, const struct address *addresses, size_t count,
                      uint16_t port, bool inward, struct waker waker);

/* Hands over `*channel` when done, and sets `*error` to an errno when failed. */
enum progress dial_step(struct dial *dial, struct channel **channel, int *error);

/* Accepts NULL. */
void dial_close(struct dial *dial);
