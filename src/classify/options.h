/* Checks a program's arguments against an allowlist.
 *
 * An option list is a string of space-separated entries. "-abc" allows three short options,
 * "--name" one long one, never abbreviated, and "-#" a bare number such as -20. An entry's suffix
 * says what value it takes:
 *
 *   ?  an optional one, attached      <  a file to read
 *   =  a number or a keyword          *  a pattern for file names
 *   ~  any text                       &  two words of text
 *
 * One more suffix may follow:
 *
 *   !  changes what the operands are (see `enum operands`)
 *   +  makes the program read whole directory trees */
#pragma once

#include "src/classify/judge.h"

enum operands {
    OPERANDS_NONE,
    OPERANDS_TEXT,    /* never opened */
    OPERANDS_FILES,   /* read, or listed */
    OPERANDS_PATTERN, /* a pattern or script, unless a "!" option gave one; then files */
    OPERANDS_FILTERS, /* text, allowed only with a "!" option: without one they create something */
};

enum trait {
    /* No option writes or runs anything, so a glob may expand to one. */
    TRAIT_INERT = 1 << 0,
    /* Some versions take whatever follows the first operand as an operand. */
    TRAIT_ORDERED = 1 << 1,
    /* A short option's value is the next word, whatever the rest of the cluster is. */
    TRAIT_DETACHED = 1 << 2,
    /* Reads directory trees without being asked to. */
    TRAIT_RECURSIVE = 1 << 3,
    /* Loads settings or code from the home directory. */
    TRAIT_CONFIGURED = 1 << 4,
    /* Operands are revisions or pathspecs, and "--" may not protect them. */
    TRAIT_GIT = 1 << 5,
};

struct syntax {
    const char *name;
    enum operands operands;
    const char *options;
    const char *more_options; /* a list shared with other programs, or NULL */
    unsigned traits;
    unsigned operands_max; /* 0 for no limit */
    /* If set, checks the pattern or script, or each text operand. */
    bool (*check_text)(struct judge *judge, const char *text);
    /* If set, judges the whole command in place of all the above. */
    bool (*check_command)(struct judge *judge, struct words words);
};

bool options_judge(struct judge *judge, const struct syntax *syntax, struct words words);
