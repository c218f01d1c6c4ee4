/* Decides whether a command only reads the workspace. Makes no system call. A "safe" verdict only
 * spares the user an approval prompt: the command still runs in the sandbox. */
#pragma once

#include "src/base/strv.h"

struct tool_reach;

struct classify_input {
    const char *script;      /* a string for `bash -c`, or NULL */
    const struct strv *argv; /* used when `script` is NULL */
    const char *workspace;   /* absolute, or NULL for `cwd`; with neither, absolute is outside */
    const char *cwd;         /* absolute, or NULL for the workspace itself */
    const struct strv *env;  /* the request's "NAME=value" and "NAME" entries, or NULL */
    bool terminal;           /* the request has `tty` */
    const struct tool_reach *tools; /* what commands can write besides the workspace, or NULL */
};

struct verdict {
    bool safe;
    char reason[200]; /* one line of valid UTF-8; never holds a value from `env` */
};

/* Takes time linear in the input. Running out of memory gives "unsafe". */
void classify(const struct classify_input *input, struct verdict *verdict);
