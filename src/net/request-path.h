/* The normal form of a URL's path, and the patterns that request rules match it with. A path that
 * servers could read in more than one way has no normal form. */
#pragma once

#include "src/base/buf.h"
#include "src/net/span.h"

#define REQUEST_PATH_MAX (8 * KIB)

/* Decoded text, in which a few control characters stand for wildcards and for an encoded slash. */
struct request_path {
    char text[REQUEST_PATH_MAX + 1];
};

/* Both take a path without its query, and return NULL or what is wrong as a phrase. In a pattern,
 * a final "*" matches the rest of the path, and any other matches within one segment. */
const char *request_path_parse(struct span text, struct request_path *path);
const char *request_path_parse_pattern(struct span text, struct request_path *pattern);

/* Whether `pattern` matches `path`, or everything that `path` matches if that is a pattern too. It
 * must hold whether or not the server takes an encoded slash as a separator. */
bool request_path_matches(const struct request_path *pattern, const struct request_path *path);

/* Appends it as a pattern, in characters that are safe between a shell's single quotes. Beyond
 * `limit` characters, a wildcard stands for the rest. */
void request_path_write(const struct request_path *path, size_t limit, struct buf *out);

/* Removes one character from `text`, which is not empty, and returns it decoded; -1 if it is a
 * "%" without two hexadecimal digits. */
int request_path_next(struct span *text);
