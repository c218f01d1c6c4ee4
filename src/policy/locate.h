/* Finds the line of a field for an error message, since jansson keeps no positions. */
#pragma once

#include "src/policy/field.h"

/* The line, from 1, on which a field of a file starts. */
size_t locate_line(const struct field *field);
