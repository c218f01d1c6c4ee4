/* The params of allow and revoke. See params.h. */
#pragma once

#include "src/policy/request.h"

#include <jansson.h>

struct grants_params {
    struct request request; /* `cwd` or `workspace`, and the grants; free it with request_free */
    bool last, all;
};

bool params_grants(json_t *params, bool revokes, struct grants_params *out, struct error *err);
