/* The certificate authority with which the proxy signs for hosts whose TLS it terminates. */
#pragma once

#include "src/base/buf.h"
#include "src/base/error.h"

/* Appends the PEM of a new self-signed certificate, and of its P-256 key. */
bool authority_make(struct buf *certificate, struct buf *key, struct error *err);
