/* Keeps a plan for each set of rules, and surveys again when the watch reports a change. */
#include "daemon/sandbox/plan-cache.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/host.h"
#include "daemon/core/state.h"
#include "daemon/sandbox/auto-prune.h"
#include "src/base/path.h"

#include <string.h>

/* How often the mounts of a running sandbox are checked while changes could go unseen. */
#define UNWATCHED_CHECK_MS 50

static struct link caches; /* the least recently used first */
static size_t watched_count;
static struct timer *expiry;

static bool has_watch(const struct plan_cache *cache)
{
    return cache->coverage != COVERAGE_NONE;
}

static bool is_surveying(const struct plan_cache *cache)
{
    return cache->state == PLAN_CACHE_SURVEYING;
}

static bool sees_changes(const struct plan_cache *cache)
{
    return cache->coverage == COVERAGE_WATCHED;
}

/* Whether the watch has reported nothing since the last survey began. */
static bool is_undisturbed(const struct plan_cache *cache)
{
    return cache->freshness == PLAN_CURRENT || cache->freshness == PLAN_PREDICTED;
}

static void free_on_worker(struct work *work)
{
    struct plan_cache *cache = CONTAINER_OF(work, struct plan_cache, work);
    watch_free(cache->watch);
    scan_free(&cache->scan);
}

static void free_cache(struct work *work)
{
    struct plan_cache *cache = CONTAINER_OF(work, struct plan_cache, work);
    rules_free(&cache->rules);
    buf_free(&cache->key);
    free(cache);
    memory_trim_soon();
}

static void drop(struct plan_cache *cache)
{
    assert(cache->holds == 0 && !is_surveying(cache) && list_empty(&cache->listeners));
    list_remove(&cache->link);
    watched_count -= has_watch(cache);
    poller_close(&cache->poller);
    timer_close(&cache->tick);
    plan_release(&cache->plan);
    cache->work = (struct work){.run = free_on_worker, .done = free_cache, .background = true};
    worker_submit(&cache->work);
}

/* A watch takes two descriptors, so a low limit on those leaves most of them to jobs. */
static size_t watched_max(void)
{
    return min_size(PLAN_CACHES_WATCHED_MAX, this_host->descriptors / 64);
}

/* Drops the unused caches that are retired, too old or too many. One without a watch also goes when
 * a watch is free, so that its successor gets that. */
static void expire(void *unused)
{
    (void)unused;
    const uint64_t now = event_now_ms();
    const uint64_t life = daemon_limits()->pool_idle_ms;
    size_t unused_count = 0;
    LIST_EACH (cache, &caches, struct plan_cache, link)
        unused_count += cache->holds == 0;
    timer_clear(expiry);
    LIST_EACH (cache, &caches, struct plan_cache, link) {
        if (cache->holds > 0)
            continue;
        if (cache->retired || !cache->plan || unused_count > PLAN_CACHES_UNUSED_MAX ||
            (has_watch(cache) ? watched_count > watched_max() : watched_count < watched_max()) ||
            now - cache->used_at >= life) {
            unused_count--;
            drop(cache);
        } else if (!timer_is_set(expiry)) {
            timer_set(expiry, cache->used_at + life - now);
        }
    }
}

bool plan_caches_start(void)
{
    return (expiry = timer_new(expire, NULL)) != NULL;
}

static void raise_mount_epoch(struct plan_cache *cache)
{
    cache->mount_epoch++;
    LIST_EACH (listener, &cache->listeners, struct mount_listener, link)
        deferred_schedule(listener->notify);
}

static void read_watch(struct plan_cache *cache)
{
    const struct watch_news news =
        is_surveying(cache) ? (struct watch_news){0} : watch_poll(cache->watch);
    if (news.changed && is_undisturbed(cache))
        cache->freshness = PLAN_CHANGED;
    cache->has_unwatched_directory |= news.new_directory && !list_empty(&cache->listeners);
    cache->displaced += news.displaced;
    if (news.touched)
        raise_mount_epoch(cache);
}

/* The watch is read as events come only while commands run. Otherwise they wait for the next
 * request. */
static void update_interest(struct plan_cache *cache)
{
    const bool wanted = !list_empty(&cache->listeners);
    if (cache->poller)
        poller_want(cache->poller, wanted && !is_surveying(cache) ? UV_READABLE : 0);
    cache->has_unwatched_directory &= wanted;
    if (!wanted || !(!sees_changes(cache) || cache->has_unwatched_directory || is_surveying(cache)))
        timer_clear(cache->tick);
    else if (!timer_is_set(cache->tick))
        timer_set(cache->tick, UNWATCHED_CHECK_MS);
}

