#include "daemon/sandbox/site.h"

#include "daemon/server.h"
#include "src/base/path.h"

#include <string.h>

/* How often the mounts of a running sandbox are checked while changes could go unseen. */
#define BLIND_CHECK_MS 50

static struct link sites; /* the least recently used first */
static size_t watched_count;
static struct alarm *expiry;

static void free_on_worker(struct work *work)
{
    struct site *site = CONTAINER_OF(work, struct site, work);
    watch_free(site->watch);
    scan_free(&site->scan);
}

static void free_site(struct work *work)
{
    struct site *site = CONTAINER_OF(work, struct site, work);
    rules_free(&site->rules);
    buf_free(&site->key);
    free(site);
    server_rest();
}

static void drop(struct site *site)
{
    list_remove(&site->link);
    watched_count -= site->watched;
    poller_close(&site->poller);
    alarm_close(&site->tick);
    view_release(&site->view);
    site->work = (struct work){.run = free_on_worker, .done = free_site, .background = true};
    worker_submit(&site->work);
}

/* A watch takes two descriptors, which jobs need more. */
static size_t watched_max(void)
{
    return min_size(SITES_WATCHED_MAX, server.descriptors / 64);
}

static void expire(void *unused)
{
    (void)unused;
    const uint64_t now = event_now_ms();
    const uint64_t life = server_limits()->pool_idle_ms;
    size_t unused_count = 0;
    LIST_EACH (site, &sites, struct site, link)
        unused_count += site->holds == 0;
    alarm_clear(expiry);
    LIST_EACH (site, &sites, struct site, link) {
        if (site->holds > 0)
            continue;
        if (site->retired || !site->view || unused_count > SITES_UNUSED_MAX ||
            (site->watched ? watched_count > watched_max() : watched_count < watched_max()) ||
            now - site->used_at >= life) {
            unused_count--;
            drop(site);
        } else if (!alarm_is_set(expiry)) {
            alarm_set(expiry, site->used_at + life - now);
        }
    }
}

bool site_start(void)
{
    return (expiry = alarm_new(expire, NULL)) != NULL;
}

static void announce_touch(struct site *site)
{
    site->touched++;
    LIST_EACH (listener, &site->listeners, struct site_listener, link)
        later_schedule(listener->touched);
}

static void take_news(struct site *site)
{
    const struct watch_news news =
        site->surveying ? (struct watch_news){0} : watch_poll(site->watch);
    site->changed |= news.changed;
    site->uncovered |= news.new_directory && !list_empty(&site->listeners);
    site->displaced += news.displaced;
    if (news.touched)
        announce_touch(site);
}

/* News is read as it comes only while commands run; otherwise it waits for the next request. */
static void update_interest(struct site *site)
{
    const bool wanted = !list_empty(&site->listeners);
    if (site->poller)
        poller_want(site->poller, wanted && !site->surveying ? UV_READABLE : 0);
    site->uncovered &= wanted;
    if (!wanted || !(site->blind || site->uncovered || site->surveying))
        alarm_clear(site->tick);
    else if (!alarm_is_set(site->tick))
        alarm_set(site->tick, BLIND_CHECK_MS);
}

static void on_news(void *context, int events)
{
    (void)events;
    take_news(context);
    update_interest(context);
}

static void on_tick(void *context)
{
    announce_touch(context);
    update_interest(context);
}

static bool reserve_watch(void)
{
    LIST_EACH (site, &sites, struct site, link)
        if (watched_count >= watched_max() && site->watched && site->holds == 0)
            drop(site);
    const bool room = watched_count < watched_max();
    watched_count += room;
    return room;
}

static struct site *make(const struct rules *rules, struct buf *key)
{
    struct site *site = calloc(1, sizeof(*site));
    if (!site)
        return NULL;
    site->tick = alarm_new(on_tick, site);
    if (!site->tick || !rules_copy(&site->rules, rules)) {
        alarm_close(&site->tick);
        free(site);
        return NULL;
    }
    site->key = *key;
    *key = (struct buf){0};
    site->watched = reserve_watch();
    return site;
}

