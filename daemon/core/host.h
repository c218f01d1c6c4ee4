/* What the daemon learns about its host at the start. It never changes once the loop runs, so any
 * thread may read it. */
#pragma once

#include "src/enforce/backend.h"
#include "src/enforce/cgroup.h"
#include "src/survey/survey.h"

struct host {
    struct backend backend;
    struct cgroups cgroups;
    struct survey_own own; /* sbx's own files and directories */
    char *home;
    char *proxy_program;  /* NULL if it is not installed */
    const char *shell;    /* runs a `command` that is a string */
    uint64_t descriptors; /* the limit on descriptors that the daemon has raised its own to */
};

extern const struct host *const this_host;

/* The same object, for `main` to fill in before the loop runs. */
struct host *host_for_setup(void);
