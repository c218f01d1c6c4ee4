/* Files and listeners of the test's own. Relative paths start at the workspace. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* These create missing parents. */
void make_directory(const char *path);
void write_file(const char *path, const char *text);
void write_bytes(const char *path, const void *data, size_t length);

/* Writes an executable bash script, and returns its absolute path. */
const char *write_script(const char *path, const char *body);

const char *read_file(const char *path);

/* A dangling symlink exists. */
bool exists(const char *path);

/* False when the file is missing, so that it can be waited on. */
bool file_contains(const char *path, const char *part);

/* The same bytes on every run, of all 256 values. */
const char *noise(size_t length);

/* Listening stream sockets; the first takes a free port on 127.0.0.1. Connections complete
 * without being accepted. */
int listen_loopback(int *port);
int listen_unix(const char *path);

/* Whether a connection is waiting on a listener. */
bool was_dialled(int listener);
