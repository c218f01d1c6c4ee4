/* The question that a denial puts to the user, and what the answer grants. Does no I/O. */
#pragma once

#include "client/mcp/shell.h"

enum answer {
    ANSWER_NONE, /* dismissed, failed or not understood */
    ANSWER_NO,
    ANSWER_ONCE,
    ANSWER_PROJECT,
};

/* Those denials of a diagnosed result that are worth asking about, and that a yes would cure.
 * `refused` lists grants not to ask for. */
json_t *question_denials(const struct shell *shell, const json_t *result, const json_t *refused);

/* One grant for those denials, as params of `exec` and `allow`. */
json_t *question_grant(const json_t *denials);

/* The params of `elicitation/create`. `exec` holds those of the command. */
json_t *question_form(const struct shell *shell, const json_t *exec, const json_t *result,
                      const json_t *denials);

/* From the result of `elicitation/create`, which may be NULL. */
enum answer question_answer(const json_t *response);

/* Adds `grant` to the params of an `exec`. False when memory runs out. */
bool question_widen(json_t *params, json_t *grant);