static void on_watch_readable(void *context, int events)
{
    (void)events;
    read_watch(context);
    update_interest(context);
}

static void on_tick(void *context)
{
    raise_mount_epoch(context);
    update_interest(context);
}

static bool reserve_watch(void)
{
    LIST_EACH (cache, &caches, struct plan_cache, link)
        if (watched_count >= watched_max() && has_watch(cache) && cache->holds == 0)
            drop(cache);
    const bool room = watched_count < watched_max();
    watched_count += room;
    return room;
}

static struct plan_cache *make(const struct rules *rules, struct buf *key)
{
    struct plan_cache *cache = calloc(1, sizeof(*cache));
    if (!cache)
        return NULL;
    cache->tick = timer_new(on_tick, cache);
    if (!cache->tick || !rules_copy(&cache->rules, rules)) {
        timer_close(&cache->tick);
        free(cache);
        return NULL;
    }
    cache->scan = SCAN_WORKSPACE(TREE_SHARED);
    cache->key = *key;
    *key = (struct buf){0};
    cache->coverage = reserve_watch() ? COVERAGE_WATCHED : COVERAGE_NONE;
    return cache;
}

struct plan_cache *plan_cache_get(const struct rules *rules)
{
    /* Commands anywhere in a workspace share its survey; sbx-init checks their own directories. */
    struct rules shared = *rules;
    if (!rules->resolve_cwd && rules_cwd_is_inside(rules))
        shared.cwd = shared.workspace;
    AUTO_BUF struct buf key = {0};
    rules_key(&shared, &key);
    if (key.failed)
        return NULL;

    struct plan_cache *found = NULL;
    LIST_EACH (cache, &caches, struct plan_cache, link)
        if (!cache->retired && cache->key.length == key.length &&
            memcmp(cache->key.data, key.data, key.length) == 0)
            found = cache;
    if (!found && !(found = make(&shared, &key)))
        return NULL;
    list_remove(&found->link);
    list_append(&caches, &found->link);
    found->used_at = event_now_ms();
    return plan_cache_hold(found);
}

struct plan *plan_caches_find(bool (*wanted)(const struct plan_cache *cache))
{
    struct plan *found = NULL;
    LIST_EACH (cache, &caches, struct plan_cache, link) {
        if (cache->retired || !cache->plan || is_surveying(cache) || !wanted(cache))
            continue;
        read_watch(cache);
        if (sees_changes(cache) && is_undisturbed(cache))
            found = cache->plan;
    }
    return found;
}

struct plan_cache *plan_cache_hold(struct plan_cache *cache)
{
    cache->holds++;
    return cache;
}

void plan_cache_release(struct plan_cache *cache)
{
    ASSERT_ON_LOOP();
    assert(cache->holds > 0);
    if (--cache->holds == 0)
        expire(NULL);
}

static void deliver(struct plan_cache *cache, struct link *waiters)
{
    for (struct link *link; (link = list_pop(waiters));) {
        struct plan_waiter *waiter = CONTAINER_OF(link, struct plan_waiter, link);
        waiter->done(waiter, cache->plan, &cache->err);
    }
}

static void run_survey(struct work *work)
{
    struct plan_cache *cache = CONTAINER_OF(work, struct plan_cache, work);
    if (cache->made && scan_confirm(&cache->scan))
        return;
    if (has_watch(cache) && !cache->watch)
        cache->watch = watch_new();
    cache->made = plan_make(&(struct plan_input){.purpose = cache->purpose,
                                                 .rules = &cache->rules,
                                                 .watch = cache->watch,
                                                 .scan = &cache->scan},
                            &cache->err);
    if (cache->made && cache->purpose == PLAN_TO_RUN)
        auto_prune_note_present(cache->made->facts.workspace);
}

static void serve(struct plan_cache *cache);

