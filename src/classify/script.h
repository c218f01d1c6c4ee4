/* Walks lists, pipelines and subshells, following the directory that each command runs in. */
#pragma once

#include "src/classify/judge.h"

/* Judges a script for `bash -c`, or for `sh -c` when `posix` is set. */
bool script_judge(struct judge *judge, const char *script, bool posix);

/* Judges a program that is run without a shell. */
bool script_judge_argv(struct judge *judge, const struct strv *argv);
