/* One end of a TLS connection, from bytes to bytes: its channel does the reading and writing. */
#pragma once

#include "src/base/buf.h"
#include "src/net/span.h"

struct ssl_st;

struct tls {
    struct ssl_st *ssl;
    struct span received; /* during tls_receive */
    struct buf sealed;    /* records that are not yet written */
    bool established;
    bool closed;         /* the peer has said that it will send no more */
    const char *problem; /* a static phrase, once it has failed */
    bool untrusted;      /* the problem is the peer's certificate */
};

/* Takes over `ssl`, even when it fails. A NULL `ssl` fails. */
struct tls *tls_new(struct ssl_st *ssl);

/* Takes all of `records`, which drive the handshake too, and appends their contents to `plain`. */
void tls_receive(struct tls *tls, struct span records, struct buf *plain);

/* These two append to `sealed`. */
void tls_send(struct tls *tls, struct span plain);
void tls_send_close(struct tls *tls);

/* Accepts NULL. */
void tls_free(struct tls *tls);
