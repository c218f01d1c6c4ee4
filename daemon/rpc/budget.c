/* Counts the memory that is held for clients. */
#include "daemon/rpc/budget.h"

static size_t used;

size_t budget_used(void)
{
    return used;
}

void budget_charge(size_t *charged, size_t size)
{
    used = used - *charged + size;
    *charged = size;
}
