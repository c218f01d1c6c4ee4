/* Threads that nobody joins. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts `run(NULL)` with every signal blocked. Failure sets errno. */
bool thread_start(void *(*run)(void *unused), size_t stack_size);
