/* What each fact changes on Linux, given the facts above it. */
#pragma once

#include "src/plan/facts.h"

enum exposure {
    EXPOSURE_READ,
    EXPOSURE_WRITE,
    EXPOSURE_HIDDEN,
    EXPOSURE_PRIVATE, /* in the sandbox's own /tmp, /dev or /proc, where the host's files are not */
};

struct placement {
    const struct fact *fact;
    const struct placement *outer; /* the nearest fact above that changes access, or NULL */
    enum exposure before, after;
    bool enclosed; /* some directory above is writable */
};

/* One placement for each of the sorted facts, then a zeroed one. Allocated, or NULL. */
struct placement *layout_place(const struct facts *facts);

/* What commands can do at `path`. */
enum exposure layout_exposure(const struct placement *placements, const char *path);

/* The private directory that holds `path`, or NULL. */
const char *layout_private_root(const char *path);

/* Whether the fact brings a host path into a place where it would not be seen. */
bool layout_reveals(const struct placement *placement);

/* Whether a later fact reveals something under `placements[index]`. */
bool layout_reveals_below(const struct placement *placements, size_t count, size_t index);

/* The fact that decides whether `path` can be written, or NULL for the read-only default. */
const struct fact *layout_decider(const struct facts *facts, const char *path);
