/* Without inotify, every command gets a fresh survey. */
#include "src/survey/watch.h"

#include <stddef.h>

struct watch *watch_new(void)
{
    return NULL;
}

void watch_free(struct watch *watch)
{
    (void)watch;
}

int watch_descriptor(const struct watch *watch)
{
    (void)watch;
    return -1;
}

void watch_begin(struct watch *watch)
{
    (void)watch;
}

void watch_end(struct watch *watch)
{
    (void)watch;
}

bool watch_is_unreliable(const struct watch *watch)
{
    (void)watch;
    return true;
}

void watch_distrust(struct watch *watch)
{
    (void)watch;
}

void watch_entry(struct watch *watch, const char *directory, const char *name)
{
    (void)watch, (void)directory, (void)name;
}

void watch_transient(struct watch *watch, const char *directory, const char *name)
{
    (void)watch, (void)directory, (void)name;
}

void watch_file(struct watch *watch, const char *path, bool contents)
{
    (void)watch, (void)path, (void)contents;
}

void watch_listing(struct watch *watch, const char *path)
{
    (void)watch, (void)path;
}

struct watch_news watch_poll(struct watch *watch)
{
    (void)watch;
    return (struct watch_news){0};
}
