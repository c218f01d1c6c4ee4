/* Runs the survey on the test's tree, and reads its facts as the Linux plan does. The tree is under
 * /tmp, so whatever the survey does not show is private. */
#pragma once

#include "src/plan/layout.h"
#include "tests/unit/policy/support.h"
#include "tests/unit/tree.h"

struct inspection {
    bool ok;
    struct facts facts;
    struct error err;
};

#define AUTO_INSPECTION CLEANUP(inspection_free)

/* `workspace` is relative to the tree. `policy` and `request` are more members of each, as loose
 * JSON in which @ stands for the tree. The home directory is @/home, and the state is in @/state.
 */
struct inspection inspect(const char *workspace, const char *policy, const char *request);

/* The same, without recording anything. */
struct inspection inspect_dry(const char *workspace, const char *policy, const char *request);

/* As inspect_dry, for a platform such as macOS. */
struct inspection inspect_without_mounts(const char *workspace, const char *policy,
                                         const char *request);

/* What a command could do at absolute, resolved `path`. */
enum exposure exposure_at(const struct facts *facts, const char *path);

void inspection_free(struct inspection *inspection);