struct site *site_get(const struct rules *rules)
{
    /* Commands anywhere in a workspace share its survey; sbx-init checks their own directories. */
    struct rules shared = *rules;
    if (!rules->resolve_cwd && rules_cwd_is_inside(rules))
        shared.cwd = shared.workspace;
    AUTO_BUF struct buf key = {0};
    rules_key(&shared, &key);
    if (key.failed)
        return NULL;

    struct site *found = NULL;
    LIST_EACH (site, &sites, struct site, link)
        if (!site->retired && site->key.length == key.length &&
            memcmp(site->key.data, key.data, key.length) == 0)
            found = site;
    if (!found && !(found = make(&shared, &key)))
        return NULL;
    list_remove(&found->link);
    list_append(&sites, &found->link);
    found->used_at = event_now_ms();
    return site_hold(found);
}

struct site *site_hold(struct site *site)
{
    site->holds++;
    return site;
}

void site_release(struct site *site)
{
    if (--site->holds == 0)
        expire(NULL);
}

static void deliver(struct site *site, struct link *waiters)
{
    for (struct link *link; (link = list_pop(waiters));) {
        struct site_waiter *waiter = CONTAINER_OF(link, struct site_waiter, link);
        waiter->done(waiter, site->view, &site->err);
    }
}

static void run_survey(struct work *work)
{
    struct site *site = CONTAINER_OF(work, struct site, work);
    if (site->watched && !site->watch)
        site->watch = watch_new();
    site->made = view_make(
        (struct survey_input){.rules = &site->rules, .watch = site->watch, .scan = &site->scan},
        &site->err);
}

static void serve(struct site *site);

static void finish_survey(struct work *work)
{
    struct site *site = CONTAINER_OF(work, struct site, work);
    site->surveying = false;
    view_release(&site->view);
    site->view = site->made;
    if (site->view)
        site->view->displaced = site->displaced;
    if (site->watch && !site->poller)
        site->poller = poller_new(watch_descriptor(site->watch), on_news, site);
    const bool was_unreliable = site->blind;
    site->blind = watch_is_unreliable(site->watch) || !site->poller;
    if (site->blind || was_unreliable)
        announce_touch(site);
    deliver(site, &site->served);
    if (!list_empty(&site->waiting))
        serve(site);
    update_interest(site);
    site_release(site);
}

static void serve(struct site *site)
{
    take_news(site);
    if (site->view && !site->changed && !site->blind) {
        deliver(site, &site->waiting);
        update_interest(site);
        return;
    }
    for (struct link *link; (link = list_pop(&site->waiting));)
        list_append(&site->served, link);
    if (site->distrusted)
        watch_distrust(site->watch);
    site->changed = site->distrusted = false;
    site->surveying = true;
    site_hold(site);
    update_interest(site);
    site->work = (struct work){.run = run_survey, .done = finish_survey};
    worker_submit(&site->work);
}

void site_refresh(struct site *site, struct site_waiter *waiter)
{
    list_append(&site->waiting, &waiter->link);
    if (!site->surveying)
        serve(site);
}

bool site_has_changed(struct site *site, const struct view *view)
{
    take_news(site);
    return site->changed || site->surveying || site->view != view;
}

void site_distrust(struct site *site)
{
    site->changed = site->distrusted = true;
}

void site_listen(struct site *site, struct site_listener *listener)
{
    if (!list_linked(&listener->link))
        list_append(&site->listeners, &listener->link);
    update_interest(site);
}

void site_unlisten(struct site *site, struct site_listener *listener)
{
    list_remove(&listener->link);
    update_interest(site);
}

void site_list_recent(uint64_t ms, struct strv *workspaces)
{
    LIST_EACH (site, &sites, struct site, link)
        if (site->view && event_now_ms() - site->used_at < ms)
            strv_add(workspaces, site->view->facts.workspace);
}

void site_retire_all(void)
{
    LIST_EACH (site, &sites, struct site, link)
        site->retired = true;
    expire(NULL);
}
