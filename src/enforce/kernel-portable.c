#include "src/enforce/kernel.h"

#include <errno.h>

struct kernel kernel_probe(void)
{
    return (struct kernel){0};
}

uint64_t kernel_task_count(void)
{
    return 0;
}

int kernel_socket_lister(void)
{
    errno = ENOSYS;
    return -1;
}

bool kernel_filter(const struct kernel *kernel, bool nested_userns, bool explain, bool proxied,
                   struct buf *out, struct error *err)
{
    (void)kernel;
    (void)nested_userns;
    (void)proxied;
    (void)explain;
    (void)out;
    return error_set(err, ERROR_EXECUTION, "this system has no seccomp");
}

bool kernel_proxy_filter(struct buf *out, struct error *err)
{
    (void)out, (void)err;
    return true;
}
