/* Opens, finds and closes the sandboxes that outlive a command. */
#include "daemon/jobs/open-sandbox.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/grants.h"
#include "daemon/core/state.h"
#include "daemon/sandbox/network.h"
#include "src/base/json.h"
#include "src/policy/field.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct closer {
    struct link link;
    struct call call;
};

static struct link open_sandboxes;
static size_t count;

static struct open_sandbox *open_sandbox_of(struct sandbox_use *use)
{
    return CONTAINER_OF(use, struct open_sandbox, use);
}

static json_t *name_of(const struct open_sandbox *open_sandbox)
{
    return json_pack("{s:s}", "sandbox", open_sandbox->name);
}

static void update_idle_timer(struct open_sandbox *open_sandbox)
{
    if (open_sandbox->job_count == 0 && open_sandbox->request.detached &&
        open_sandbox->state == OPEN_SANDBOX_OPEN)
        timer_set(open_sandbox->timer, open_sandbox->request.idle_ms);
    else
        timer_clear(open_sandbox->timer);
}

static void begin_closing(struct open_sandbox *open_sandbox)
{
    if (open_sandbox->state == OPEN_SANDBOX_CLOSING)
        return;
    const bool was_opening = open_sandbox->state == OPEN_SANDBOX_OPENING;
    open_sandbox->state = OPEN_SANDBOX_CLOSING;
    open_sandbox->owner = NULL;
    timer_clear(open_sandbox->timer);
    if (was_opening) {
        if (!open_sandbox->failure.code)
            error_format(&open_sandbox->failure, ERROR_EXECUTION,
                         "the sandbox was closed before it was ready");
        secrets_abandon(&open_sandbox->fetch);
        sandbox_abandon(&open_sandbox->use);
        call_fail(&open_sandbox->opening, &open_sandbox->failure);
    }
    LIST_EACH (job, &open_sandbox->jobs, struct open_sandbox_job, link)
        job->closing(job);
    if (open_sandbox->sandbox)
        sandbox_close(open_sandbox->sandbox->first);
}

static void free_open_sandbox(struct open_sandbox *open_sandbox)
{
    timer_close(&open_sandbox->timer);
    use_free(&open_sandbox->use);
    request_free(&open_sandbox->request);
    rules_free(&open_sandbox->rules);
    rules_free(&open_sandbox->plain_rules);
    strv_free(&open_sandbox->granted);
    json_decref(open_sandbox->secrets);
    free(open_sandbox);
}

static void on_ended(struct sandbox *sandbox);

/* Has `sandbox` take its commands from now on, unless that is NULL. */
static bool adopt(struct open_sandbox *open_sandbox, struct sandbox *sandbox)
{
    if (!sandbox)
        return false;
    sandbox->ended = on_ended;
    sandbox->secrets = json_incref(open_sandbox->secrets);
    sandbox->context = open_sandbox;
    open_sandbox->sandbox = sandbox;
    open_sandbox->sandbox_count++;
    return true;
}

/* A later generation that fails takes no other with it, and is built again for the next command. */
static void replace_ended(struct open_sandbox *open_sandbox, struct sandbox *sandbox)
{
    struct sandbox *first = sandbox->first;
    open_sandbox->sandbox = first == sandbox ? NULL : first;
    if (first == sandbox || first->fault.code || open_sandbox->state != OPEN_SANDBOX_OPEN ||
        !adopt(open_sandbox, sandbox_succeed(first, &open_sandbox->rules)))
        begin_closing(open_sandbox);
}

static void on_ended(struct sandbox *sandbox)
{
    struct open_sandbox *open_sandbox = sandbox->context;
    if (sandbox == open_sandbox->sandbox)
        replace_ended(open_sandbox, sandbox);
    if (--open_sandbox->sandbox_count > 0)
        return;
    LIST_EACH (job, &open_sandbox->jobs, struct open_sandbox_job, link) {
        list_remove(&job->link);
        job->gone(job);
    }
    for (struct link *link; (link = list_pop(&open_sandbox->closers));) {
        struct closer *closer = CONTAINER_OF(link, struct closer, link);
        call_reply(&closer->call, name_of(open_sandbox));
        free(closer);
    }
    list_remove(&open_sandbox->link);
    count--;
    free_open_sandbox(open_sandbox);
}

static void on_timer(void *context)
{
    struct open_sandbox *open_sandbox = context;
    error_format(&open_sandbox->failure, ERROR_EXECUTION,
                 "the workspace's file system did not answer in time; check that it is mounted "
                 "and reachable");
    if (open_sandbox->fetch.task)
        error_format(&open_sandbox->failure, ERROR_EXECUTION, SECRETS_TIMEOUT_TEXT);
    begin_closing(open_sandbox);
}

static void on_report(struct sandbox_use *use, struct report *report)
{
    (void)use, (void)report;
}

static void on_failed(struct sandbox_use *use, const struct error *err)
{
    open_sandbox_of(use)->failure = *err;
    begin_closing(open_sandbox_of(use));
}

