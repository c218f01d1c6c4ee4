/* Model-labelled scripts, judged with CASES_WORKSPACE as the workspace and the cwd. */
#pragma once

#include <stddef.h>

#define CASES_WORKSPACE "/ws"

struct unsafe_case {
    const char *script;
    const char *reason; /* part of it */
};

/* The differential test runs each of these, so they name its fixture's files. */
extern const char *const safe_cases[];
extern const size_t safe_case_count;

/* Never run. */
extern const struct unsafe_case unsafe_cases[];
extern const size_t unsafe_case_count;
