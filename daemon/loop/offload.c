/* Runs long computations on a worker, one after another. */
#include "daemon/loop/offload.h"

#include "daemon/loop/worker.h"

#define RELEASED_ON_LOOP_MAX (1 * MIB)

static struct link waiting;
static struct offload *current;

static void start_next(void);

static void run_current(struct work *work)
{
    (void)work;
    current->run(current);
}

static void finish_current(struct work *work)
{
    (void)work;
    struct offload *task = current;
    current = NULL;
    task->done(task);
    start_next();
}

static void start_next(void)
{
    static struct work work = {.run = run_current, .done = finish_current};
    if (current || list_empty(&waiting))
        return;
    current = CONTAINER_OF(list_pop(&waiting), struct offload, link);
    worker_submit(&work);
}

void offload_submit(struct offload *task)
{
    list_append(&waiting, &task->link);
    start_next();
}

struct release {
    struct offload task;
    json_t *value;
};

static void release_value(struct offload *task)
{
    json_decref(CONTAINER_OF(task, struct release, task)->value);
}

static void free_release(struct offload *task)
{
    free(CONTAINER_OF(task, struct release, task));
}

void offload_release(json_t *value, size_t weight)
{
    struct release *release = weight > RELEASED_ON_LOOP_MAX ? malloc(sizeof(*release)) : NULL;
    if (!release) {
        json_decref(value);
        return;
    }
    *release = (struct release){{.run = release_value, .done = free_release}, value};
    offload_submit(&release->task);
}
