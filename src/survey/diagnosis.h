/* Works out which of the sandbox's rules made a command fail, from its denials, its output and the
 * host. It only chooses what to tell the user, and opens nothing. It blocks. */
#pragma once

#include "src/plan/findings.h"
#include "src/policy/rules.h"

#include <string.h>

struct diagnosis_input {
    const struct request *request;
    const struct rules *rules;
    const struct facts *facts;
    const json_t *denials; /* the result's; each has `kind`, `target` and `rule` as strings */
    const char *output;
    const char *search_path; /* the user's PATH, or NULL */
    bool failed, crashed;
    bool all; /* keep the denials that do not seem to be the cause */
};

/* Fills in `denials` and `warnings`, which holds the notes. A denial gets `create` if the directory
 * that its grant names must be made first. */
void diagnosis_make(const struct diagnosis_input *input, struct findings *findings);

/* diagnosis-network.c: the denial as it should be shown, or NULL if it is not to blame. */
json_t *diagnosis_blame_network(const struct diagnosis_input *input, json_t *denial);

/* diagnosis-programs.c: adds a note if the command names a 32-bit program. */
void diagnosis_check_programs(const struct diagnosis_input *input, struct findings *findings);

/* A command that fails without a word, as `curl -s` does, gives nothing to go by. */
static inline bool diagnosis_failed_silently(const struct diagnosis_input *input)
{
    return input->failed && !input->output[strspn(input->output, " \t\r\n")];
}

static inline const char *denial_text(const json_t *denial, const char *key)
{
    const char *text = json_string_value(json_object_get(denial, key));
    return text ? text : "";
}
