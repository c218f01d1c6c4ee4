/* The soak's parts, and how they know that nothing was lost or left behind. */
#pragma once

#include "tests/bench/fixture.h"

/* A job whose every byte can be checked: its output is a function of its seed. */
struct emitter {
    uint64_t seed;     /* odd seeds write binary, even ones text */
    size_t length[2];  /* by stream */
    bool hangs;        /* it does not exit after writing */
    bool leaves_child; /* one in a session of its own, which ignores SIGTERM */
    size_t received[2];
};

json_t *emitter_params(const struct emitter *emitter, const char *cwd);

/* Fails unless the event's output is what this emitter writes next. */
void emitter_receive(struct emitter *emitter, const struct event *event);

/* Fails unless it exited with 0 and all of its output came. */
void emitter_check_whole(const struct emitter *emitter, const json_t *result);

/* The program's other role: the job itself. */
#define EMITTER_ARGUMENTS 5
int emitter_main(char **arguments);

/* What the daemon holds when it has nothing to do. */
struct census {
    size_t processes;   /* this program's descendants, less the daemon */
    size_t descriptors; /* the daemon's */
    size_t files;       /* in the workspaces, runtime and temporary directories; its cgroups */
    long memory_kib;
};

/* Runs a command in each workspace, so that what is set up once is counted, and takes a census. */
struct census census_baseline(void);

/* Fails unless the daemon returns to `baseline`, memory aside. */
struct census census_check(const struct census *baseline);

/* How often the daemon's threads have been given a processor. */
long census_wakeups(void);

/* A git repository for even numbers and a plain directory for odd ones. */
const char *soak_workspace(size_t number);

/* How many jobs `churn` runs. `features` runs a tenth as many. */
size_t soak_jobs(void);

void soak_churn(void);
void soak_features(void);
