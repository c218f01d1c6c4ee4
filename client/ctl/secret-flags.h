/* The param `secrets`, from --secret and --secret-header. */
#pragma once

#include "client/ctl/args.h"

#include <jansson.h>

bool secret_flags_add(const struct args *args, json_t *params, struct error *err);

/* A copy of `params` that may be stored: it lacks the values, and every variable that holds one. */
json_t *secret_flags_strip(const json_t *params);

/* Gives stored params their values again, from this process's variables. */
bool secret_flags_restore(json_t *params, struct error *err);