static bool fail_outdated(struct error *err)
{
    return error_set(err, ERROR_POLICY_DENIED,
                     "the policy has changed since this sandbox was opened, or its grants too "
                     "often; close it and open another");
}

/* Its rules with the present grants. Fails if the policy itself no longer gives the same. */
static bool resolve_again(const struct open_sandbox *open_sandbox, struct rules *rules,
                          struct strv *granted, struct error *err)
{
    CLEANUP(rules_free) struct rules plain = {0};
    return rules_resolve(current_policy(), &open_sandbox->request, &plain, err) &&
           (rules_equal(&plain, &open_sandbox->plain_rules) || fail_outdated(err)) &&
           grants_resolve(&open_sandbox->request, rules, granted, err);
}

/* Any process could have passed a revoked right to any other, as a descriptor, so all are killed.
 * If the rules cannot be brought up to date, the next command finds it outdated. */
static void follow_grants(struct open_sandbox *open_sandbox)
{
    CLEANUP(rules_free) struct rules rules = {0};
    AUTO_STRV struct strv granted = {0};
    struct error err;
    struct sandbox *latest = open_sandbox->sandbox;
    if (!latest)
        return;
    const bool revoked = open_sandbox->granted.failed || !grants_hold(&open_sandbox->granted);
    if (revoked) {
        error_format(&err, ERROR_POLICY_DENIED,
                     "a grant that this sandbox had was revoked, so all that ran in it was killed; "
                     "run the command again");
        sandbox_kill_named(open_sandbox->name, &err);
    }
    if (open_sandbox->state != OPEN_SANDBOX_OPEN || (!revoked && latest->first->fault.code))
        return;
    open_sandbox->generation = current_policy_generation() - 1;
    if (!resolve_again(open_sandbox, &rules, &granted, &err) ||
        (!revoked && (rules_equal(&rules, &open_sandbox->rules) ||
                      sandbox_generations(latest) >= OPEN_SANDBOX_GENERATIONS_MAX)) ||
        !adopt(open_sandbox, sandbox_succeed(latest, &rules)))
        return;
    sandbox_network_widen(open_sandbox->sandbox);
    const struct rules old_rules = open_sandbox->rules;
    open_sandbox->rules = rules;
    rules = old_rules;
    /* Earlier generations keep a grant that a wider one has made needless. */
    if (revoked)
        strv_free(&open_sandbox->granted);
    for (size_t i = 0; i < granted.count; i++)
        strv_add_unique(&open_sandbox->granted, granted.items[i]);
}

void open_sandbox_check_grants(void)
{
    LIST_EACH (open_sandbox, &open_sandboxes, struct open_sandbox, link)
        follow_grants(open_sandbox);
}

static void on_left(struct sandbox_use *use)
{
    struct open_sandbox *open_sandbox = open_sandbox_of(use);
    open_sandbox->state = OPEN_SANDBOX_OPEN;
    call_reply(&open_sandbox->opening, name_of(open_sandbox));
    update_idle_timer(open_sandbox);
    follow_grants(open_sandbox);
}

static void build(struct open_sandbox *open_sandbox)
{
    timer_set(open_sandbox->timer, file_system_timeout_ms());
    sandbox_enter(open_sandbox->sandbox, &open_sandbox->use);
}

static void on_secrets_read(struct secrets_waiter *waiter, json_t *secrets, const struct error *err)
{
    struct open_sandbox *open_sandbox = CONTAINER_OF(waiter, struct open_sandbox, fetch);
    if (err) {
        on_failed(&open_sandbox->use, err);
        return;
    }
    open_sandbox->secrets = json_incref(secrets);
    open_sandbox->sandbox->secrets = json_incref(secrets);
    secrets_conceal_request(secrets, &open_sandbox->request);
    build(open_sandbox);
}

static void begin_opening(struct open_sandbox *open_sandbox)
{
    if (open_sandbox->rules.secrets.count == 0) {
        build(open_sandbox);
        return;
    }
    timer_set(open_sandbox->timer, SECRETS_TIMEOUT_MS);
    open_sandbox->fetch.done = on_secrets_read;
    if (secrets_fetch(&open_sandbox->request, &open_sandbox->rules, &open_sandbox->fetch))
        return;
    error_no_memory(&open_sandbox->failure);
    begin_closing(open_sandbox);
}

static bool check_room(struct error *err)
{
    if (!daemon_check_running(err))
        return false;
    return count < daemon_limits()->max_sandboxes ||
           error_set(err, ERROR_LIMIT,
                     "the daemon has its limit of %zu open sandboxes; close one, or raise the "
                     "policy's `daemon.max_sandboxes`",
                     count);
}

