/* The second half of the Linux plan: the mounts that protect paths. sbxd makes them inside the
 * namespace that bubblewrap built, before any command starts. Pure. */
#pragma once

#include "src/plan/facts.h"
#include "src/plan/tool-dirs.h"
#include "src/policy/rules.h"

/* In the order in which they are made. */
enum mount_action {
    MOUNT_VERIFY,     /* bubblewrap bound the very file that was surveyed */
    MOUNT_SIZE,       /* caps a private file system */
    MOUNT_SEAL,       /* read-only: /dev and its nodes, or /proc less its processes */
    MOUNT_TOOL,       /* an overlay on a tool's directory, or its second mount in the cache */
    MOUNT_READ_ONLY,  /* these next six interleave, parents first */
    MOUNT_WRITABLE,   /* inside something read-only */
    MOUNT_MASK,       /* an empty file or directory in its place */
    MOUNT_SUBSTITUTE, /* a read-only file with other text in its place */
    MOUNT_OVERLAY,    /* supplies the missing directories of the scratch space inside it */
    MOUNT_SCRATCH,    /* a private file system */
    MOUNT_PIN,        /* cannot be renamed, removed or replaced; children first */
};

struct mount_step {
    enum mount_action action;
    char *path;
    const char *text; /* for MOUNT_SUBSTITUTE; it belongs to the facts. "" masks a file */
    struct look look; /* of the file with that text; a mask with no permissions is unreadable */
    bool reported;    /* for MOUNT_MASK: opening it is a denial */
    uint64_t device, inode; /* for MOUNT_VERIFY and MOUNT_WRITABLE */
    bool writable;          /* for MOUNT_VERIFY */
    bool lasting;           /* for MOUNT_VERIFY: it still holds after the other steps */
    bool pinned;            /* some directory above it is pinned */
    size_t root_length;     /* for MOUNT_PIN: how much of `path` is its outermost writable root */
    size_t tool;  /* for MOUNT_TOOL: the row; a second mount has the cache as `root_length` */
    bool layered; /* for MOUNT_SCRATCH: what the directory holds stays visible */
    bool dormant; /* the path is missing, and is protected if the host creates it */
};

struct mounts {
    struct mount_step *steps;
    size_t count, capacity;
    uint64_t size;     /* of each private file system */
    bool bare_pins;    /* some pin has no mount under it that would show when it falls off */
    char *overlay_dir; /* NULL without a MOUNT_TOOL */
    bool failed;
};

bool mounts_plan(const struct rules *rules, const struct facts *facts, struct mounts *mounts,
                 struct error *err);

/* Whether a sandbox made by one plan is a sandbox of the other, once it has been applied again. */
bool mounts_equal(const struct mounts *a, const struct mounts *b);

const char *mount_action_name(enum mount_action action);
void mounts_free(struct mounts *mounts);
