#include "daemon/jobs/table.h"

#include "src/policy/field.h"

#include <string.h>

static struct link jobs;

static void count_open_sandbox(const struct job *job, bool added)
{
    struct open_sandbox *open_sandbox = job->policy.open_sandbox;
    if (!open_sandbox)
        return;
    open_sandbox->jobs = added ? open_sandbox->jobs + 1 : open_sandbox->jobs - 1;
    open_sandbox_update_idle_timer(open_sandbox);
}

void table_add(struct job *job)
{
    list_append(&jobs, &job->link);
    list_append(&job->call.connection->jobs, &job->in_connection);
    count_open_sandbox(job, true);
}

void table_remove(struct job *job)
{
    list_remove(&job->link);
    list_remove(&job->in_connection);
    count_open_sandbox(job, false);
}

bool table_empty(void)
{
    return list_empty(&jobs);
}

struct job *table_find(const struct connection *connection, const struct job_target *target,
                       struct error *err)
{
    if (target->job) {
        LIST_EACH (job, &jobs, struct job, link)
            if (strcmp(job->name, target->job) == 0)
                return job;
        error_format(err, ERROR_NOT_FOUND,
                     "there is no job \"%s\"; it may have ended, and `jobs` lists the others",
                     field_show(target->job).text);
        return NULL;
    }
    LIST_EACH (job, &connection->jobs, struct job, in_connection)
        if (json_equal(job->call.id, target->id))
            return job;
    error_format(err, ERROR_NOT_FOUND,
                 "no `exec` on this connection has that `id`; it may have ended, and another "
                 "connection's is named by `job`");
    return NULL;
}

void table_cancel_all(void)
{
    LIST_EACH (job, &jobs, struct job, link)
        job_cancel(job, END_CANCELLED);
}

void table_cancel_connection(struct connection *connection)
{
    LIST_EACH (job, &connection->jobs, struct job, in_connection)
        job_cancel(job, END_CANCELLED);
}

void table_cancel_open_sandbox(const struct open_sandbox *open_sandbox)
{
    LIST_EACH (job, &jobs, struct job, link)
        if (job->policy.open_sandbox == open_sandbox)
            job_cancel(job, END_CANCELLED);
}

void table_forget_open_sandbox(const struct open_sandbox *open_sandbox)
{
    LIST_EACH (job, &jobs, struct job, link)
        if (job->policy.open_sandbox == open_sandbox)
            job->policy.open_sandbox = NULL;
}

void table_end_input(struct connection *connection)
{
    LIST_EACH (job, &connection->jobs, struct job, in_connection)
        input_end(&job->input);
}

json_t *table_list(json_t *(*describe)(const struct job *job), bool awaiting_approval)
{
    json_t *list = json_array();
    LIST_EACH (job, &jobs, struct job, link)
        if (!awaiting_approval || job->state == JOB_APPROVAL)
            json_array_append_new(list, describe(job));
    return list;
}
