/* Collects audit records into batches, and writes one batch at a time on a worker. */
#include "daemon/core/audit.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/host.h"
#include "daemon/core/log.h"
#include "daemon/loop/event.h"
#include "daemon/loop/worker.h"
#include "proto/rpc.h"
#include "src/base/json.h"
#include "src/base/path.h"
#include "src/os/journal.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define AUDIT_VERSION 1
#define BACKLOG_MAX (64 * MIB)
#define ROOM_CHECK_MS 1000

struct audit_batch {
    struct buf lines;
    size_t count;
    struct link waiters;
};

static struct {
    struct audit_batch batches[2]; /* one is filled while the other is written */
    struct audit_batch *filling, *writing;
    struct work work;
    struct journal journal;
    size_t written;
    int error;
    char failure[512]; /* empty while the last write succeeded */
    uint64_t dropped;
} audit = {.filling = audit.batches};

/* While the disk is full, this looks for room, so that `status` need not wait for the next record
 * to stop showing the error. */
static struct {
    struct timer *timer;
    struct work work;
    bool is_wanted, is_running, found;
    uint64_t dropped; /* when it began */
} room_check;

static void look_for_room(struct work *work)
{
    (void)work;
    struct statvfs disk;
    room_check.found = statvfs(this_host->own.state_dir, &disk) == 0 && disk.f_bavail > 0 &&
                       (disk.f_favail > 0 || disk.f_files == 0);
}

static void finish_room_check(struct work *work)
{
    (void)work;
    room_check.is_running = false;
    if (room_check.is_wanted && room_check.found && room_check.dropped == audit.dropped)
        *audit.failure = '\0';
    else if (room_check.is_wanted)
        timer_set(room_check.timer, ROOM_CHECK_MS);
}

static void start_room_check(void *unused)
{
    (void)unused;
    if (!room_check.is_wanted || room_check.is_running)
        return;
    room_check.is_running = true;
    room_check.dropped = audit.dropped;
    room_check.work =
        (struct work){.run = look_for_room, .done = finish_room_check, .background = true};
    worker_submit(&room_check.work);
}

static const char *path(void)
{
    if (!audit.journal.path && this_host->own.state_dir)
        audit.journal.path = path_join(this_host->own.state_dir, "audit.jsonl");
    return audit.journal.path;
}

static void write_batch(struct work *work)
{
    (void)work;
    audit.written = 0;
    audit.error = audit.journal.path ? journal_append(&audit.journal, audit.writing->lines.data,
                                                      audit.writing->lines.length, &audit.written)
                                     : ENOENT;
}

static void start_writing(void);

static void finish_batch(struct work *work)
{
    (void)work;
    struct audit_batch *batch = audit.writing;
    const bool was_failing = *audit.failure;
    audit.dropped += batch->count - audit.written;
    *audit.failure = '\0';
    if (audit.error)
        snprintf(audit.failure, sizeof(audit.failure),
                 "cannot write the audit log %.300s: %s; free some space or mend the state "
                 "directory",
                 path() ? path() : "(no home directory)", strerror(audit.error));
    if (audit.error && !was_failing)
        log_line(LOG_ERROR, "%s", audit.failure);
    room_check.is_wanted = audit.error == ENOSPC;
    if (room_check.is_wanted &&
        (room_check.timer || (room_check.timer = timer_new(start_room_check, NULL))))
        timer_set(room_check.timer, ROOM_CHECK_MS);

    for (struct link *link; (link = list_pop(&batch->waiters));) {
        struct audit_waiter *waiter = CONTAINER_OF(link, struct audit_waiter, link);
        waiter->done(waiter, audit.error       ? audit.failure
                             : waiter->dropped ? "the audit log fell behind and lost a record"
                                               : NULL);
    }
    buf_free(&batch->lines);
    batch->count = 0;
    audit.writing = NULL;
    start_writing();
}

static void start_writing(void)
{
    if (audit.writing || (audit.filling->count == 0 && list_empty(&audit.filling->waiters)))
        return;
    audit.writing = audit.filling;
    audit.filling = &audit.batches[audit.writing == audit.batches];
    path();
    audit.journal.size_max = daemon_limits()->audit_file_size;
    audit.journal.kept = daemon_limits()->audit_files;
    audit.work = (struct work){.run = write_batch, .done = finish_batch};
    worker_submit(&audit.work);
}

static void format_time(char *text, size_t size)
{
    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    const size_t length = strftime(text, size, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    snprintf(text + length, size - length, ".%03ldZ", now.tv_nsec / 1000000);
}

static bool add_line(struct buf *lines, const char *event, json_t *fields)
{
    char time[48];
    format_time(time, sizeof(time));
    AUTO_JSON json_t *record = json_pack("{s:i, s:s, s:s, s:i}", "v", AUDIT_VERSION, "time", time,
                                         "event", event, "daemon", (int)getpid());
    if (lines->length > BACKLOG_MAX || json_object_update(record, fields) != 0)
        return false;
    const size_t before = lines->length;
    rpc_write_value(lines, record);
    buf_putc(lines, '\n');
    if (!lines->failed)
        return true;
    lines->failed = false;
    buf_truncate(lines, before);
    return false;
}

void audit_record(const char *event, json_t *fields, struct audit_waiter *waiter)
{
    const bool added = add_line(&audit.filling->lines, event, fields);
    json_decref(fields);
    audit.filling->count += added;
    audit.dropped += !added;
    if (waiter) {
        waiter->dropped = !added;
        list_append(&audit.filling->waiters, &waiter->link);
    }
    start_writing();
}

json_t *audit_status(void)
{
    return json_pack("{s:o, s:o, s:I}", "path", json_text(path()), "error",
                     json_text(*audit.failure ? audit.failure : NULL), "dropped",
                     (json_int_t)audit.dropped);
}
