/* Without inotify, the whole workspace is compared before and after each command. */
#include "src/undo/notify.h"

struct notify *notify_new(void)
{
    return NULL;
}

void notify_free(struct notify *notify)
{
    (void)notify;
}

void notify_watch(struct notify *notify, int directory, const char *path)
{
    (void)notify;
    (void)directory;
    (void)path;
}

bool notify_is_quiet(const struct notify *notify)
{
    (void)notify;
    return false;
}

bool notify_read(struct notify *notify, json_t *paths)
{
    (void)notify;
    (void)paths;
    return false;
}
