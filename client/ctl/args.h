/* sbxctl's command line. A verb declares its flags in tables, which drive parsing, --help and
 * completion. */
#pragma once

#include "src/base/buf.h"
#include "src/base/error.h"

#include <stdint.h>

/* A table of these ends with {0}. */
struct flag {
    const char *name;  /* without the dashes */
    char letter;       /* or 0 */
    const char *value; /* what --help calls its value; NULL for a switch */
    const char *help;
};

struct args;

struct verb {
    const char *name;
    const char *operands; /* as --help shows them; NULL when it takes none */
    const char *summary;  /* one short line */
    const char *details;  /* more for --help, wrapped, ending in a newline; or NULL */
    const struct flag *flags[8];
    bool takes_command;   /* its first operand ends the flags */
    const char *commands; /* what that operand may be, as "a|b"; NULL for any program */
    int (*run)(const struct args *args); /* returns the exit status */
};

struct given_flag {
    const struct flag *flag;
    const char *value;
};

/* The strings point into argv. */
struct args {
    struct given_flag *flags;
    size_t flag_count;
    const char **operands; /* NULL-terminated */
    size_t operand_count;
};

/* `argv` is what follows the verb, NULL-terminated. Every verb has -h and --help. */
bool args_parse(const struct verb *verb, char *const *argv, struct args *args, struct error *err);
void args_free(struct args *args);

bool args_has(const struct args *args, const char *name);

/* The last value given, or NULL. */
const char *args_value(const struct args *args, const char *name);

/* Each value in turn, then NULL. Start with `*position` at 0. */
const char *args_next(const struct args *args, const char *name, size_t *position);

/* These leave the result alone when the flag is absent. A bare duration counts seconds. */
bool args_duration(const struct args *args, const char *name, uint64_t *ms, struct error *err);
bool args_size(const struct args *args, const char *name, uint64_t *bytes, struct error *err);
bool args_count(const struct args *args, const char *name, uint64_t *count, struct error *err);

#define ARGS_MODES "read_only|workspace_write|danger_full_access"

/* Checks that the value, if there is one, is among `choices`, which "|" separates. */
bool args_choice(const struct args *args, const char *name, const char *choices, struct error *err);

/* The verb's flags by number, ending with --help; then NULL. */
const struct flag *args_flag_at(const struct verb *verb, size_t index);

/* By name or, when that is NULL, by letter. NULL when the verb has no such flag. */
const struct flag *args_find_flag(const struct verb *verb, const char *name, size_t length,
                                  char letter);

/* Appends the verb's --help. */
void args_help(const struct verb *verb, struct buf *out);
