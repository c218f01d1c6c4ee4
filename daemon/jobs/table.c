/* The list of all jobs. */
#include "daemon/jobs/table.h"

#include "src/policy/field.h"

#include <string.h>

static struct link jobs;

void table_add(struct job *job)
{
    list_append(&jobs, &job->link);
    list_append(&job->owner->group->jobs, &job->in_group);
}

void table_remove(struct job *job)
{
    list_remove(&job->link);
    list_remove(&job->in_group);
}

bool table_empty(void)
{
    return list_empty(&jobs);
}

struct job *table_find(const char *name, struct error *err)
{
    LIST_EACH (job, &jobs, struct job, link)
        if (strcmp(job->name, name) == 0)
            return job;
    error_format(err, ERROR_NOT_FOUND,
                 "there is no job \"%s\"; it may have ended, and `jobs` lists the others",
                 field_show(name).text);
    return NULL;
}

void table_each(void (*act)(struct job *job))
{
    LIST_EACH (job, &jobs, struct job, link)
        act(job);
}

json_t *table_list(json_t *(*describe)(const struct job *job), bool awaiting_approval)
{
    json_t *list = json_array();
    LIST_EACH (job, &jobs, struct job, link)
        if (!awaiting_approval || job->state == JOB_AWAITING_APPROVAL)
            json_array_append_new(list, describe(job));
    return list;
}
