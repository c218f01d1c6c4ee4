/* The methods that run commands and act on them. */
#include "daemon/methods/methods.h"

#include "daemon/jobs/approval.h"
#include "daemon/jobs/call-owner.h"
#include "daemon/jobs/describe.h"
#include "daemon/jobs/detached-owner.h"
#include "daemon/jobs/table.h"

static struct job *find_job(const struct call *call, const struct job_target *target,
                            struct error *err)
{
    return target->job ? table_find(target->job, err)
                       : call_jobs_find(call->connection, target->id, err);
}

static bool reply_with_name(struct call *call, const struct job *job)
{
    return call_reply(call, json_pack("{s:s}", "job", job->name));
}

bool method_exec(struct call *call, json_t *params, struct error *err)
{
    CLEANUP(request_free) struct request request = {0};
    return params_request(params, REQUEST_EXEC, &request, err) &&
           (request.detach ? detached_submit(call, params, &request, err)
                           : call_jobs_submit(call, &request, err));
}

bool method_write(struct call *call, json_t *params, struct error *err)
{
    struct job_target target;
    AUTO_BUF struct buf data = {0};
    bool close = false;
    struct job *job = NULL;
    if (!params_write(params, &target, &data, &close, err) || !(job = find_job(call, &target, err)))
        return false;
    if (job->request.stdin_mode == STDIN_CLOSED)
        return error_set(err, ERROR_INVALID_PARAMS,
                         "job %s has no stdin to write to; start it with `stdin`: true", job->name);
    if (job->request.stdin_mode == STDIN_PIPE)
        return error_set(
            err, ERROR_INVALID_PARAMS,
            "job %s has `stdin`: \"pipe\"; write to the descriptor that came with `started`",
            job->name);
    return input_write(&job->input, call, &data, close, err);
}

bool method_cancel(struct call *call, json_t *params, struct error *err)
{
    struct job_target target;
    struct job *job = NULL;
    if (!params_cancel(params, &target, err) || !(job = find_job(call, &target, err)))
        return false;
    job_cancel(job, END_CANCELLED);
    return reply_with_name(call, job);
}

bool method_signal(struct call *call, json_t *params, struct error *err)
{
    struct job_target target;
    int signal = 0;
    struct job *job = NULL;
    if (!params_signal(params, &target, &signal, err) || !(job = find_job(call, &target, err)))
        return false;
    job_signal(job, signal);
    return reply_with_name(call, job);
}

bool method_resize(struct call *call, json_t *params, struct error *err)
{
    struct job_target target;
    struct terminal_size size;
    struct job *job = NULL;
    if (!params_resize(params, &target, &size, err) || !(job = find_job(call, &target, err)))
        return false;
    if (!job->request.tty.rows)
        return error_set(err, ERROR_INVALID_PARAMS,
                         "job %s has no terminal to resize; start it with `tty`", job->name);
    job_resize(job, size);
    return reply_with_name(call, job);
}

bool method_jobs(struct call *call, json_t *params, struct error *err)
{
    return params_none(params, err) &&
           call_reply(call, json_pack("{s:o, s:o}", "jobs", table_list(describe_listing, false),
                                      "sandboxes", open_sandbox_list()));
}

bool method_approvals(struct call *call, json_t *params, struct error *err)
{
    return params_none(params, err) &&
           call_reply(call, json_pack("{s:o}", "approvals", table_list(approval_describe, true)));
}

bool method_approve(struct call *call, json_t *params, struct error *err)
{
    struct job_target target;
    enum approval_answer answer = ANSWER_ONCE;
    struct job *job = NULL;
    if (!params_approve(params, &target, &answer, err) || !(job = find_job(call, &target, err)))
        return false;
    if (job->state != JOB_AWAITING_APPROVAL)
        return error_set(err, ERROR_NOT_FOUND,
                         "job %s is not waiting for approval; `approvals` lists those that are",
                         job->name);
    job_approve(job, answer);
    return reply_with_name(call, job);
}

/* A sandbox.open that waits for its workspace's remembered grants. */
struct opening {
    struct grants_waiter grants;
    struct call call;
    struct request request;
};

static void open_with_grants(struct grants_waiter *waiter)
{
    struct opening *opening = CONTAINER_OF(waiter, struct opening, grants);
    struct connection *connection = opening->call.connection;
    struct error err = {.code = ERROR_EXECUTION, .text = "the connection has closed"};
    connection->tasks--;
    connection_recheck(connection);
    if ((!connection_is_open(connection) && !opening->request.detached) ||
        !open_sandbox_create(&opening->call, &opening->request, &err))
        call_fail(&opening->call, &err);
    request_free(&opening->request);
    free(opening);
}

bool method_open(struct call *call, json_t *params, struct error *err)
{
    struct opening *opening = malloc(sizeof(*opening));
    if (!opening)
        return error_no_memory(err);
    *opening = (struct opening){.grants.done = open_with_grants, .call = *call};
    struct request *request = &opening->request;
    if (params_request(params, REQUEST_OPEN, request, err) &&
        (grants_refresh(request->workspace ? request->workspace : request->cwd, &opening->grants) ||
         error_no_memory(err))) {
        call->connection->tasks++;
        return true;
    }
    request_free(request);
    free(opening);
    return false;
}

bool method_close(struct call *call, json_t *params, struct error *err)
{
    const char *name = NULL;
    return params_close(params, &name, err) && open_sandbox_close(call, name, err);
}
