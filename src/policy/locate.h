/* jansson keeps no positions, so a field's line is found again in the text. */
#pragma once

#include "src/policy/field.h"

/* The line, from 1, on which a field of a file starts. */
size_t locate_line(const struct field *field);
