/* Starts threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts `run` with every signal blocked. A `stack_size` of 0 is the system's. Failure sets errno.
 */
bool thread_start(void *(*run)(void *context), void *context, size_t stack_size);

/* Calls `run` for each index below `count`, on up to eight threads where there are thousands. They
 * inherit the caller's blocked signals. */
void thread_for_each(size_t count, void (*run)(void *context, size_t index), void *context);
