/* The programs known to be read-only. */
#pragma once

#include "src/classify/judge.h"

/* Judges a simple command of at least one word. */
bool programs_judge(struct judge *judge, struct words words);

/* Those whose arguments are a language of their own. */
bool builtins_judge_command(struct judge *judge, struct words words);
bool builtins_judge_echo(struct judge *judge, struct words words);
bool builtins_judge_printf(struct judge *judge, struct words words);
bool builtins_judge_set(struct judge *judge, struct words words);
bool builtins_judge_shell(struct judge *judge, struct words words);
bool builtins_judge_test(struct judge *judge, struct words words);
bool find_judge(struct judge *judge, struct words words);
bool git_judge(struct judge *judge, struct words words);
bool sed_judge_script(struct judge *judge, const char *script);
