/* Facts written out in a test, in place of a survey. */
#pragma once

#include "src/plan/facts.h"

#define SKETCH_MAX 8

/* `kind` is the end of a name of enum file_kind, and likewise for the others. */
#define FACT(name, fact_role, fact_origin, file_kind)                                              \
    {                                                                                              \
        .path = (char *)(name), .role = FACT_##fact_role, .origin = ORIGIN_##fact_origin,          \
        .kind = FILE_##file_kind                                                                   \
    }
#define LINK(name, fact_origin, says)                                                              \
    {                                                                                              \
        .path = (char *)(name), .role = FACT_LINK, .origin = ORIGIN_##fact_origin,                 \
        .kind = FILE_SYMLINK, .target = (char *)(says)                                             \
    }

#define AUTO_FACTS CLEANUP(facts_free)

/* The sorted facts of a workspace in one mode. `more` may be NULL, and ends with a zeroed fact or
 * after SKETCH_MAX. The home directory is /home/u. */
struct facts sketch(const char *workspace, bool writes, const struct fact *more);
