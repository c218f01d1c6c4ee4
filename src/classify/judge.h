/* The state of one classification. Throughout this module, a function that returns false has
 * written the reason into the verdict. */
#pragma once

#include "src/classify/classify.h"

#include <stdint.h>

/* Past any of these a command is unsafe. They bound the time and the stack that one takes. */
#define JUDGE_TEXT_MAX (64 * KIB)        /* bytes in a script or an argv */
#define JUDGE_WORDS_MAX 1024             /* words in one simple command */
#define JUDGE_DEPTH_MAX 4                /* subshells and `bash -c`, one inside another */
#define JUDGE_PLACES_MAX 16              /* directories that `cd` may lead to */
#define JUDGE_PATH_MAX 4096              /* bytes in one resolved path */
#define JUDGE_PATH_TOTAL_MAX (128 * KIB) /* bytes in all resolved paths */

/* Replaces `$?` in a word. It stands for digits whose value is unknown. */
#define JUDGE_NUMBER '\001'

/* A word after quote removal. */
struct word {
    const char *text;
    bool glob;       /* the shell may replace it with file names */
    bool assignment; /* begins with an unquoted NAME= */
};

/* A simple command, or what is left of one. `items[0]` is its name. */
struct words {
    const struct word *items;
    size_t count;
};

/* A place is a directory that a command may run in. This is a set of them, with a bit for each
 * index into `judge.places`. `cd` can fail, so a command may have several places, and must be safe
 * in each. */
typedef uint32_t place_set;

struct judge {
    struct verdict *verdict;
    const char *root; /* the workspace, folded; "" when it is unknown or is "/" */
    bool root_is_top; /* the workspace is "/" */
    bool terminal;
    const struct tool_reach *tools;
    char *home;                 /* the request's HOME, folded, or NULL */
    const char *planted_config; /* a variable that moves users' settings into the workspace */
    char *places[JUDGE_PLACES_MAX];
    size_t place_count;
    place_set origin; /* the workspace's top and the request's cwd */
    place_set here;   /* where the command being judged may run */
    size_t path_total;
    unsigned depth;
};

/* Sets the reason to "`subject` why", with the subject escaped and shortened; or to `why` alone
 * when `subject` is NULL. Returns false. */
bool judge_refuse(struct judge *judge, const char *subject, const char *why);

/* Refuses `word` as an argument of `program`. */
bool judge_refuse_argument(struct judge *judge, const char *program, const char *word);

/* Whether `name` is one of the space-separated `names`. */
bool judge_listed(const char *names, const char *name);
