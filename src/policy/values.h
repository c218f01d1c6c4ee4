/* Readers for the values that a request and the policy file write alike. */
#pragma once

#include "src/policy/field.h"
#include "src/policy/request.h"

#define VALUES_PATH_MAX 4095

field_reader values_mode;         /* enum mode */
field_reader values_approval;     /* enum approval_gate */
field_reader values_limits;       /* struct limits */
field_reader values_network;      /* struct network */
field_reader values_patterns;     /* struct strv of host patterns */
field_reader values_publications; /* struct network: its published ports */

/* const char *, borrowed: a path that is absolute, relative, "~" or "~/…". */
field_reader values_path;

/* Whether a path has `*`, `?` or `{a,b}`. Brackets are common in real names, so they are not. */
bool values_is_glob(const char *path);
