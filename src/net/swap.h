/* Puts secrets in the place of their stand-ins in a request. `secrets` is as in secret.h, or NULL.
 */
#pragma once

#include "src/net/echo.h"
#include "src/net/http.h"

#include <jansson.h>

/* How many of a secret's latest Basic encodings are looked for in responses. */
#define SWAP_ENCODINGS_MAX 16

/* Whether any secret is bound to `target`. */
bool swap_applies(const json_t *secrets, const struct endpoint *target);

/* Rewrites a request that goes to `target` over verified TLS, and returns whether it now carries a
 * secret. It also removes what would let the server compress an echo or cut it up. New values lie
 * in `storage`, which must be empty, and whose `failed` reports a lack of memory. Each Basic
 * encoding that it makes is noted in its secret, under "encodings". */
bool swap_request(json_t *secrets, const struct endpoint *target, struct http_request *request,
                  struct buf *storage);

/* Adds to `echo` all that `target` may have been sent. */
void swap_list_echoes(const json_t *secrets, const struct endpoint *target, struct echo *echo);

/* Whether the body has a content coding, in which an echo could not be found. */
bool swap_is_encoded(const struct http_response *response);
