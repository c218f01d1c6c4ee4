/* Builds supervisors ahead, hands them out, renews those that the host outdates, and drops those
 * that wait too long. */
#include "daemon/sandbox/pool.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/host.h"
#include "daemon/core/state.h"

/* Lets the client that has just been answered finish before a build competes with it. */
#define REFILL_DELAY_MS 1
#define RENEWAL_PAUSE_MS 100

struct entry {
    struct link link;
    struct plan_cache *cache; /* held until there is a supervisor */
    struct supervisor *supervisor;
    uint64_t since;
};

static struct link wanted, built; /* the oldest first */
static size_t count;
static struct timer *refill, *expiry, *renewal;
static struct plan_cache *predicted; /* being surveyed for a renewal, or NULL */
static void (*on_renewal)(void);

/* A waiting supervisor holds three descriptors, so a low limit on those leaves most of them to
 * jobs. */
static size_t capacity(void)
{
    return min_size(daemon_limits()->pool_size, this_host->descriptors / 64);
}

static void forget(struct entry *entry)
{
    list_remove(&entry->link);
    count--;
    if (!entry->supervisor)
        plan_cache_release(entry->cache);
    free(entry);
}

static void discard(struct entry *entry)
{
    if (entry->supervisor) {
        entry->supervisor->owner = NULL;
        supervisor_close(entry->supervisor);
    }
    forget(entry);
}

static void on_ready(struct supervisor *supervisor)
{
    (void)supervisor;
}

static void on_report(struct supervisor *supervisor, struct report *report)
{
    (void)report;
    discard(supervisor->context);
}

static void on_gone(struct supervisor *supervisor)
{
    forget(supervisor->context);
}

static void expire(void *unused)
{
    (void)unused;
    const uint64_t now = event_now_ms();
    const uint64_t life = daemon_limits()->pool_idle_ms;
    LIST_EACH (entry, &built, struct entry, link) {
        if (now - entry->since < life) {
            timer_set(expiry, entry->since + life - now);
            return;
        }
        discard(entry);
    }
}

static const struct supervisor_owner owner = {on_ready, on_report, on_gone};

static void build(void *unused)
{
    (void)unused;
    LIST_EACH (entry, &wanted, struct entry, link) {
        struct plan_cache *cache = entry->cache;
        if (!cache->plan ||
            !(entry->supervisor = supervisor_new(cache, cache->plan, false, NULL, &owner, entry))) {
            forget(entry);
            continue;
        }
        plan_cache_release(cache);
        entry->since = event_now_ms();
        list_remove(&entry->link);
        list_append(&built, &entry->link);
    }
    expire(NULL);
}

/* An entry keeps its age, so a workspace that only the host uses leaves the pool in time. */
static void on_predicted(struct plan_waiter *waiter, struct plan *plan, const struct error *err)
{
    (void)waiter;
    (void)err;
    LIST_EACH (entry, &built, struct entry, link) {
        struct supervisor *old = entry->supervisor;
        if (entry->cache != predicted || (plan && plan_same_sandbox(old->plan, plan)))
            continue;
        struct supervisor *renewed =
            plan ? supervisor_new(predicted, plan, false, NULL, &owner, entry) : NULL;
        if (!renewed) {
            discard(entry);
            continue;
        }
        old->owner = NULL;
        supervisor_close(old);
        entry->supervisor = renewed;
    }
    predicted = NULL;
    on_renewal();
}

/* One workspace at a time, the one used last first. */
static void renew(void *unused)
{
    static struct plan_waiter waiter = {.done = on_predicted};
    (void)unused;
    for (struct link *at = built.prev; !predicted && at && at != &built; at = at->prev) {
        struct plan_cache *cache = CONTAINER_OF(at, struct entry, link)->cache;
        if (plan_cache_predict(cache, &waiter))
            predicted = cache;
    }
}

bool pool_start(void)
{
    return (refill = timer_new(build, NULL)) && (expiry = timer_new(expire, NULL)) &&
           (renewal = timer_new(renew, NULL));
}

void pool_note_change(void)
{
    timer_set(renewal, RENEWAL_PAUSE_MS);
}

void pool_on_renewal(void (*done)(void))
{
    on_renewal = done;
}

struct supervisor *pool_take(struct plan_cache *cache, const struct plan *plan)
{
    LIST_EACH (entry, &built, struct entry, link) {
        struct supervisor *supervisor = entry->supervisor;
        if (entry->cache != cache)
            continue;
        if (supervisor_is_ending(supervisor) || !plan_same_sandbox(supervisor->plan, plan)) {
            discard(entry);
            continue;
        }
        forget(entry);
        return supervisor;
    }
    return NULL;
}

void pool_refill(struct plan_cache *cache)
{
    /* There is no pool on macOS: Seatbelt starts quickly, and no watch tells whether a waiting
     * sandbox is still right. */
    if (daemon_is_stopping() || cache->retired || this_host->backend.platform != PLATFORM_LINUX)
        return;
    LIST_EACH (entry, &built, struct entry, link)
        if (count >= capacity() && entry->cache != cache)
            discard(entry);
    struct entry *entry = count < capacity() ? calloc(1, sizeof(*entry)) : NULL;
    if (!entry)
        return;
    entry->cache = plan_cache_hold(cache);
    list_append(&wanted, &entry->link);
    count++;
    if (!timer_is_set(refill))
        timer_set(refill, REFILL_DELAY_MS);
}

void pool_clear(void)
{
    LIST_EACH (entry, &wanted, struct entry, link)
        discard(entry);
    LIST_EACH (entry, &built, struct entry, link)
        discard(entry);
}

size_t pool_ready_count(void)
{
    size_t ready = 0;
    LIST_EACH (entry, &built, struct entry, link)
        ready += entry->supervisor->state == SUPERVISOR_READY;
    return ready;
}
