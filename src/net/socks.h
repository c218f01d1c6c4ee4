/* SOCKS5 messages (RFC 1928) and its password method (RFC 1929), for both roles. */
#pragma once

#include "src/base/buf.h"
#include "src/net/upstream.h"

#include <sys/types.h>

enum { SOCKS_VERSION = 5, SOCKS_LOGIN_VERSION = 1, SOCKS_CONNECT = 1 };

enum socks_method { SOCKS_ANONYMOUS = 0, SOCKS_PASSWORD = 2, SOCKS_NO_METHOD = 0xff };

enum socks_reply {
    SOCKS_SUCCEEDED = 0,
    SOCKS_FAILED = 1,
    SOCKS_NOT_ALLOWED = 2,
    SOCKS_UNREACHABLE = 4,
    SOCKS_REFUSED = 5,
    SOCKS_TIMED_OUT = 6,
    SOCKS_BAD_COMMAND = 7,
    SOCKS_BAD_ADDRESS = 8,
};

struct socks_greeting {
    bool anonymous, password; /* the methods on offer */
};

/* A request or a reply: they have the same shape. */
struct socks_message {
    uint8_t code;        /* the command, or the reply */
    struct span name;    /* the host as it was sent, if by name */
    const char *problem; /* what is wrong with `target`, or NULL */
    struct endpoint target;
};

/* Each returns the length of the message that `data` begins with, 0 if it is incomplete, or -1
 * if it is malformed. Spans point into `data`. */
ssize_t socks_parse_greeting(struct span data, struct socks_greeting *greeting);
ssize_t socks_parse_login(struct span data, struct span *password);
ssize_t socks_parse_message(struct span data, struct socks_message *message);

/* The server's two-byte answer to a greeting or a login. */
void socks_write_answer(struct buf *out, uint8_t version, uint8_t code);
void socks_write_reply(struct buf *out, enum socks_reply reply);

void socks_write_greeting(struct buf *out, const struct upstream *via);
void socks_write_login(struct buf *out, const struct upstream *via);
void socks_write_connect(struct buf *out, const struct endpoint *target);
