/* Tells whether a Unix socket was bound inside this sandbox. Any doubt gives false. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* `fd` is the socket's file, opened O_PATH. With `host_network`, the namespace shows the host's
 * sockets too, so one of our processes must also hold it. */
bool owner_of_file(int fd, bool host_network);

/* `name` starts with NUL. Only for the host's network namespace. */
bool owner_of_abstract(int type, const char *name, size_t length);
