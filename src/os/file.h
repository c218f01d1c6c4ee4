/* Whole-file and directory helpers. Failures set errno, and failed reads are kept by reading.h. */
#pragma once

#include "src/base/buf.h"

#include <stdint.h>
#include <sys/stat.h>

/* Appends a regular file's contents. Fails with EFBIG past `limit` bytes, and never waits on a
 * FIFO. */
bool file_read(const char *path, size_t limit, struct buf *out);

/* The same for a resolved path. Fails if a symlink has since been put anywhere in it. */
bool file_read_direct(const char *path, size_t limit, struct buf *out);

/* Opens the directory that holds resolved `path`, without following a symlink. */
int file_open_parent(const char *path);

/* Writes to a file that exists, such as a kernel setting. */
bool file_write(const char *path, const char *text);

/* Creates a directory and its missing parents with mode 0700. */
bool file_make_directories(const char *path);

bool file_is_empty_directory(const char *path);

/* Whether it is a directory in which every name starts with `prefix`; for NULL, an empty one. A
 * symlink to one is not. */
bool file_holds_only(const char *path, const char *prefix);

/* Whether `path` is a file that holds just `text`, or for NULL an empty directory. A symlink is
 * neither. */
bool file_is_placeholder(const char *path, const char *text);

/* Removes a tree without following symlinks, read-only directories included. */
bool file_remove_tree(const char *path);

/* A number that changes with a file's inode, size or ctime. Undo stores it: never change it. */
uint64_t file_stamp(const struct stat *info);

/* Whether it changed within one tick of its clock, and so could again under the same stamp. */
bool file_changed_just_now(const struct stat *info);

/* Sets the mode to `mode` with all of the owner's permissions, and follows no link. A failure shows
 * in the use that comes next. */
void file_open_to_owner(int parent, const char *name, mode_t mode);
