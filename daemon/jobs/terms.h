/* The terms on which a request runs: its rules, its verdict and what the approval gate says. */
#pragma once

#include "daemon/sandbox/registry.h"
#include "src/classify/classify.h"

enum gate { GATE_OPEN, GATE_ASK, GATE_SHUT };

struct terms {
    struct rules rules;
    struct resident *resident; /* the open sandbox that the request names, or NULL */
    bool inside;               /* it runs in that one, not in a read-only sandbox beside it */
    struct strv env;           /* the open sandbox's entries, then the request's */
    struct verdict verdict;
    enum gate gate;
    uint64_t generation; /* of the policy */
};

/* Call terms_free afterwards, whether or not it succeeds. */
bool terms_settle(const struct request *request, struct terms *terms, struct error *err);
void terms_free(struct terms *terms);
