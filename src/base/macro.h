/* Compiler helpers used everywhere. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

static inline void free_indirect(void *pointer)
{
    free(*(void **)pointer);
}

/* Frees a local pointer when it leaves scope. */
#define AUTO_FREE CLEANUP(free_indirect)

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}
