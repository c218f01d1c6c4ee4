/* Test inputs that may hold NUL. */
#pragma once

#include "src/net/span.h"

/* For an initialiser, and for an expression. */
#define BYTES(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }
#define SPAN(literal) ((struct span)BYTES(literal))
