/* What a sandbox needs when its proxy terminates TLS: the daemon's authority, made on first use,
 * and a bundle of certificates that makes commands trust it. */
#pragma once

#include "src/base/error.h"
#include "src/base/strv.h"

#include <jansson.h>

/* Beyond this many different bundles, the one that was used longest ago is removed. */
#define BUNDLES_MAX 32
#define BUNDLE_SOURCE_MAX (2 * MIB)

struct bundle_task {
    /* Set by the caller. */
    char *parent;         /* the directory of bundles, which sandboxes see read-only */
    struct strv ca_files; /* more files of certificates for commands to trust */

    /* Set by bundle_task_run: the first two, or `err`. */
    char *directory; /* holds CA_BUNDLE_FILE and CA_KEYSTORE_FILE */
    json_t *tls;     /* as in struct proxy_options; holds the key */
    struct strv warnings;
    struct error err;
};

/* Blocks, so call it on a worker. Also removes the bundles that no daemon uses any more. */
void bundle_task_run(struct bundle_task *task);
void bundle_task_free(struct bundle_task *task);

/* Removes this daemon's bundles, when it ends. */
void bundles_remove(void);
