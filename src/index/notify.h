/* Collects the kernel's reports of changes in a tree's directories. Any thread may call these, and
 * each accepts a NULL `notify`, which stands for a tree that is not watched. */
#pragma once

#include "src/base/buf.h"
#include "src/base/list.h"

#include <jansson.h>
#include <stdatomic.h>
#include <stdint.h>

/* Names kept for one tree. Past that, a change is known only by its directory. */
#define NOTIFY_NAMES_MAX 20000
#define NOTIFY_BACKLOG 256

/* Each level reports what those before it do. */
enum notify_level {
    NOTIFY_LISTING, /* subdirectories, repositories and .env files that come and go */
    NOTIFY_ENTRIES, /* that any entry came or went */
    NOTIFY_FILES,   /* each entry that changed in any way, by name */
};

/* One directory's watch. Zeroed, there is none. All but `stale` is private. */
struct notify_mark {
    struct link link; /* among those that notify_next has yet to return */
    json_t *names;    /* while linked; NULL for "any of them" */
    int id;
    enum notify_level level;
    atomic_bool stale; /* set when the listing may have changed */
};

/* Counts of what has been reported. They never fall, and are 0 for a tree that is not watched. */
struct notify_clock {
    uint64_t listings, files;
    uint64_t mounts;    /* changes of the mount table, wherever they were */
    uint64_t overflows; /* times that the kernel dropped reports */
    bool backlog;       /* NOTIFY_BACKLOG names or more wait for notify_next */
};

enum notify_outcome {
    NOTIFY_SAME,    /* the mark was on that directory already */
    NOTIFY_NEW,     /* it is now, and was not */
    NOTIFY_NO_ROOM, /* the daemon's budget of watches, or the user's, is spent */
};

struct notify;

/* Has `wake` called, on any thread, when a listing changes, and while changes come to a tree that
 * has a backlog. */
void notify_on_change(void (*wake)(void));

/* NULL where changes cannot be watched. */
struct notify *notify_new(void);

/* Remove each mark first, or stop using them all. Can take milliseconds. */
void notify_free(struct notify *notify);

/* Whether every change to the open directory goes through this kernel. */
bool notify_sees_all(int directory);

/* Watches the open directory. Call it before listing. */
enum notify_outcome notify_add(struct notify *notify, struct notify_mark *mark, int directory,
                               enum notify_level level);
void notify_remove(struct notify *notify, struct notify_mark *mark);

/* Takes in all that has happened so far. Does not wait for a file system. */
struct notify_clock notify_collect(struct notify *notify);

/* The next directory above NOTIFY_LISTING that changed, or NULL. `*names` is set to an object with
 * a key for each entry, which the caller frees, or to NULL if any entry may have changed. */
struct notify_mark *notify_next(struct notify *notify, json_t **names);

/* Appends the lines of the mount table that concern the resolved `root`. */
void notify_read_mounts(const char *root, struct buf *out);

/* Of the whole daemon. `room` is how many more the trees may take. */
struct notify_usage {
    size_t watches, budget, room;
    uint64_t overflows;
};

struct notify_usage notify_usage(void);
