/* `output`, `wait` and `jobs.finished`: the methods that read what is kept of jobs. */
#include "daemon/methods/methods.h"

#include "daemon/kept/kept.h"
#include "daemon/kept/store.h"
#include "proto/params.h"
#include "src/base/base64.h"
#include "src/base/simd.h"

#include <errno.h>
#include <string.h>

#define READERS_MAX 4096
#define READERS_PER_CONNECTION_MAX 256

/* One call. It waits on the loop while its job has nothing for it, then reads on a worker. */
struct reader {
    struct link link;
    struct call call;
    json_t *params;
    struct kept_params wanted; /* points into `params` */
    json_t *(*read)(struct reader *reader);
    struct deferred_call step;
    struct timer *timer;
    bool may_wait, on_worker;
    uint64_t written_before; /* how much the command had written when the call came */

    /* While `on_worker`, these are the worker's. */
    struct work work;
    bool in_memory, ended; /* with `in_memory`, `ended` and `size` are from the kept_job */
    uint64_t size;
    json_t *answer;
    struct error err;
};

static struct link readers;

/* Takes over `answer`. Without one, `reader->err` says why. */
static void finish(struct reader *reader, json_t *answer)
{
    if (answer || reader->err.code == ERROR_NONE)
        call_reply(&reader->call, answer);
    else
        call_fail(&reader->call, &reader->err);
    list_remove(&reader->link);
    list_remove(&reader->step.link);
    timer_close(&reader->timer);
    json_decref(reader->params);
    free(reader);
}

static json_t *outcome_of(struct reader *reader, const json_t *record)
{
    const json_t *error = json_object_get(record, "error");
    const char *code = json_string_value(json_object_get(error, "code"));
    const char *message = json_string_value(json_object_get(error, "message"));
    if (code && message) {
        error_format(&reader->err, ERROR_EXECUTION, "%s", message);
        for (enum error_code known = ERROR_PARSE; known <= ERROR_NOT_FOUND; known++)
            if (strcmp(code, error_name(known)) == 0)
                reader->err.code = known;
        return NULL;
    }
    json_t *result = json_copy(json_object_get(record, "result"));
    if (reader->wanted.with_exec)
        json_object_set(result, "exec", json_object_get(record, "exec"));
    return result;
}

static json_t *read_outcome(struct reader *reader)
{
    AUTO_JSON json_t *record = kept_store_load(reader->wanted.job, &reader->err);
    return record ? outcome_of(reader, record) : NULL;
}

static json_t *describe_ranges(const struct log_piece *piece)
{
    json_t *list = json_array();
    size_t range[2];
    for (size_t at = 0; at < piece->stderr_ranges.length; at += sizeof(range)) {
        memcpy(range, piece->stderr_ranges.data + at, sizeof(range));
        if (range[0] < piece->data.length)
            json_array_append_new(
                list, json_pack("[I, I]", (json_int_t)range[0],
                                (json_int_t)min_size(range[1], piece->data.length - range[0])));
    }
    return list;
}

static json_t *describe_piece(const struct reader *reader, struct log_piece *piece)
{
    struct buf *data = &piece->data;
    /* A character that the limit would split is left for the next call. */
    const size_t whole = data->length - output_incomplete_tail(buf_text(data), data->length);
    if (!piece->at_end && whole > 0 && simd_best()->is_text(data->data, whole))
        buf_truncate(data, whole);
    const bool is_text = simd_best()->is_text(buf_text(data), data->length);
    AUTO_BUF struct buf encoded = {0};
    if (!is_text)
        base64_encode(&encoded, data->data, data->length);
    const struct buf *shown = is_text ? data : &encoded;
    const uint64_t next = piece->offset + data->length;
    if (shown->failed)
        return NULL;
    return json_pack(
        "{s:o, s:s*, s:I, s:I, s:I, s:I, s:b, s:o*}", "data",
        json_stringn_nocheck(buf_text(shown), shown->length), "encoding", is_text ? NULL : "base64",
        "offset", (json_int_t)piece->offset, "next", (json_int_t)next, "lost",
        (json_int_t)(piece->offset - reader->wanted.offset), "size",
        (json_int_t)(data->length > 0 && next > reader->size ? next : reader->size), "ended",
        reader->ended && piece->at_end && next >= reader->size, "stderr_ranges",
        reader->wanted.view == VIEW_BOTH ? describe_ranges(piece) : NULL);
}

static json_t *read_output(struct reader *reader)
{
    const struct kept_params *wanted = &reader->wanted;
    AUTO_FREE char *directory = kept_store_path(wanted->job);
    if (!reader->in_memory) {
        AUTO_JSON json_t *record = kept_store_load(wanted->job, &reader->err);
        if (!record)
            return NULL;
        const json_t *bytes = json_object_get(record, "bytes");
        struct log_position end = {{(uint64_t)json_integer_value(json_array_get(bytes, 0)),
                                    (uint64_t)json_integer_value(json_array_get(bytes, 1))}};
        if (!bytes && directory)
            end = log_end(directory);
        reader->size = log_offset(end, wanted->view);
        reader->ended = true;
    }
    CLEANUP(log_piece_free) struct log_piece piece = {.offset = wanted->offset, .at_end = true};
    if (directory && !log_read(directory, wanted->view, wanted->offset,
                               min_size(wanted->limit, OUTPUT_LIMIT_MAX), &piece)) {
        error_format(&reader->err, ERROR_EXECUTION, "cannot read the output in %s: %s", directory,
                     strerror(errno));
        return NULL;
    }
    if (piece.data.length == 0 && piece.at_end && piece.offset < reader->size)
        piece.offset = reader->size;
    return describe_piece(reader, &piece);
}

