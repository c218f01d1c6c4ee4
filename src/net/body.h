/* Follows an HTTP/1 body as it streams past, to find exactly where it ends. */
#pragma once

#include "src/net/span.h"

/* Of one chunk's size line, and of all trailers together. */
#define BODY_FRAMING_MAX 8192

enum body_state {
    BODY_DONE,
    BODY_MALFORMED,
    BODY_UNTIL_CLOSE,
    BODY_COUNTED,
    BODY_SIZE_START,
    BODY_SIZE,
    BODY_SIZE_SPACE,
    BODY_EXTENSION,
    BODY_EXTENSION_QUOTED,
    BODY_SIZE_LF,
    BODY_CHUNK,
    BODY_CHUNK_CR,
    BODY_CHUNK_LF,
    BODY_TRAILER_START,
    BODY_TRAILER_NAME,
    BODY_TRAILER_VALUE,
    BODY_TRAILER_LF,
    BODY_LAST_LF,
};

/* Zeroed, it is no body. Begin at BODY_UNTIL_CLOSE, BODY_COUNTED, or BODY_SIZE_START for the
 * chunked coding. */
struct body {
    enum body_state state;
    uint64_t remaining; /* of a counted body or a chunk */
    size_t framing;
};

/* How many bytes of `data` belong to the body. Stops at its end, or before a byte that makes it
 * malformed. Chunk framing is read strictly, since it is passed on as it is. */
size_t body_scan(struct body *body, struct span data);

/* How many of the next bytes are payload, which can be forwarded without body_scan. Report those
 * that were with body_skip. */
uint64_t body_opaque(const struct body *body);
void body_skip(struct body *body, size_t length);

/* Whether a byte may be in a field's name, and in its value. */
bool body_is_token(char c);
bool body_is_text(char c);
