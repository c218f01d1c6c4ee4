/* Moving bytes between sockets without copying them, where the kernel can. */
#pragma once

#include "src/base/buf.h"

#include <sys/types.h>

#define SPLICE_MAX (1 * MIB)

/* Takes up to `max` bytes from `from` and returns how many; those that `to` did not accept are
 * appended to `rest`. Returns 0 when the caller should read() instead, and -1 when `from` has
 * failed. */
ssize_t splice_move(int from, int to, size_t max, struct buf *rest);

/* Closes what splice_move keeps open between calls. */
void splice_release(void);
