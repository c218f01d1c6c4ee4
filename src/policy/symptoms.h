/* Finds the lines of a command's output that may be about the sandbox. Output is the command's own
 * text, so a symptom proves nothing until it has been checked against the plan. Pure. */
#pragma once

#include "src/base/strv.h"

#define SYMPTOMS_OUTPUT_MAX (256 * KIB)
#define SYMPTOMS_MAX 64
#define SYMPTOM_PATHS_MAX 4

enum symptom_kind {
    SYMPTOM_READ_ONLY, /* EROFS, or EPERM on macOS */
    SYMPTOM_BUSY,      /* EBUSY */
    SYMPTOM_GROUP,     /* EINVAL from a change of owner or group */
    SYMPTOM_UNSIGNED,  /* git could not sign */
    SYMPTOM_CRASH,     /* a shell's report of SIGSEGV */
};

/* What the line says was being done to the path. */
enum symptom_action {
    ACTION_WRITE,
    ACTION_MAKE_DIRECTORY,
    ACTION_MOVE, /* renaming or removing it */
    ACTION_GIT_UPDATE,
    ACTION_GIT_CONFIGURE, /* git saves a setting, and may exit 0 without it */
    ACTION_GIT_REMOVE,
};

struct symptom {
    enum symptom_kind kind;
    enum symptom_action action;
    struct strv paths; /* as the line gives them, the likeliest first */
};

struct symptoms {
    struct symptom items[SYMPTOMS_MAX];
    size_t count;
};

/* `symptoms` must be zeroed. Of a command that succeeded, only git's complaints count. */
void symptoms_find(const char *output, bool failed, struct symptoms *symptoms);
void symptoms_free(struct symptoms *symptoms);

/* Whether `output` has `host` as a whole name or address. */
bool symptoms_name_host(const char *output, const char *host);

/* Whether it speaks of a failed name look-up, or of a network that cannot be reached. */
bool symptoms_say_unresolved(const char *output);
bool symptoms_say_unreachable(const char *output);
