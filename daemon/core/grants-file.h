/* The file of remembered grants, which several daemons and the user's editor may share. Everything
 * here blocks, and touches none of the loop's state. */
#pragma once

#include "src/base/error.h"

#include <jansson.h>
#include <stdint.h>

struct grants_reading {
    uint64_t stamp;     /* tells whether the file has changed; 0 if that cannot be told */
    uint64_t serial;    /* higher for a later reading; 0 if nothing was read */
    json_t *workspaces; /* NULL with `err` */
    struct error err;
};

/* Allocated; NULL without a state directory. */
char *grants_file_path(void);

/* Reads the file, unless it still has `out->stamp`. A missing one has no workspaces. */
void grants_file_read(struct grants_reading *out);

/* Under a lock, reads the file, lets `edit` change its workspaces, and replaces it atomically.
 * Fails without writing if it cannot be understood, or if `edit` fails. */
bool grants_file_edit(bool (*edit)(json_t *workspaces, void *context, struct error *err),
                      void *context, struct error *err);
