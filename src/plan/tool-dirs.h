/* Decides which of the tools' directories get an overlay, and which directory each tool uses. Pure.
 */
#pragma once

#include "src/plan/facts.h"
#include "src/policy/tool-dirs.h"

/* Rows of tool_dirs. */
struct tool_set {
    bool has[TOOL_DIRS_MAX];
};

/* Sets the access of each of `facts->tools`, from the merged facts. */
void tool_places_decide(struct facts *facts);

/* Whether it has an overlay of its own, and does not merely lie in another's. */
bool tool_place_has_overlay(const struct tool_place *place);

/* Whether `path` is strictly inside some overlay. */
bool tool_places_hold(const struct facts *facts, const char *path);

/* The host's directories that tools are to use, once the overlays in `mounted` have been made.
 * NULL stands for all that were planned. The result points into `facts`. */
struct tool_paths tool_places_in_use(const struct facts *facts, const struct tool_set *mounted);
