/* Joins jobs to the connections that asked for them. */
#include "daemon/jobs/call-owner.h"

#include "daemon/jobs/queue.h"
#include "proto/rpc.h"

struct call_owner {
    struct job_owner owner;
    struct call call;
    char *id_text; /* the call's id as JSON, ready for each output frame; NULL for a notification */
};

static struct call_owner *from(const struct job_owner *owner)
{
    return CONTAINER_OF(owner, struct call_owner, owner);
}

static struct connection *connection_of(const struct job_owner *owner)
{
    return from(owner)->call.connection;
}

static bool is_listening(const struct job_owner *owner)
{
    return from(owner)->id_text && connection_is_open(connection_of(owner));
}

static bool is_congested(const struct job_owner *owner)
{
    return connection_is_congested(connection_of(owner));
}

static void await_room(struct job_owner *owner, struct deferred_call *resume)
{
    connection_await_room(connection_of(owner), resume);
}

static void notify(struct job_owner *owner, const char *event, json_t *params)
{
    call_notify(&from(owner)->call, event, params);
}

static void output(struct job_owner *owner, enum stream stream, const char *data, size_t length)
{
    struct connection *connection = connection_of(owner);
    output_write(&connection_outbox(connection)->bytes, connection->reader.framing,
                 from(owner)->id_text, stream, data, length);
    connection_flush(connection);
}

static void take_pipes(struct job_owner *owner, const int *fds, size_t count)
{
    outbox_attach(connection_outbox(connection_of(owner)), fds, count);
}

static void free_owner(struct call_owner *owner)
{
    free(owner->id_text);
    free(owner);
}

static void succeed(struct job_owner *owner, json_t *result)
{
    call_reply(&from(owner)->call, result);
    free_owner(from(owner));
}

static void fail(struct job_owner *owner, const struct error *err)
{
    call_fail(&from(owner)->call, err);
    free_owner(from(owner));
}

static const struct job_owner_ops ops = {.is_listening = is_listening,
                                         .is_congested = is_congested,
                                         .await_room = await_room,
                                         .notify = notify,
                                         .output = output,
                                         .take_pipes = take_pipes,
                                         .succeed = succeed,
                                         .fail = fail};

bool call_jobs_submit(struct call *call, struct request *request, struct error *err)
{
    struct connection *connection = call->connection;
    if (!connection->context)
        connection->context = calloc(1, sizeof(struct job_group));
    struct call_owner *owner = connection->context ? malloc(sizeof(*owner)) : NULL;
    if (!owner)
        return error_no_memory(err);
    call_discharge(call); /* the queue counts it */
    *owner = (struct call_owner){
        .owner = {.ops = &ops, .group = connection->context, .peer = connection->peer},
        .call = *call};
    if (call->id) {
        struct buf id = {0};
        rpc_write_id(&id, call->id);
        owner->id_text = buf_take(&id);
    }
    if ((!call->id || owner->id_text) && job_submit(&owner->owner, request))
        return true;
    free_owner(owner);
    return error_no_memory(err);
}

static const struct link *jobs_of(const struct connection *connection)
{
    static const struct link none;
    const struct job_group *group = connection->context;
    return group ? &group->jobs : &none;
}

struct job *call_jobs_find(const struct connection *connection, const json_t *id, struct error *err)
{
    LIST_EACH (job, jobs_of(connection), struct job, in_group)
        if (json_equal(from(job->owner)->call.id, id))
            return job;
    error_format(err, ERROR_NOT_FOUND,
                 "no `exec` on this connection has that `id`; it may have ended, and another "
                 "connection's is named by `job`");
    return NULL;
}

void call_jobs_resume(struct connection *connection)
{
    const struct job_group *group = connection->context;
    if (group && !list_empty(&group->queued))
        queue_wake();
}

void call_jobs_end_input(struct connection *connection)
{
    LIST_EACH (job, jobs_of(connection), struct job, in_group)
        input_end(&job->input);
}

void call_jobs_cancel(struct connection *connection)
{
    LIST_EACH (job, jobs_of(connection), struct job, in_group)
        job_cancel(job, END_CANCELLED);
}

void call_jobs_free(struct connection *connection)
{
    assert(list_empty(jobs_of(connection)));
    free(connection->context);
}
