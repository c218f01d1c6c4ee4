/* The policy as it applies to one request: its rules, whether its command is safe, and what the
 * approval gate does with it. */
#pragma once

#include "daemon/jobs/open-sandbox.h"
#include "src/classify/classify.h"

enum gate {
    GATE_ALLOW, /* it runs without a question */
    GATE_ASK,
    GATE_DENY,
};

struct job_policy {
    struct rules rules;
    struct open_sandbox *open_sandbox; /* the open sandbox that the request names, or NULL */
    bool inside;           /* it runs in that one, not in a read-only sandbox beside it */
    struct strv env;       /* the open sandbox's entries, then the request's */
    struct caller process; /* likewise */
    json_t *secrets;       /* those whose values are known so far; see secrets.h */
    struct verdict verdict;
    enum gate gate;
    uint64_t generation; /* of the policy */
    uint64_t grants_generation;
    struct strv remembered; /* the remembered grants that it has, as grants_resolve gives them */
    struct strv skipped;    /* a warning for each that it lacks unexpectedly */
};

/* Replaces the secrets that are known so far in a new request's command and variables. */
void job_policy_conceal(struct request *request);

/* Call job_policy_free afterwards, whether or not it succeeds. */
bool job_policy_resolve(const struct request *request, struct job_policy *policy,
                        struct error *err);

/* The same, but with no remembered grant that is not in `among`, unless that is NULL. */
bool job_policy_resolve_among(const struct request *request, const struct strv *among,
                              struct job_policy *policy, struct error *err);

/* Adds the warnings about remembered grants. */
void job_policy_warn(const struct job_policy *policy, struct findings *findings);

void job_policy_free(struct job_policy *policy);

/* For the classifier. It follows from the daemon's environment, so it is made once. */
const struct tool_reach *job_policy_tools(void);