static json_t *read_finished(struct reader *reader)
{
    (void)reader;
    return json_pack("{s:o}", "finished", kept_store_list());
}

static void run_read(struct work *work)
{
    struct reader *reader = CONTAINER_OF(work, struct reader, work);
    reader->answer = reader->read(reader);
}

static void on_read(struct work *work)
{
    struct reader *reader = CONTAINER_OF(work, struct reader, work);
    reader->call.connection->tasks--;
    finish(reader, reader->answer);
}

static void step_wait(struct reader *reader, struct kept_job *kept)
{
    if (kept->ended && (kept->settled || kept->stalled))
        finish(reader, outcome_of(reader, kept->record));
    else if (kept->ended || reader->may_wait)
        kept_watch(kept, &reader->step);
    else
        finish(reader, json_pack("{s:s, s:s}", "job", kept->name, "status", "running"));
}

static bool output_must_wait(const struct reader *reader, const struct kept_job *kept)
{
    const uint64_t stored = log_offset(kept->stored, reader->wanted.view);
    const bool behind = kept->ended || stored < reader->written_before;
    return !kept->settled &&
           ((behind && !kept->stalled) || (stored <= reader->wanted.offset && reader->may_wait));
}

static void on_step(struct deferred_call *deferred)
{
    struct reader *reader = CONTAINER_OF(deferred, struct reader, step);
    struct kept_job *kept = reader->wanted.job ? kept_find(reader->wanted.job) : NULL;
    if (kept && reader->read == read_outcome) {
        step_wait(reader, kept);
    } else if (kept && output_must_wait(reader, kept)) {
        kept_watch(kept, &reader->step);
    } else {
        reader->in_memory = kept != NULL;
        reader->ended = kept && kept->settled;
        reader->size = kept ? log_offset(kept->stored, reader->wanted.view) : 0;
        reader->on_worker = true;
        reader->call.connection->tasks++;
        timer_clear(reader->timer);
        worker_submit(&reader->work);
    }
}

static void on_timeout(void *context)
{
    struct reader *reader = context;
    reader->may_wait = false;
    list_remove(&reader->step.link);
    on_step(&reader->step);
}

static bool begin(struct call *call, json_t *params, const struct kept_params *wanted,
                  json_t *(*read)(struct reader *reader), struct error *err)
{
    size_t all = 0;
    size_t own = 0;
    LIST_EACH (other, &readers, struct reader, link) {
        all++;
        own += other->call.connection == call->connection;
    }
    if (all >= READERS_MAX || own >= READERS_PER_CONNECTION_MAX)
        return error_set(err, ERROR_LIMIT,
                         "too many `output` and `wait` calls are open (the limits are %d a "
                         "connection and %d in all); let some be answered first",
                         READERS_PER_CONNECTION_MAX, READERS_MAX);
    struct reader *reader = malloc(sizeof(*reader));
    struct timer *timer = reader ? timer_new(on_timeout, reader) : NULL;
    if (!timer) {
        free(reader);
        return error_no_memory(err);
    }
    const struct kept_job *kept = wanted->job ? kept_find(wanted->job) : NULL;
    *reader = (struct reader){.call = *call,
                              .params = json_incref(params),
                              .wanted = *wanted,
                              .read = read,
                              .step.run = on_step,
                              .timer = timer,
                              .may_wait = wanted->wait_ms > 0,
                              .written_before = kept ? log_offset(kept->received, wanted->view) : 0,
                              .work = {.run = run_read, .done = on_read}};
    list_append(&readers, &reader->link);
    if (reader->may_wait && wanted->wait_ms != WAIT_FOREVER)
        timer_set(timer, wanted->wait_ms);
    on_step(&reader->step);
    return true;
}

bool method_output(struct call *call, json_t *params, struct error *err)
{
    struct kept_params wanted;
    return params_output(params, &wanted, err) && begin(call, params, &wanted, read_output, err);
}

bool method_wait(struct call *call, json_t *params, struct error *err)
{
    struct kept_params wanted;
    return params_wait(params, &wanted, err) && begin(call, params, &wanted, read_outcome, err);
}

bool method_finished(struct call *call, json_t *params, struct error *err)
{
    return params_none(params, err) &&
           begin(call, params, &(struct kept_params){0}, read_finished, err);
}

void methods_drop_readers(const struct connection *connection)
{
    LIST_EACH (reader, &readers, struct reader, link)
        if (reader->call.connection == connection && !reader->on_worker)
            finish(reader, json_object());
}
