/* A model of Seatbelt, so that tests ask what a profile permits and not how it is spelt. It follows
 * published descriptions of the language, and fails the test on anything it does not know. */
#pragma once

#include "src/base/strv.h"

struct sbpl;

/* Reads the argv of sandbox-exec. The result lives until the test's process ends. */
const struct sbpl *sbpl_load(const struct strv *argv);

struct sbpl_action {
    const char *operation;
    const char *target; /* a path, a name, a number or "tcp HOST:PORT" */
    const char *trait;  /* a vnode type or a sandbox extension; NULL is a regular file */
};

bool sbpl_allows(const struct sbpl *profile, struct sbpl_action action);

/* The value of a -D parameter, or NULL. */
const char *sbpl_parameter(const struct sbpl *profile, const char *name);