bool open_sandbox_create(struct call *call, struct request *request, struct error *err)
{
    /* The sandbox is built by a use that leaves as soon as it is admitted. */
    static const struct use_events events = {sandbox_leave, on_report, on_failed, on_left};
    static unsigned serial;
    if (!check_room(err))
        return false;
    struct open_sandbox *open_sandbox = calloc(1, sizeof(*open_sandbox));
    if (!open_sandbox)
        return error_no_memory(err);
    /* The pid keeps a name from an earlier daemon from meaning another sandbox now. */
    snprintf(open_sandbox->name, sizeof(open_sandbox->name), "s%u-%x", serial + 1,
             (unsigned)getpid());
    if (!rules_resolve(current_policy(), request, &open_sandbox->plain_rules, err) ||
        !grants_resolve(request, &open_sandbox->rules, &open_sandbox->granted, err) ||
        !(((open_sandbox->timer = timer_new(on_timer, open_sandbox)) &&
           adopt(open_sandbox, sandbox_new(&open_sandbox->rules, open_sandbox->name))) ||
          error_no_memory(err))) {
        free_open_sandbox(open_sandbox);
        return false;
    }
    serial++;
    open_sandbox->request = *request;
    *request = (struct request){0};
    open_sandbox->generation = current_policy_generation();
    open_sandbox->owner = open_sandbox->request.detached ? NULL : call->connection;
    open_sandbox->opening = *call;
    open_sandbox->use.events = &events;
    list_append(&open_sandboxes, &open_sandbox->link);
    count++;
    begin_opening(open_sandbox);
    return true;
}

static struct open_sandbox *find(const char *name, bool closing_too, struct error *err)
{
    LIST_EACH (open_sandbox, &open_sandboxes, struct open_sandbox, link)
        if (strcmp(open_sandbox->name, name) == 0 && open_sandbox->state != OPEN_SANDBOX_OPENING &&
            (closing_too || (open_sandbox->state == OPEN_SANDBOX_OPEN &&
                             !open_sandbox->sandbox->first->fault.code)))
            return open_sandbox;
    error_format(err, ERROR_NOT_FOUND,
                 "there is no open sandbox \"%s\"; `jobs` lists them, and sandbox.open makes one",
                 field_show(name).text);
    return NULL;
}

bool open_sandbox_close(struct call *call, const char *name, struct error *err)
{
    struct open_sandbox *open_sandbox = find(name, true, err);
    struct closer *closer = open_sandbox ? malloc(sizeof(*closer)) : NULL;
    if (!closer)
        return open_sandbox && error_no_memory(err);
    *closer = (struct closer){.call = *call};
    list_append(&open_sandbox->closers, &closer->link);
    begin_closing(open_sandbox);
    return true;
}

static bool check_policy(struct open_sandbox *open_sandbox, struct error *err)
{
    CLEANUP(rules_free) struct rules now = {0};
    AUTO_STRV struct strv granted = {0};
    if (!resolve_again(open_sandbox, &now, &granted, err) ||
        !(rules_equal(&now, &open_sandbox->rules) || fail_outdated(err)))
        return false;
    open_sandbox->rules.approval = now.approval;
    open_sandbox->generation = current_policy_generation();
    return true;
}

struct open_sandbox *open_sandbox_find(const char *name, struct error *err)
{
    struct open_sandbox *open_sandbox = find(name, false, err);
    if (!open_sandbox || open_sandbox->generation == current_policy_generation() ||
        check_policy(open_sandbox, err))
        return open_sandbox;
    err->outdated = err->code != ERROR_LIMIT;
    return NULL;
}

void open_sandbox_add_job(struct open_sandbox *open_sandbox, struct open_sandbox_job *job)
{
    list_append(&open_sandbox->jobs, &job->link);
    open_sandbox->job_count++;
    update_idle_timer(open_sandbox);
}

void open_sandbox_remove_job(struct open_sandbox *open_sandbox, struct open_sandbox_job *job)
{
    assert(list_linked(&job->link));
    list_remove(&job->link);
    open_sandbox->job_count--;
    update_idle_timer(open_sandbox);
}

void open_sandbox_close_owned(const struct connection *owner)
{
    LIST_EACH (open_sandbox, &open_sandboxes, struct open_sandbox, link)
        if (open_sandbox->owner == owner)
            begin_closing(open_sandbox);
}

void open_sandbox_close_all(void)
{
    LIST_EACH (open_sandbox, &open_sandboxes, struct open_sandbox, link)
        begin_closing(open_sandbox);
}

size_t open_sandbox_count(void)
{
    return count;
}

json_t *open_sandbox_list(void)
{
    json_t *list = json_array();
    LIST_EACH (open_sandbox, &open_sandboxes, struct open_sandbox, link)
        json_array_append_new(list,
                              json_pack("{s:s, s:s, s:o, s:b, s:I}", "sandbox", open_sandbox->name,
                                        "mode", mode_name(open_sandbox->rules.mode), "workspace",
                                        json_text(open_sandbox->rules.workspace), "detached",
                                        open_sandbox->request.detached, "jobs",
                                        (json_int_t)open_sandbox->job_count));
    return list;
}
