/* Tells whether anything that a survey looked at has changed since. Each thing is watched before
 * it is read, so no change falls between the two. One thread at a time may use a watch. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct watch;

/* NULL where changes cannot be watched. Every function accepts that, and acts as an unreliable
 * watch. */
struct watch *watch_new(void);

/* Can take milliseconds, so call it off the loop. */
void watch_free(struct watch *watch);

/* Readable when there may be news; -1 for NULL. */
int watch_descriptor(const struct watch *watch);

/* Bracket a survey. What it does not ask for again is forgotten. */
void watch_begin(struct watch *watch);
void watch_end(struct watch *watch);

/* Whether some change could go unnoticed, as on a network file system. */
bool watch_is_unreliable(const struct watch *watch);

/* Makes it unreliable until the next survey. For an error that may pass without any change. */
void watch_distrust(struct watch *watch);

/* One entry of a directory, whether or not it exists. */
#define WATCH_ANY_ENTRY "/"
void watch_entry(struct watch *watch, const char *directory, const char *name);

/* Says that an entry comes and goes by sbx's own doing, and displaces nothing. */
void watch_transient(struct watch *watch, const char *directory, const char *name);

/* A file's number of links, and perhaps its contents. */
void watch_file(struct watch *watch, const char *path, bool contents);

/* A directory's repository and .env files. The workspace's own directories are in its index. */
void watch_listing(struct watch *watch, const char *path);

struct watch_news {
    bool changed;       /* a new survey could differ */
    bool touched;       /* a mount may have fallen off */
    bool new_directory; /* there may be a new directory, which is not watched */
    bool displaced;     /* a mount may have moved, or may show an old directory */
};

/* What has happened since the last call. Never blocks. */
struct watch_news watch_poll(struct watch *watch);
