/* The variables with which a caller configures compilers, interpreters and package managers.
 * sbxctl sends them with each request. They never come from the daemon's own environment. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum toolchain_kind {
    TOOLCHAIN_NONE,
    TOOLCHAIN_BUILD,   /* only a build tool or a package manager reads it */
    TOOLCHAIN_SEARCH,  /* directories from which any program, or any script, loads code */
    TOOLCHAIN_OPTIONS, /* options for every run of an interpreter, which can load code */
};

enum toolchain_kind toolchain_kind_of(const char *name, size_t length);

/* Whether "NAME=value" is such a variable, and holds no credential. */
bool toolchain_passes(const char *entry);

/* What joins the sandbox's own value of a variable to the request's, or NULL if the request's
 * replaces it. */
const char *toolchain_separator(const char *name, size_t length);
