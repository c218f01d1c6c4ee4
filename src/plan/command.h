/* The argv that runs a request's command. Pure. */
#pragma once

#include "src/policy/request.h"

/* Appends the request's own argv, or bash's for a script. */
bool command_plan(const struct request *request, struct strv *argv, struct error *err);
