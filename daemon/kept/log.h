/* A job's output on disk. These block, so call them on a worker.
 *
 * The log is a series of files in the job's directory. Each is named "OUT-ERR", for how many bytes
 * of stdout and stderr came before it, and holds records: a header, then bytes of one stream. What
 * lies between the end of one file and the name of the next was lost. So any file can be deleted at
 * any time, and a reader needs no index. */
#pragma once

#include "proto/params-kept.h"
#include "src/base/buf.h"

/* How many bytes of each stream lie before some point. */
struct log_position {
    uint64_t of[2];
};

uint64_t log_offset(struct log_position position, enum output_view view);

/* Appends one record, for log_write. Does no I/O. */
void log_add_record(struct buf *records, enum stream stream, const char *data, size_t length);

/* Set `limit`, the most bytes for all of its files, and zero the rest. */
struct log_writer {
    uint64_t limit;
    struct log_position file, end; /* where the newest file starts and ends */
    size_t file_size;              /* 0 when there is none to append to */
    uint64_t files_made;
};

/* Stores `records`, which start at `at`, and deletes the oldest files to stay within the limit.
 * What cannot be written leaves a gap. */
void log_write(struct log_writer *writer, const char *directory, struct log_position at,
               const struct buf *records);

struct log_piece {
    uint64_t offset; /* of `data`; later than was asked for if bytes were lost */
    struct buf data;
    struct buf stderr_ranges; /* for VIEW_BOTH: pairs of size_t, a start in `data` and a length */
    bool at_end;              /* nothing is stored after it */
};

/* Reads at most `limit` adjacent bytes, from the first that is stored at or after `offset`. Sets
 * errno if it fails. Free `piece` in either case. */
bool log_read(const char *directory, enum output_view view, uint64_t offset, size_t limit,
              struct log_piece *piece);
void log_piece_free(struct log_piece *piece);

/* Where the last file ends: the size of a log whose job died. */
struct log_position log_end(const char *directory);

/* Whether `name` is that of a log's file, which then starts at `*start`. */
bool log_parse_name(const char *name, struct log_position *start);
