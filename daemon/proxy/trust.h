/* The certificates behind terminated TLS: the authority that signs for hosts towards the sandbox,
 * and the roots that servers are verified against. None of it reads a file. */
#pragma once

#include "src/net/endpoint.h"

#include <jansson.h>
#include <openssl/ssl.h>

/* Does the work that would otherwise delay the first handshake. `settings` is the proxy's `tls`;
 * what is made from it is kept until a call with another. False if it is unusable. */
bool trust_prepare(json_t *settings);

/* Each returns a session that has not begun, or NULL. The first plays `target` to a client, which
 * it refuses if that names another host; the second verifies `target`. That must outlive both. */
SSL *trust_accept(json_t *settings, const struct endpoint *target);
SSL *trust_connect(json_t *settings, const struct endpoint *target);
