/* The owner of a job that no connection owns. */
#include "daemon/jobs/detached-owner.h"

#include "src/base/json.h"

struct detached_owner {
    struct job_owner owner;
    struct call call; /* zeroed once it is answered */
};

static struct detached_owner *from(struct job_owner *owner)
{
    return CONTAINER_OF(owner, struct detached_owner, owner);
}

/* So that `stream`: false still captures output for the result. */
static bool is_listening(const struct job_owner *owner)
{
    (void)owner;
    return true;
}

static bool is_congested(const struct job_owner *owner)
{
    (void)owner;
    return false;
}

static void output(struct job_owner *owner, enum stream stream, const char *data, size_t length)
{
    (void)owner, (void)stream, (void)data, (void)length;
}

/* Takes over `about`, which has a member `job`. */
static void answer_with_name(struct job_owner *owner, json_t *about)
{
    if (from(owner)->call.connection)
        call_reply(&from(owner)->call, json_pack("{s:O}", "job", json_object_get(about, "job")));
    json_decref(about);
}

static void notify(struct job_owner *owner, const char *event, json_t *params)
{
    (void)event;
    answer_with_name(owner, params);
}

static void succeed(struct job_owner *owner, json_t *result)
{
    answer_with_name(owner, result);
    free(from(owner));
}

static void fail(struct job_owner *owner, const struct error *err)
{
    if (from(owner)->call.connection)
        call_fail(&from(owner)->call, err);
    free(from(owner));
}

/* It is never congested, and `pipes` cannot be used with `detach`. */
static const struct job_owner_ops ops = {.is_listening = is_listening,
                                         .is_congested = is_congested,
                                         .notify = notify,
                                         .output = output,
                                         .succeed = succeed,
                                         .fail = fail};

/* What `diagnose` needs later. Variables and secrets are not for the disk. */
static json_t *describe_exec(json_t *params)
{
    static const char *const keys[] = {"mode",      "cwd",     "command",     "workspace",
                                       "sandbox",   "network", "allow_write", "allow_read",
                                       "deny_read", "profile", "explain",     "private_dir"};
    json_t *exec = json_object();
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_set(exec, keys[i], json_object_get(params, keys[i]));
    return exec;
}

bool detached_submit(struct call *call, json_t *params, struct request *request, struct error *err)
{
    /* All detached jobs share one turn in the queue. */
    static struct job_group group;
    AUTO_JSON json_t *exec = describe_exec(params);
    struct detached_owner *owner = malloc(sizeof(*owner));
    if (!owner)
        return error_no_memory(err);
    call_discharge(call); /* the queue counts it */
    *owner = (struct detached_owner){
        .owner = {.ops = &ops, .group = &group, .peer = call->connection->peer, .exec = exec},
        .call = *call};
    if (job_submit(&owner->owner, request))
        return true;
    free(owner);
    return error_no_memory(err);
}
