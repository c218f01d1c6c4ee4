/* Parses the policy file's text as JSON. */
#pragma once

#include "src/policy/field.h"

/* Parses `source->text`, first moving it past a byte order mark. An error has the file, the line
 * and, for the usual slips, the remedy. */
json_t *syntax_parse(struct field_source *source);
