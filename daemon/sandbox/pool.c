#include "daemon/sandbox/pool.h"

#include "daemon/server.h"

/* Lets the client that has just been answered finish before a build competes with it. */
#define REFILL_DELAY_MS 1

struct entry {
    struct link link;
    struct site *site; /* held until there is a box */
    struct box *box;
    uint64_t since;
};

static struct link wanted, built; /* the oldest first */
static size_t count;
static struct alarm *refill, *expiry;

/* A waiting box holds three descriptors, which jobs need more. */
static size_t capacity(void)
{
    return min_size(server_limits()->pool_size, server.descriptors / 64);
}

static void forget(struct entry *entry)
{
    list_remove(&entry->link);
    count--;
    if (!entry->box)
        site_release(entry->site);
    free(entry);
}

static void discard(struct entry *entry)
{
    if (entry->box) {
        entry->box->owner = NULL;
        box_close(entry->box);
    }
    forget(entry);
}

static void on_ready(struct box *box)
{
    (void)box;
}

static void on_report(struct box *box, struct report *report)
{
    (void)report;
    discard(box->context);
}

static void on_gone(struct box *box)
{
    forget(box->context);
}

static void expire(void *unused)
{
    (void)unused;
    const uint64_t now = event_now_ms();
    const uint64_t life = server_limits()->pool_idle_ms;
    LIST_EACH (entry, &built, struct entry, link) {
        if (now - entry->since < life) {
            alarm_set(expiry, entry->since + life - now);
            return;
        }
        discard(entry);
    }
}

static void build(void *unused)
{
    static const struct box_owner owner = {on_ready, on_report, on_gone};
    (void)unused;
    LIST_EACH (entry, &wanted, struct entry, link) {
        struct site *site = entry->site;
        if (!site->view || !(entry->box = box_new(site, site->view, false, &owner, entry))) {
            forget(entry);
            continue;
        }
        site_release(site);
        entry->since = event_now_ms();
        list_remove(&entry->link);
        list_append(&built, &entry->link);
    }
    expire(NULL);
}

bool pool_start(void)
{
    return (refill = alarm_new(build, NULL)) && (expiry = alarm_new(expire, NULL));
}

struct box *pool_take(struct site *site, const struct view *view)
{
    LIST_EACH (entry, &built, struct entry, link) {
        struct box *box = entry->box;
        if (entry->site != site)
            continue;
        if (box->state > BOX_READY || !view_same_sandbox(box->view, view)) {
            discard(entry);
            continue;
        }
        forget(entry);
        return box;
    }
    return NULL;
}

void pool_refill(struct site *site)
{
    /* A Seatbelt profile costs little to apply, and its plan cannot be checked again. */
    if (server.stopping || site->retired || server.backend.platform != PLATFORM_LINUX)
        return;
    LIST_EACH (entry, &built, struct entry, link)
        if (count >= capacity() && entry->site != site)
            discard(entry);
    struct entry *entry = count < capacity() ? calloc(1, sizeof(*entry)) : NULL;
    if (!entry)
        return;
    entry->site = site_hold(site);
    list_append(&wanted, &entry->link);
    count++;
    if (!alarm_is_set(refill))
        alarm_set(refill, REFILL_DELAY_MS);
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
        ready += entry->box->state == BOX_READY;
    return ready;
}
