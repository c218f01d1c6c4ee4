/* What undo knows of one path in a workspace. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#define ENTRY_HASH_SIZE 32

/* Whether the store has the content, or why not. These numbers are stored: never change them. */
enum content {
    CONTENT_SAVED = 0,
    CONTENT_PENDING = 1, /* it is about to be */
    CONTENT_LATE = 2,    /* it changed while it was pending */
    CONTENT_TOO_LARGE = 3,
    CONTENT_IGNORED = 4,
    CONTENT_SECRET = 5,
    CONTENT_UNREADABLE = 6,
    CONTENT_NO_SPACE = 7,
    CONTENT_SPECIAL = 8, /* a socket, FIFO or device */
};

/* Zeroed, the path does not exist. */
struct entry {
    uint32_t mode; /* type and permissions, as in struct stat */
    enum content content;
    unsigned char hash[ENTRY_HASH_SIZE]; /* SHA-256 of a saved file, or of a symlink's text */
    int64_t stamp; /* changes with the file's inode, size or ctime; 0 if it cannot be relied on */
};

/* The public word for why it is not saved. */
static inline const char *content_reason(enum content content)
{
    static const char *const reasons[] = {"saved",  "time",       "time",  "too_large", "ignored",
                                          "secret", "unreadable", "space", "special"};
    return content <= CONTENT_SPECIAL ? reasons[content] : "unreadable";
}

static inline bool entry_is_saved(const struct entry *entry)
{
    return entry->content == CONTENT_SAVED;
}

/* A directory's entries are paths of their own, unless it is ignored. */
static inline bool entry_same(const struct entry *a, const struct entry *b)
{
    if (a->mode != b->mode || a->mode == 0)
        return a->mode == b->mode;
    if (S_ISDIR(a->mode))
        return a->content != CONTENT_IGNORED || b->content != CONTENT_IGNORED ||
               a->stamp == b->stamp;
    return entry_is_saved(a) && entry_is_saved(b) ? memcmp(a->hash, b->hash, ENTRY_HASH_SIZE) == 0
                                                  : a->stamp == b->stamp;
}
