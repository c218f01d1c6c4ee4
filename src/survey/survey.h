/* The survey turns rules into facts by looking at the file system. It runs no program, and may
 * block. Unless it is dry, it makes the directories that grants and caches need, and records which
 * directories become writable. */
#pragma once

#include "src/plan/facts.h"
#include "src/policy/rules.h"
#include "src/survey/scan.h"
#include "src/survey/watch.h"

/* sbx's own files, which no command may change. Absolute; a directory may be NULL. */
struct survey_own {
    const char *init_program;
    struct strv files; /* programs, policy, socket and log */
    const char *config_dir, *state_dir, *cache_dir;
    const char *socket;
};

struct survey_input {
    const struct rules *rules;
    const struct survey_own *own;
    struct watch *watch; /* or NULL */
    struct scan *scan;   /* kept between surveys of the same rules */
    bool no_mounts;      /* the platform has none, as on macOS */
    bool dry;            /* creates no directory */
};

/* Leaves `facts` empty on failure. Without a sandbox, they hold only the workspace and cwd. */
bool survey_run(const struct survey_input *input, struct facts *facts, struct error *err);
