/* Passes kept jobs' output and records to workers, and decides when to sweep the store. */
#include "daemon/kept/kept.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/log.h"
#include "daemon/kept/store.h"
#include "src/os/fd.h"

#include <string.h>

#define SWEEP_INTERVAL_MS 3600000
/* The store is swept each time that one part in SWEEP_SHARE of its room has been written, and each
 * sweep leaves that much free. */
#define SWEEP_SHARE 16
#define SWEEP_EVERY_JOBS 256
/* How many results stay in memory because the disk did not take them. */
#define UNSAVED_MAX 256

static struct link jobs;

static struct {
    struct work work;
    struct timer *timer;
    bool busy, again;
    uint64_t size, age_ms; /* the worker's while `busy` */
    uint64_t bytes_since, jobs_since;
} sweeper;

static void sweep(void *unused)
{
    (void)unused;
    const struct policy_daemon *limits = daemon_limits();
    sweeper.again = sweeper.busy;
    if (sweeper.busy)
        return;
    sweeper.busy = true;
    sweeper.size = limits->kept_total_size - limits->kept_total_size / SWEEP_SHARE;
    sweeper.age_ms = limits->kept_for_ms;
    sweeper.bytes_since = sweeper.jobs_since = 0;
    worker_submit(&sweeper.work);
}

static void run_sweep(struct work *work)
{
    (void)work;
    kept_store_sweep(sweeper.size, sweeper.age_ms);
}

static void on_swept(struct work *work)
{
    (void)work;
    sweeper.busy = false;
    timer_set(sweeper.timer, min_size(sweeper.age_ms + 1000, SWEEP_INTERVAL_MS));
    if (sweeper.again)
        sweep(NULL);
}

bool kept_start(void)
{
    sweeper.work = (struct work){.run = run_sweep, .done = on_swept};
    sweeper.timer = timer_new(sweep, NULL);
    if (sweeper.timer)
        timer_set(sweeper.timer, 0);
    return sweeper.timer != NULL;
}

static void wake_watchers(struct kept_job *kept)
{
    for (struct link *link; (link = list_pop(&kept->watchers));)
        deferred_schedule(CONTAINER_OF(link, struct deferred_call, link));
}

static void destroy(struct kept_job *kept)
{
    wake_watchers(kept);
    list_remove(&kept->link);
    timer_close(&kept->stall);
    fd_close(&kept->lock);
    json_decref(kept->record);
    buf_free(&kept->pending);
    free(kept->directory);
    free(kept->name);
    free(kept);
}

static void run_write(struct work *work)
{
    struct kept_job *kept = CONTAINER_OF(work, struct kept_job, work);
    if (kept->lock < 0 && kept->directory)
        kept->lock = kept_store_create(kept->directory);
    if (kept->lock < 0)
        return;
    log_write(&kept->writer, kept->directory, kept->batch_start, &kept->batch);
    if (kept->record_text)
        kept->record_saved = kept_store_save(kept->directory, kept->record_text);
}

static void write_next(struct kept_job *kept)
{
    if (kept->writing)
        return;
    kept->writing = true;
    kept->batch = kept->pending;
    kept->batch_start = kept->pending_start;
    kept->batch_end = kept->pending_start = kept->received;
    kept->pending = (struct buf){0};
    if (kept->record_changed) {
        kept->record_text = json_dump_whole(kept->record, JSON_COMPACT);
        kept->record_saved = kept->record_changed = false;
    }
    timer_set(kept->stall, KEPT_STALL_MS);
    worker_submit(&kept->work);
}

static void keep_unsaved(struct kept_job *kept)
{
    log_line(LOG_WARNING, "cannot store the result of job %s; it lasts until the daemon stops",
             kept->name);
    kept->settled = true;
    fd_close(&kept->lock);
    size_t count = 0;
    LIST_EACH (other, &jobs, struct kept_job, link)
        count += other->settled;
    LIST_EACH (other, &jobs, struct kept_job, link)
        if (other->settled && count-- > UNSAVED_MAX)
            destroy(other);
}

