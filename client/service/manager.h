/* The user's service managers. Both are built everywhere, so that either can be shown anywhere. */
#pragma once

#include "client/service/definition.h"

struct manager_file {
    const char *name;
    void (*write)(const struct definition *definition, struct buf *out);
};

struct manager {
    const char *name;
    const char *logs;             /* how to read them; NULL when they go to the definition's log */
    struct manager_file files[3]; /* ends with {0} */

    char *(*directory)(void); /* of the files; allocated, or NULL when unknown */

    /* Fails, having changed nothing, when this user has no such manager running. */
    bool (*check)(struct error *err);

    /* Makes the manager listen on the socket, now and at each login. */
    bool (*load)(const char *directory, struct error *err);

    /* Whether the manager is listening now, whether sbxctl or a package installed the files. */
    bool (*listening)(void);

    /* Stops the service and undoes `load`. Succeeds when it is not loaded. */
    bool (*unload)(struct error *err);

    /* Called, unless it is NULL, once the files are gone. */
    bool (*forget)(struct error *err);
};

/* NULL `name` gives this platform's. NULL for an unknown name. */
const struct manager *manager_find(const char *name);

/* Whether the manager's directory holds any of the files. */
bool manager_installed(const struct manager *manager);
