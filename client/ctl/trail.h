/* Reads the audit log line by line: its rotated files, oldest first, and then what is appended,
 * across further rotations. */
#pragma once

#include "proto/frame.h"

#define TRAIL_FILES_MAX 257 /* the most that a policy can keep, and the current one */

/* Set `path`; zero the rest. */
struct trail {
    const char *path;
    int files[TRAIL_FILES_MAX]; /* those still to read, newest first; the last is being read */
    size_t count;
    struct frame_reader reader;
};

enum trail_status { TRAIL_LINE, TRAIL_CAUGHT_UP, TRAIL_FAILED };

/* The line is valid until the next call. An unfinished last line is kept until it is finished, or
 * its file is rotated. After TRAIL_CAUGHT_UP, call again later for more. A log that does not exist
 * is empty. */
enum trail_status trail_next(struct trail *trail, const char **line, size_t *length,
                             struct error *err);

void trail_free(struct trail *trail);