static void on_written(struct work *work)
{
    struct kept_job *kept = CONTAINER_OF(work, struct kept_job, work);
    sweeper.bytes_since += kept->batch.length + (kept->record_text ? strlen(kept->record_text) : 0);
    if (sweeper.bytes_since >= daemon_limits()->kept_total_size / SWEEP_SHARE ||
        sweeper.jobs_since >= SWEEP_EVERY_JOBS)
        sweep(NULL);
    kept->writing = kept->stalled = false;
    kept->stored = kept->batch_end;
    buf_free(&kept->batch);
    free(kept->record_text);
    kept->record_text = NULL;
    timer_clear(kept->stall);
    wake_watchers(kept);
    if (kept->record_changed ||
        log_offset(kept->stored, VIEW_BOTH) < log_offset(kept->received, VIEW_BOTH))
        write_next(kept);
    else if (kept->ended && kept->record_saved)
        destroy(kept);
    else if (kept->ended)
        keep_unsaved(kept);
}

static void on_stall(void *context)
{
    struct kept_job *kept = context;
    kept->stalled = true;
    wake_watchers(kept);
}

struct kept_job *kept_new(const char *name, json_t *listing, json_t *exec)
{
    json_t *record =
        json_pack("{s:i, s:o, s:o*}", "v", KEPT_VERSION, "listing", listing, "exec", exec);
    struct kept_job *kept = record ? malloc(sizeof(*kept)) : NULL;
    if (!kept) {
        json_decref(record);
        return NULL;
    }
    *kept = (struct kept_job){.name = strdup(name),
                              .record = record,
                              .record_changed = true,
                              .stall = timer_new(on_stall, kept),
                              .work = {.run = run_write, .done = on_written},
                              .directory = kept_store_path(name),
                              .lock = -1,
                              .writer.limit = daemon_limits()->kept_job_size};
    if (!kept->name || !kept->stall) {
        destroy(kept);
        return NULL;
    }
    list_append(&jobs, &kept->link);
    sweeper.jobs_since++;
    write_next(kept);
    return kept;
}

void kept_add(struct kept_job *kept, enum stream stream, const char *data, size_t length)
{
    if (kept->pending.failed || (kept->stalled && kept->pending.length >= KEPT_PENDING_MAX)) {
        buf_free(&kept->pending);
        kept->pending = (struct buf){0};
        kept->pending_start = kept->received;
    }
    log_add_record(&kept->pending, stream, data, length);
    kept->received.of[stream] += length;
    write_next(kept);
}

bool kept_is_congested(const struct kept_job *kept)
{
    return kept->pending.length >= KEPT_PENDING_MAX && !kept->stalled;
}

void kept_watch(struct kept_job *kept, struct deferred_call *deferred)
{
    if (!list_linked(&deferred->link))
        list_append(&kept->watchers, &deferred->link);
}

void kept_end(struct kept_job *kept, json_t *listing, json_t *result, const struct error *err)
{
    json_object_set_new(kept->record, "listing", listing);
    json_object_set_new(
        kept->record, "bytes",
        json_pack("[I, I]", (json_int_t)kept->received.of[0], (json_int_t)kept->received.of[1]));
    if (result)
        json_object_set_new(kept->record, "result", result);
    else if (err)
        json_object_set_new(kept->record, "error",
                            json_pack("{s:s, s:o}", "code", error_name(err->code), "message",
                                      json_text(err->text)));
    kept->ended = kept->record_changed = true;
    wake_watchers(kept);
    write_next(kept);
}

struct kept_job *kept_find(const char *name)
{
    LIST_EACH (kept, &jobs, struct kept_job, link)
        if (strcmp(kept->name, name) == 0)
            return kept;
    return NULL;
}
