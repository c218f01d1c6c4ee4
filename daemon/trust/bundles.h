/* What a sandbox needs when its proxy terminates TLS: the daemon's authority, made on first use,
 * and a bundle of certificates that makes commands trust it. */
#pragma once

#include "src/base/error.h"
#include "src/base/strv.h"
#include "src/survey/survey.h"

#include <jansson.h>

/* Beyond this many bundles that no sandbox holds, the one that was used longest ago is removed. */
#define BUNDLES_UNUSED_MAX 32
#define BUNDLES_HELD_MAX 8
#define BUNDLE_SOURCE_MAX (2 * MIB)

/* The bundles that one sandbox was given. It keeps them to its end, since a process can outlive its
 * command. Starts zeroed. */
struct bundle_holds {
    struct bundle *items[BUNDLES_HELD_MAX];
    size_t count;
};

struct bundle_task {
    /* Set by the caller. The first three are borrowed. */
    const struct survey_own *own;
    const struct rules *rules;
    struct bundle_holds *holds; /* gains the bundle */
    char *parent;               /* the directory of bundles, which sandboxes see read-only */
    struct strv ca_files;       /* more files of certificates for commands to trust */

    /* Set by bundle_task_run: the first two, or `err`. */
    char *directory; /* holds CA_BUNDLE_FILE and CA_KEYSTORE_FILE */
    json_t *tls;     /* as in struct proxy_options; holds the key */
    struct strv warnings;
    struct error err;
};

/* Blocks, so call it on a worker. Also removes the bundles that no daemon uses any more. */
void bundle_task_run(struct bundle_task *task);
void bundle_task_free(struct bundle_task *task);

/* Never blocks. No task may be using `holds`. */
void bundles_release(struct bundle_holds *holds);

/* Removes this daemon's bundles, when it ends. */
void bundles_remove(void);
