/* The files that describe sbxd to a service manager. Pure. */
#pragma once

#include "src/base/buf.h"
#include "src/base/error.h"
#include "src/base/strv.h"

struct definition {
    const char *program, *socket, *log; /* absolute paths */
    struct strv environment;            /* NAME=VALUE */
};

/* Refuses what a unit or a plist cannot hold. The writers below need a checked definition. */
bool definition_check(const struct definition *definition, struct error *err);

void definition_socket_unit(const struct definition *definition, struct buf *out);
void definition_service_unit(const struct definition *definition, struct buf *out);
void definition_plist(const struct definition *definition, struct buf *out);
