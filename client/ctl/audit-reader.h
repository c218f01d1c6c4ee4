/* Reads the audit log line by line: its rotated files, oldest first, and then what is appended,
 * across further rotations. */
#pragma once

#include "proto/frame.h"

#define AUDIT_READER_FILES_MAX 257 /* the most that a policy can keep, and the current one */

/* Set `path`; zero the rest. */
struct audit_reader {
    const char *path;
    int files[AUDIT_READER_FILES_MAX]; /* those still to read, newest first; the last is being read
                                        */
    size_t count;
    struct frame_reader lines;
};

enum audit_reader_status { AUDIT_READER_LINE, AUDIT_READER_CAUGHT_UP, AUDIT_READER_FAILED };

/* The line is valid until the next call. An unfinished last line is kept until it is finished, or
 * its file is rotated. After AUDIT_READER_CAUGHT_UP, call again later for more. A log that does not
 * exist is empty. */
enum audit_reader_status audit_reader_next(struct audit_reader *reader, const char **line,
                                           size_t *length, struct error *err);

void audit_reader_free(struct audit_reader *reader);
