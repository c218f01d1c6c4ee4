/* An append-only file of lines that rotates, and that several daemons can share. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct journal {
    char *path;
    uint64_t size_max; /* a file rotates before a line that would take it past this */
    uint64_t kept;     /* rotated files: PATH.1 is the newest */
};

/* Appends whole lines, counting those written. Returns 0 or an errno. */
int journal_append(const struct journal *journal, const char *lines, size_t length,
                   size_t *written);
