/* Starts detached threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts `run` with every signal blocked. A `stack_size` of 0 is the system's. Failure sets errno.
 */
bool thread_start(void *(*run)(void *context), void *context, size_t stack_size);
