/* A set of certificates, which is read from PEM and written as PEM and as a Java keystore. */
#pragma once

#include "src/base/buf.h"
#include "src/base/strv.h"

#include <stdint.h>

/* Zeroed, it is empty. */
struct certificates {
    struct strv digests;
    struct buf pem, keystore_entries;
};

#define AUTO_CERTIFICATES CLEANUP(certificates_free)

/* Adds the certificates in PEM `text` that the set lacks, and nothing else of it, such as a key.
 * With `check`, it leaves out a new one that does not parse; that takes 0.3 ms for each. Returns
 * how many of those in `text` the set now has. */
size_t certificates_add(struct certificates *set, const struct buf *text, bool check);

/* Appends the set in Java's JKS format. `password` is ASCII, and guards only against damage. */
void certificates_write_keystore(const struct certificates *set, const char *password,
                                 struct buf *out);

/* False when memory ran out while it was being built. */
bool certificates_complete(const struct certificates *set);
void certificates_free(struct certificates *set);
