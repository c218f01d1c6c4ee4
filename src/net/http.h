/* Parses and rewrites the heads (start line and header fields) of HTTP/1 messages. A head is never
 * forwarded as it came. It is written afresh with exactly the host and body length that were
 * checked, so that the next hop cannot read them differently. */
#pragma once

#include "src/base/buf.h"
#include "src/net/body.h"
#include "src/net/upstream.h"

#define HTTP_HEAD_MAX (64 * KIB)
#define HTTP_FIELDS_MAX 256

struct http_field {
    struct span name, value;
};

/* What requests and responses share. Spans point into the parsed text. */
struct http_head {
    bool version_1_0;
    bool close, upgrade; /* what its Connection field asks for */
    bool chunked, counted;
    uint64_t length;
    struct span credentials; /* of Proxy-Authorization */
    struct span host;        /* of the last Host field */
    size_t host_count;
    struct http_field fields[HTTP_FIELDS_MAX]; /* those that are passed on */
    size_t field_count;
};

struct http_request {
    struct http_head head;
    struct span method, authority, path;
    bool connect;
    bool tunnelled, secure; /* it came through a tunnel, and there over TLS */
};

struct http_response {
    struct http_head head;
    unsigned status;
    struct span reason;
};

/* The length of the head that `data` begins with, or 0 if it is incomplete. `*scanned` starts at
 * 0 and saves reading the same bytes again. */
size_t http_head_length(struct span data, size_t *scanned);

/* Each takes a whole head and returns NULL, or what is wrong as a phrase. */
const char *http_parse_request(struct span text, struct http_request *request);
const char *http_parse_response(struct span text, struct http_response *response);

/* The same for a request inside a tunnel to `target`, which its Host field must name. */
const char *http_parse_tunnelled(struct span text, const struct endpoint *target, bool secure,
                                 struct http_request *request);

/* Whether `data` can be the beginning of a request. */
bool http_may_be_request(struct span data);

/* The request's host and port, with endpoint_parse's result. */
const char *http_request_target(const struct http_request *request, struct endpoint *target);

struct body http_request_body(const struct http_request *request);
struct body http_response_body(const struct http_response *response, bool answers_head);

/* `via` is the HTTP proxy that will read it, or NULL for the origin. */
void http_write_request(struct buf *out, const struct http_request *request,
                        const struct endpoint *target, const struct upstream *via);
void http_write_connect(struct buf *out, const struct endpoint *target, const struct upstream *via);
void http_write_response(struct buf *out, const struct http_response *response, bool keep_alive);

/* A response of the proxy's own, after which it closes. `text` is one line of printable ASCII. */
void http_write_error(struct buf *out, unsigned status, const char *text, bool answers_head);

/* Appends the password of Basic credentials. */
bool http_basic_password(struct span credentials, struct buf *password);