static void finish_survey(struct work *work)
{
    struct plan_cache *cache = CONTAINER_OF(work, struct plan_cache, work);
    assert(is_surveying(cache));
    cache->state = PLAN_CACHE_IDLE;
    if (cache->made != cache->plan) {
        plan_release(&cache->plan);
        if ((cache->plan = cache->made))
            cache->plan->displaced = cache->displaced;
        if (cache->purpose == PLAN_TO_PREDICT && cache->freshness == PLAN_CURRENT)
            cache->freshness = PLAN_PREDICTED;
    }
    if (cache->watch && !cache->poller)
        cache->poller = poller_new(watch_descriptor(cache->watch), on_watch_readable, cache);
    const bool saw_changes = sees_changes(cache);
    if (has_watch(cache))
        cache->coverage = watch_is_unreliable(cache->watch) || !cache->poller ? COVERAGE_UNWATCHABLE
                                                                              : COVERAGE_WATCHED;
    if (!saw_changes || !sees_changes(cache))
        raise_mount_epoch(cache);
    deliver(cache, &cache->served);
    if (!list_empty(&cache->waiting))
        serve(cache);
    update_interest(cache);
    plan_cache_release(cache);
}

/* With `holds`, only the scan is in doubt, and the latest plan stays if that is the same. */
static void start_survey(struct plan_cache *cache, enum plan_purpose purpose, bool holds)
{
    for (struct link *link; (link = list_pop(&cache->waiting));)
        list_append(&cache->served, link);
    cache->purpose = purpose;
    cache->made = holds ? cache->plan : NULL;
    cache->scan.distrust |= cache->freshness == PLAN_INVALID;
    if (!holds)
        cache->freshness = PLAN_CURRENT;
    cache->state = PLAN_CACHE_SURVEYING;
    plan_cache_hold(cache);
    update_interest(cache);
    cache->work = (struct work){.run = run_survey, .done = finish_survey};
    worker_submit(&cache->work);
}

/* Answers the waiters with the latest plan if that still holds, and otherwise starts a survey. */
static void serve(struct plan_cache *cache)
{
    assert(!is_surveying(cache));
    read_watch(cache);
    const bool holds = cache->plan && cache->freshness == PLAN_CURRENT && sees_changes(cache);
    if (!holds || scan_state(&cache->scan) != SCAN_CURRENT) {
        start_survey(cache, PLAN_TO_RUN, holds);
        return;
    }
    deliver(cache, &cache->waiting);
    update_interest(cache);
}

bool plan_cache_predict(struct plan_cache *cache, struct plan_waiter *waiter)
{
    if (is_surveying(cache) || !cache->plan || !sees_changes(cache) ||
        !list_empty(&cache->listeners))
        return false;
    read_watch(cache);
    if (is_undisturbed(cache) && scan_state(&cache->scan) != SCAN_CHANGED)
        return false;
    assert(list_empty(&cache->waiting)); /* no command may be given this plan */
    list_append(&cache->waiting, &waiter->link);
    start_survey(cache, PLAN_TO_PREDICT, is_undisturbed(cache));
    return true;
}

void plan_cache_refresh(struct plan_cache *cache, struct plan_waiter *waiter)
{
    list_append(&cache->waiting, &waiter->link);
    if (!is_surveying(cache))
        serve(cache);
}

bool plan_cache_has_changed(struct plan_cache *cache, const struct plan *plan)
{
    read_watch(cache);
    return cache->freshness != PLAN_CURRENT || is_surveying(cache) || cache->plan != plan ||
           scan_state(&cache->scan) == SCAN_CHANGED;
}

const struct plan *plan_cache_current(struct plan_cache *cache)
{
    return sees_changes(cache) && !plan_cache_has_changed(cache, cache->plan) ? cache->plan : NULL;
}

void plan_cache_invalidate(struct plan_cache *cache)
{
    cache->freshness = PLAN_INVALID;
}

void plan_cache_listen(struct plan_cache *cache, struct mount_listener *listener)
{
    if (!list_linked(&listener->link))
        list_append(&cache->listeners, &listener->link);
    update_interest(cache);
}

void plan_cache_unlisten(struct plan_cache *cache, struct mount_listener *listener)
{
    list_remove(&listener->link);
    update_interest(cache);
}

void plan_caches_list_recent(uint64_t ms, struct strv *workspaces)
{
    LIST_EACH (cache, &caches, struct plan_cache, link)
        if (cache->plan && event_now_ms() - cache->used_at < ms)
            strv_add(workspaces, cache->plan->facts.workspace);
}

void plan_caches_retire(void)
{
    LIST_EACH (cache, &caches, struct plan_cache, link)
        cache->retired = true;
    expire(NULL);
}
