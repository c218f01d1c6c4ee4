/* The survey's one resolver. It walks a path a component at a time, watches each before it reads
 * it, and records every hop: a symlink, or a pointer file such as a worktree's `.git`. */
#pragma once

#include "src/base/buf.h"
#include "src/base/error.h"
#include "src/plan/facts.h"
#include "src/survey/watch.h"

/* Where a path leads. A command may have chosen that, so this can be used to protect the place,
 * and to open it only after trust.h has judged the hops. */
struct found {
    char *given; /* the text that was resolved */
    char *path;  /* where it leads, or where it would once created */
    enum file_kind kind;
    uint64_t device, inode, born;
    bool blocked;  /* `path` is a directory on the way that cannot be searched */
    bool dangling; /* it is missing, and a hop names the missing part */

    struct strv hops;    /* the resolved path of each, in order */
    struct strv targets; /* what each symlink says; "" for a pointer file */
    size_t inherited;    /* how many of the hops led to the directory where this started */
};

#define AUTO_FOUND CLEANUP(found_free)

/* Resolves `path`. A relative one starts at `from`, whose hops it inherits; `from` may be NULL for
 * an absolute one. `found` must be zeroed, or hold an earlier result, which may be `from` itself.
 * A missing path is no failure. */
bool resolve_path(struct watch *watch, const struct found *from, const char *path,
                  struct found *found, struct error *err);

/* Appends the path that a pointer file's `text` holds, or nothing. */
typedef void pointer_parser(const char *text, struct buf *path);

/* Resolves the path held by the file `name` in `from`, with that file as a hop. `found->path`
 * stays NULL if there is no such file, or it holds no path. */
bool resolve_pointer(struct watch *watch, const struct found *from, const char *name,
                     pointer_parser *parse, struct found *found, struct error *err);

/* Appends a regular file's contents, and watches them. False with errno set if it is unreadable or
 * larger than `limit`. */
#define RESOLVE_CONFIG_MAX (8 * MIB)
bool resolve_contents(struct watch *watch, const struct found *file, size_t limit,
                      struct buf *text);

/* Names the file at `path`, without following it, in a way that survives a rename: by inode number
 * and birth time, or without that by RESOLVE_NO_BIRTH and the device. Empty on failure. */
#define RESOLVE_IDENTITY_SIZE 40
#define RESOLVE_NO_BIRTH '@'
bool resolve_identity(const char *path, char identity[RESOLVE_IDENTITY_SIZE]);

static inline bool found_is_directory(const struct found *found)
{
    return found->kind == FILE_DIRECTORY && !found->blocked;
}

/* Whether the given text itself passed through no hop. */
static inline bool found_is_direct(const struct found *found)
{
    return found->hops.count == found->inherited;
}

static inline bool found_hop_is_symlink(const struct found *found, size_t index)
{
    return found->targets.items[index][0] != '\0';
}

void found_free(struct found *found);
