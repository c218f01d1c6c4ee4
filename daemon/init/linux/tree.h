/* Finds a command's processes through /proc. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct pids {
    pid_t *items;
    size_t count, capacity;
};

/* Our children in `session` (0 for all of them), and all their descendants. Free `items`. */
struct pids tree_collect(pid_t session);

/* Calls `visit` for each thread of a process until it returns true, and returns that. */
bool tree_any_thread(pid_t pid, bool (*visit)(pid_t pid, pid_t thread, void *context),
                     void *context);

/* Reads /proc/PID/NAME into `text`, cut to fit. */
bool tree_read(pid_t pid, const char *name, char *text, size_t size);

/* The number after `key` in the text of a /proc file, or 0. */
unsigned long long tree_field(const char *text, const char *key, int base);
