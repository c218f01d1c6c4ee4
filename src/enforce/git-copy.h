/* Private copies of git's config files. Git replaces its config by rename, which fails on a mount
 * point, but it follows a symlink and locks beside the target. So a symlink to the copy is mounted
 * over the read-only file, and the harmless changes are merged back. All of this may block. */
#pragma once

#include "src/base/buf.h"
#include "src/base/sha256.h"
#include "src/plan/findings.h"

/* In the sandbox, a file system of this size holds the copies. */
#define GIT_COPY_DIRECTORY "/dev/.sbx-git"
#define GIT_COPY_SPACE "64m"
#define GIT_COPY_MAX (1 * MIB)

struct git_copy {
    char *path;                 /* of the real file, resolved */
    char name[SHA256_HEX_SIZE]; /* in GIT_COPY_DIRECTORY */
    struct buf base;            /* what the copy held when it was last written or merged */
    bool written;
};

/* Mounts each symlink that is not in place. Returns a descriptor of the directory of copies, or -1
 * with errno set. `fresh` says that the directory is new. */
int git_copy_mount(int namespace, const struct git_copy *copies, size_t count, bool *fresh);

/* Brings the copy up to date, unless it has changes that wait to be merged. False if it has never
 * been written, and cannot be. */
bool git_copy_refresh(struct git_copy *copy, int directory);

/* Merges its changes into the real file, which is now at `path`, and warns of those it drops. */
void git_copy_merge(struct git_copy *copy, int directory, const char *path,
                    struct findings *findings);

/* Strips the config at `path`, which a command made, as git_filter_clone does. Sets `worktree` to
 * its core.worktree. False if the file cannot be made harmless. */
bool git_copy_filter(const char *path, struct buf *worktree, struct findings *findings);
