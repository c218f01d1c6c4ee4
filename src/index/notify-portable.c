/* Without inotify no tree is watched, and each is compared before and after a command. */
#include "src/index/notify.h"

void notify_on_change(void (*wake)(void))
{
    (void)wake;
}

struct notify *notify_new(void)
{
    return NULL;
}

void notify_free(struct notify *notify)
{
    (void)notify;
}

bool notify_sees_all(int directory)
{
    (void)directory;
    return false;
}

enum notify_outcome notify_add(struct notify *notify, struct notify_mark *mark, int directory,
                               enum notify_level level)
{
    (void)notify, (void)directory;
    mark->level = level;
    return NOTIFY_SAME;
}

void notify_remove(struct notify *notify, struct notify_mark *mark)
{
    (void)notify;
    mark->level = NOTIFY_LISTING;
}

struct notify_clock notify_collect(struct notify *notify)
{
    (void)notify;
    return (struct notify_clock){0};
}

struct notify_mark *notify_next(struct notify *notify, json_t **names)
{
    (void)notify;
    *names = NULL;
    return NULL;
}

void notify_read_mounts(const char *root, struct buf *out)
{
    (void)root, (void)out;
}

struct notify_usage notify_usage(void)
{
    return (struct notify_usage){0};
}
