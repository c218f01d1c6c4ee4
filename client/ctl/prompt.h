/* Asks the person at the terminal whether a command may run. */
#pragma once

#include "src/base/json.h"

struct prompt {
    const char *question;
    int in, out; /* owned; -1 when nothing is being asked */
    struct buf reply;
};

#define PROMPT_NONE ((struct prompt){.in = -1, .out = -1})

/* Describes an `approvals` entry in indented lines. */
void prompt_describe(struct buf *out, const json_t *approval);

/* Asks, or says on stderr how to answer when there is no terminal to ask on. */
void prompt_open(struct prompt *prompt, const json_t *approval);

/* Call when `in` is ready. Returns the `decision`, or NULL until there is one. */
const char *prompt_read(struct prompt *prompt);

/* Withdraws the question, if it is still being asked. */
void prompt_close(struct prompt *prompt);
