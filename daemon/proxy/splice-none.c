/* Where there is no splice(2), the caller always reads and writes. */
#include "daemon/proxy/splice.h"

ssize_t splice_move(int from, int to, size_t max, struct buf *rest)
{
    (void)from, (void)to, (void)max, (void)rest;
    return 0;
}

void splice_release(void)
{
}
