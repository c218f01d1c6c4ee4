/* The first half of the Linux plan: the namespaces, and every mount that shows the host's files.
 * mounts.h is the second half, which takes access away again. Pure. */
#pragma once

#include "src/plan/facts.h"
#include "src/policy/rules.h"

struct bwrap_input {
    const struct rules *rules;
    const struct facts *facts;
    const char *program, *init_program;
};

/* Appends the whole argv: PROGRAM OPTION… -- INIT. */
bool bwrap_plan(const struct bwrap_input *input, struct strv *argv, struct error *err);

/* Whether a host directory is shown in the place of private `directory`. */
bool bwrap_replaces(const struct facts *facts, const char *directory);

/* A writable directory for TMPDIR. */
const char *bwrap_temp_dir(const struct facts *facts);

/* Appends a planned command line, changed to keep the network namespace that it is started in. It
 * is started as root of a user namespace, so it is told the user's ids. */
void bwrap_join(const struct strv *planned, unsigned uid, unsigned gid, struct strv *argv);
