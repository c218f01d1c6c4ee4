#include "src/host/kernel.h"

struct kernel kernel_probe(void)
{
    return (struct kernel){0};
}

uint64_t kernel_task_count(void)
{
    return 0;
}

bool kernel_filter(const struct kernel *kernel, bool nested_userns, bool explain, struct buf *out,
                   struct error *err)
{
    (void)kernel;
    (void)nested_userns;
    (void)explain;
    (void)out;
    return error_set(err, ERROR_EXECUTION, "this system has no seccomp");
}
