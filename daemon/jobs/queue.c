/* Gives out the job slots, to each group of jobs in turn. */
#include "daemon/jobs/queue.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/host.h"
#include "daemon/jobs/approval.h"

#include <string.h>

/* How many sandboxes one group builds at once, so that a burst from one client leaves processors
 * for the others. */
#define BUILDING_PER_GROUP 8
/* A request up to this weight is never refused while it has a slot. */
#define REQUEST_ASSURED (128 * KIB)
#define DESCRIPTORS_PER_JOB 8
#define DESCRIPTORS_RESERVED 24

static struct link turns; /* groups that have queued jobs */
static size_t queued, running, request_bytes;

static size_t slots(void)
{
    const uint64_t shared = this_host->descriptors * 3 / 4;
    const uint64_t affordable =
        shared > DESCRIPTORS_RESERVED ? (shared - DESCRIPTORS_RESERVED) / DESCRIPTORS_PER_JOB : 0;
    return min_size(daemon_limits()->max_jobs, affordable ? affordable : 1);
}

/* The last few slots go to groups that have none, so that one client cannot take all. */
static bool has_slot(const struct job_group *group)
{
    return running + (group->running > 0 ? slots() / 64 : 0) < slots();
}

static bool can_start(const struct job *job)
{
    const struct job_owner *owner = job->owner;
    return has_slot(owner->group) && owner->group->building < BUILDING_PER_GROUP &&
           !owner->ops->is_congested(owner);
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
    const struct job_group *group = job->owner->group;
    const struct request *request = &job->request;
    const size_t weight = sizeof(*job) + (request->script ? strlen(request->script) : 0) +
                          weigh(&request->argv) + 2 * weigh(&job->policy.env) +
                          2 * (weigh(&request->allow_write) + weigh(&request->allow_read) +
                               weigh(&request->deny_read));
    const bool at_once = !asks && list_empty(&group->queued) && can_start(job);
    const bool has_room = !asks && running + queued < slots();
    const size_t waiting =
        approval_count() + (running + queued > slots() ? running + queued - slots() : 0);
    const bool fits =
        request_bytes + weight <= QUEUE_BYTES_MAX || (at_once && weight <= REQUEST_ASSURED);
    if (!fits || (!at_once && !has_room && waiting >= daemon_limits()->max_queue))
        return error_set(err, ERROR_LIMIT,
                         "the queue is full (its limits are %llu jobs and %zu MiB); try again when "
                         "some have ended, or raise the policy's `daemon.max_queue`",
                         (unsigned long long)daemon_limits()->max_queue, QUEUE_BYTES_MAX / MIB);
    job->weight = weight;
    request_bytes += weight;
    return true;
}

static void take_out(struct job *job)
{
    struct job_group *group = job->owner->group;
    if (!list_linked(&job->in_queue))
        return;
    list_remove(&job->in_queue);
    queued--;
    if (list_empty(&group->queued))
        list_remove(&group->turn);
}

static void start_next(struct job_group *group)
{
    struct job *job = LIST_FRONT(&group->queued, struct job, in_queue);
    list_remove(&group->turn);
    list_append(&turns, &group->turn);
    take_out(job);
    job->slot = SLOT_BUILDING;
    group->building++;
    group->running++;
    running++;
    job->on_slot(job);
}

static struct job_group *next_in_turn(void)
{
    LIST_EACH (group, &turns, struct job_group, turn)
        if (can_start(LIST_FRONT(&group->queued, struct job, in_queue)))
            return group;
    return NULL;
}

static void pump(struct deferred_call *unused)
{
    (void)unused;
    for (struct job_group *group; running < slots() && (group = next_in_turn());)
        start_next(group);
}

void queue_wake(void)
{
    static struct deferred_call pumping = {.run = pump};
    if (queued > 0)
        deferred_schedule(&pumping);
}

void queue_add(struct job *job)
{
    struct job_group *group = job->owner->group;
    job_set_state(job, JOB_QUEUED);
    list_append(&group->queued, &job->in_queue);
    if (!list_linked(&group->turn))
        list_append(&turns, &group->turn);
    queued++;
    pump(NULL);
}

void queue_note_built(struct job *job)
{
    assert(job->slot == SLOT_BUILDING);
    job->owner->group->building--;
    job->slot = SLOT_RUNNING;
    queue_wake();
}

void queue_release(struct job *job)
{
    struct job_group *group = job->owner->group;
    take_out(job);
    request_bytes -= job->weight;
    job->weight = 0;
    group->building -= job->slot == SLOT_BUILDING;
    group->running -= job->slot != SLOT_NONE;
    running -= job->slot != SLOT_NONE;
    job->slot = SLOT_NONE;
    queue_wake();
}

size_t queue_length(void)
{
    return queued;
}

size_t queue_running(void)
{
    return running;
}
