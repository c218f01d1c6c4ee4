/* Whether the policy lets a request have what it asks for. */
#pragma once

#include "src/policy/policy.h"

/* Checks the mode, the profiles' names, each widening, and that the mode can enforce each
 * restriction. */
bool permit_request(const struct policy *policy, const struct request *request, struct error *err);
