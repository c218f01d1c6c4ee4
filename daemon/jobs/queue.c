#include "daemon/jobs/queue.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/host.h"
#include "daemon/jobs/approval.h"

#include <string.h>

/* A burst from one client then leaves the processors room for another's command. */
#define STARTING_PER_CONNECTION 8
#define DESCRIPTORS_PER_JOB 8
#define DESCRIPTORS_RESERVED 24

static struct link turns; /* connections that have queued jobs */
static size_t queued, running, waiting_bytes;

static size_t slots(void)
{
    const uint64_t shared = this_host->descriptors * 3 / 4;
    const uint64_t affordable =
        shared > DESCRIPTORS_RESERVED ? (shared - DESCRIPTORS_RESERVED) / DESCRIPTORS_PER_JOB : 0;
    return min_size(daemon_limits()->max_jobs, affordable ? affordable : 1);
}

/* The last few slots go to connections that have none, so that one client cannot take all. */
static bool has_slot(const struct connection *connection)
{
    return running + (connection->running > 0 ? slots() / 64 : 0) < slots();
}

static bool can_start(const struct connection *connection)
{
    return has_slot(connection) && connection->starting < STARTING_PER_CONNECTION &&
           !connection_is_congested(connection);
}

static size_t weigh(const struct strv *list)
{
    size_t size = 0;
    for (size_t i = 0; i < list->count; i++)
        size += strlen(list->items[i]) + 32;
    return size;
}

bool queue_charge(struct job *job, bool asks, struct error *err)
{
    const struct connection *connection = job->call.connection;
    const struct request *request = &job->request;
    const size_t weight = sizeof(*job) + (request->script ? strlen(request->script) : 0) +
                          weigh(&request->argv) + 2 * weigh(&job->policy.env) +
                          2 * (weigh(&request->allow_write) + weigh(&request->deny_read));
    const bool at_once = !asks && list_empty(&connection->queued) && can_start(connection);
    const bool has_room = !asks && running + queued < slots();
    const size_t waiting =
        approval_count() + (running + queued > slots() ? running + queued - slots() : 0);
    if (!at_once && ((!has_room && waiting >= daemon_limits()->max_queue) ||
                     waiting_bytes + weight > QUEUE_BYTES_MAX))
        return error_set(err, ERROR_LIMIT,
                         "the queue is full (its limits are %llu jobs and %zu MiB); try again when "
                         "some have ended, or raise the policy's `daemon.max_queue`",
                         (unsigned long long)daemon_limits()->max_queue, QUEUE_BYTES_MAX / MIB);
    job->weight = weight;
    waiting_bytes += weight;
    return true;
}

static void take_out(struct job *job)
{
    struct connection *connection = job->call.connection;
    waiting_bytes -= job->weight;
    job->weight = 0;
    if (!list_linked(&job->in_queue))
        return;
    list_remove(&job->in_queue);
    queued--;
    if (list_empty(&connection->queued))
        list_remove(&connection->turn);
}

static void start_next(struct connection *connection)
{
    struct job *job = LIST_FRONT(&connection->queued, struct job, in_queue);
    list_remove(&connection->turn);
    list_append(&turns, &connection->turn);
    take_out(job);
    job->has_slot = job->is_starting = true;
    connection->starting++;
    connection->running++;
    running++;
    job_start(job);
}

static struct connection *next_in_turn(void)
{
    LIST_EACH (connection, &turns, struct connection, turn)
        if (can_start(connection))
            return connection;
    return NULL;
}

static void pump(struct deferred_call *unused)
{
    (void)unused;
    for (struct connection *connection; running < slots() && (connection = next_in_turn());)
        start_next(connection);
}

void queue_wake(void)
{
    static struct deferred_call pumping = {.run = pump};
    if (queued > 0)
        deferred_schedule(&pumping);
}

void queue_add(struct job *job)
{
    struct connection *connection = job->call.connection;
    job->state = JOB_QUEUED;
    list_append(&connection->queued, &job->in_queue);
    if (!list_linked(&connection->turn))
        list_append(&turns, &connection->turn);
    queued++;
    pump(NULL);
}

void queue_note_built(struct job *job)
{
    job->call.connection->starting -= job->is_starting;
    job->is_starting = false;
    queue_wake();
}

void queue_release(struct job *job)
{
    take_out(job);
    job->call.connection->running -= job->has_slot;
    running -= job->has_slot;
    job->has_slot = false;
    queue_note_built(job);
}

size_t queue_length(void)
{
    return queued;
}

size_t queue_running(void)
{
    return running;
}
