/* Copies to and from another process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

/* Returns the bytes copied, which stop at the first unmapped page, or -1. */
static inline ssize_t memory_read(pid_t pid, uint64_t address, void *data, size_t size)
{
    const struct iovec here = {data, size};
    const struct iovec there = {(void *)(uintptr_t)address, size};
    return process_vm_readv(pid, &here, 1, &there, 1, 0);
}

static inline bool memory_write(pid_t pid, uint64_t address, void *data, size_t size)
{
    const struct iovec here = {data, size};
    const struct iovec there = {(void *)(uintptr_t)address, size};
    return process_vm_writev(pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}
