/* The tool caches: ROOT/workspaces/HASH holds the workspace's path and a directory per mode. */
#pragma once

#include "src/base/strv.h"

#include <stdint.h>

/* The cache for a resolved workspace, allocated. read_only has its own, so that it cannot plant
 * anything for a command that writes. With `create`, makes it and marks it as used now. */
char *cache_directory(const char *root, const char *workspace, bool writes, bool create);

/* Where the overlays of that cache keep their files: beside it, out of the reach of commands. */
char *cache_overlay_directory(const char *cache);

/* Whether the file system of `root`, which may be NULL, is known to take an overlay's writes. */
bool cache_takes_overlays(const char *root);

/* Makes a symlink at the relative path `name` in a cache, unless something is there. Commands write
 * the cache, so nothing on the way is followed. */
void cache_add_link(const char *cache, const char *name, const char *target);

struct cache_pruning {
    const char *workspace;  /* only this one, or NULL */
    uint64_t older_than_ms; /* 0 for any age */
    struct strv busy;       /* resolved workspaces to spare */
    struct strv recent;     /* those known to be younger than their marks say */
    /* Optional. Asked first about each cache's workspace; false spares the cache. */
    bool (*may_go)(const char *workspace, void *context);
    void *context;
    struct strv removed, in_use;
};

/* False, with errno set, when something could not be removed. */
bool cache_prune(const char *root, struct cache_pruning *pruning);
