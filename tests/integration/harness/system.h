/* The process table, which each platform reads in its own way. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#ifdef __APPLE__
#define SYSTEM_TMP "/private/tmp"
#define SYSTEM_PATH "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
#define SYSTEM_LOCALE "en_US.UTF-8"
#else
#define SYSTEM_TMP "/tmp"
#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
#define SYSTEM_LOCALE "C.UTF-8"
#endif

/* Every process but the kernel's, ending with 0. */
const pid_t *system_processes(void);

/* 0 when the process is gone. */
pid_t system_parent(pid_t pid);

/* False for a zombie too. */
bool system_alive(pid_t pid);

/* The arguments joined by spaces; empty when the process is gone. */
const char *system_command_line(pid_t pid);

size_t system_descriptor_count(pid_t pid);

/* Makes the caller the parent of its orphaned descendants, where the platform can. */
void system_adopt_orphans(void);

/* Where it cannot: whether `pid` is an orphan whose current directory lies in `root`. */
bool system_orphan_in(pid_t pid, const char *root);
