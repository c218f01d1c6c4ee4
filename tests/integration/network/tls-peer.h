/* Both ends of a TLS connection through the testbed's proxy, and the certificates for them. */
#pragma once

#include "tests/integration/network/testbed.h"

#include <openssl/ssl.h>

struct identity {
    X509 *certificate;
    EVP_PKEY *key;
};

/* `name` is a subject alternative name such as "DNS:a.test". It expires in `days`. */
struct identity make_authority(const char *title);
struct identity make_server(struct identity issuer, const char *name, long days);

/* The proxy's `tls`, with `root` among others. */
json_t *make_tls_settings(struct identity authority, struct identity root);

struct secure_ends {
    SSL *client, *server;
    bool client_ready, server_ready; /* whether each handshake succeeded */
};

/* The client verifies strictly that `trusted` has signed for `host`, which is also its SNI. */
struct secure_ends shake_hands(struct ends ends, const char *host, struct identity trusted,
                               struct identity server);
void secure_ends_close(struct secure_ends *ends);

void tls_say(SSL *ssl, const char *text);
void tls_hear(SSL *ssl, const char *text);

/* Everything up to the end, and whether that was TLS's closing message. */
const char *tls_hear_all(SSL *ssl, bool *whole);
