/* `sbxctl __complete WORD...`: what could come next, so that the shells' completions follow the
 * verb table. The last word is the one being typed, and the first follows "sbxctl".
 *
 * The first line of the answer is one of:
 *
 *     words        the rest are candidates, each a word, a tab and a description
 *     files        the shell completes these itself
 *     directories
 *     command N    word N, counting from 1, starts a command of its own
 *
 * For a word such as --mode=re, the answer is about the part after the "=". */
#pragma once

#include "client/ctl/args.h"

#define COMPLETE_VERB "__complete"

/* Both lists end with NULL. Returns the exit status. */
int complete(const struct verb *const *verbs, char *const *words);
