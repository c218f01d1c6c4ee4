#include "daemon/sandbox/registry.h"

#include "daemon/jobs/table.h"
#include "daemon/server.h"
#include "src/base/json.h"
#include "src/policy/field.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct closer {
    struct link link;
    struct call call;
};

static struct link residents;
static size_t count;

static struct resident *resident_of(struct visit *visit)
{
    return CONTAINER_OF(visit, struct resident, visit);
}

static json_t *name_of(const struct resident *resident)
{
    return json_pack("{s:s}", "sandbox", resident->sandbox->name);
}

static void begin_closing(struct resident *resident)
{
    if (resident->closing)
        return;
    resident->closing = true;
    resident->owner = NULL;
    alarm_clear(resident->alarm);
    if (resident->opening.connection) {
        if (!resident->failure.code)
            error_format(&resident->failure, ERROR_EXECUTION,
                         "the sandbox was closed before it was ready");
        sandbox_abandon(&resident->visit);
        call_fail(&resident->opening, &resident->failure);
    }
    table_cancel_resident(resident);
    sandbox_close(resident->sandbox);
}

static void free_resident(struct resident *resident)
{
    alarm_close(&resident->alarm);
    visit_free(&resident->visit);
    request_free(&resident->request);
    rules_free(&resident->rules);
    free(resident);
}

static void on_ended(void *context)
{
    struct resident *resident = context;
    begin_closing(resident);
    table_forget_resident(resident);
    for (struct link *link; (link = list_pop(&resident->closers));) {
        struct closer *closer = CONTAINER_OF(link, struct closer, link);
        call_reply(&closer->call, name_of(resident));
        free(closer);
    }
    list_remove(&resident->link);
    count--;
    free_resident(resident);
}

static void on_alarm(void *context)
{
    struct resident *resident = context;
    error_format(&resident->failure, ERROR_EXECUTION,
                 "the workspace's file system did not answer in time; check that it is mounted "
                 "and reachable");
    begin_closing(resident);
}

static void on_report(struct visit *visit, struct report *report)
{
    (void)visit, (void)report;
}

static void on_failed(struct visit *visit, const struct error *err)
{
    resident_of(visit)->failure = *err;
    begin_closing(resident_of(visit));
}

static void on_left(struct visit *visit)
{
    struct resident *resident = resident_of(visit);
    call_reply(&resident->opening, name_of(resident));
    registry_review(resident);
}

static bool check_room(struct error *err)
{
    if (server.stopping)
        return error_set(err, ERROR_EXECUTION, "the daemon is stopping; connect again");
    return count < server_limits()->max_sandboxes ||
           error_set(err, ERROR_LIMIT,
                     "the daemon has its limit of %zu open sandboxes; close one, or raise the "
                     "policy's `daemon.max_sandboxes`",
                     count);
}

bool registry_open(struct call *call, struct request *request, struct error *err)
{
    /* A visit without a command builds the sandbox. */
    static const struct visit_events events = {sandbox_leave, on_report, on_failed, on_left};
    static unsigned serial;
    if (!check_room(err))
        return false;
    struct resident *resident = calloc(1, sizeof(*resident));
    if (!resident)
        return error_no_memory(err);
    /* The pid keeps a name from an earlier daemon from meaning another sandbox now. */
    char name[sizeof(resident->sandbox->name)];
    snprintf(name, sizeof(name), "s%u-%x", serial + 1, (unsigned)getpid());
    if (!rules_resolve(server.policy, request, &resident->rules, err) ||
        !(((resident->alarm = alarm_new(on_alarm, resident)) &&
           (resident->sandbox = sandbox_new(&resident->rules, name))) ||
          error_no_memory(err))) {
        free_resident(resident);
        return false;
    }
    serial++;
    resident->request = *request;
    *request = (struct request){0};
    resident->generation = server.generation;
    resident->owner = resident->request.detached ? NULL : call->connection;
    resident->opening = *call;
    resident->visit.events = &events;
    resident->sandbox->ended = on_ended;
    resident->sandbox->context = resident;
    list_append(&residents, &resident->link);
    count++;
    alarm_set(resident->alarm, server_patience_ms());
    sandbox_enter(resident->sandbox, &resident->visit);
    return true;
}

static struct resident *find(const char *name, bool closing_too, struct error *err)
{
    LIST_EACH (resident, &residents, struct resident, link)
        if (strcmp(resident->sandbox->name, name) == 0 && !resident->opening.connection &&
            (closing_too || (!resident->closing && !resident->sandbox->fault.code)))
            return resident;
    error_format(err, ERROR_NOT_FOUND,
                 "there is no open sandbox \"%s\"; `jobs` lists them, and sandbox.open makes one",
                 field_show(name).text);
    return NULL;
}

bool registry_close(struct call *call, const char *name, struct error *err)
{
    struct resident *resident = find(name, true, err);
    struct closer *closer = resident ? malloc(sizeof(*closer)) : NULL;
    if (!closer)
        return resident && error_no_memory(err);
    *closer = (struct closer){.call = *call};
    list_append(&resident->closers, &closer->link);
    begin_closing(resident);
    return true;
}

static bool check_policy(struct resident *resident, struct error *err)
{
    CLEANUP(rules_free) struct rules now = {0};
    AUTO_BUF struct buf old_key = {0};
    AUTO_BUF struct buf new_key = {0};
    if (!rules_resolve(server.policy, &resident->request, &now, err))
        return false;
    rules_key(&resident->rules, &old_key);
    rules_key(&now, &new_key);
    if (old_key.failed || new_key.failed)
        return error_no_memory(err);
    if (old_key.length != new_key.length || memcmp(old_key.data, new_key.data, old_key.length) != 0)
        return error_set(err, ERROR_POLICY_DENIED,
                         "the policy has changed since this sandbox was opened; close it and open "
                         "another");
    resident->rules.approval = now.approval;
    resident->generation = server.generation;
    return true;
}

struct resident *registry_find(const char *name, struct error *err)
{
    struct resident *resident = find(name, false, err);
    if (!resident || resident->generation == server.generation || check_policy(resident, err))
        return resident;
    err->outdated = err->code != ERROR_LIMIT;
    return NULL;
}

void registry_review(struct resident *resident)
{
    if (resident->jobs == 0 && resident->request.detached && !resident->closing)
        alarm_set(resident->alarm, resident->request.idle_ms);
    else
        alarm_clear(resident->alarm);
}

void registry_close_owned(const struct connection *owner)
{
    LIST_EACH (resident, &residents, struct resident, link)
        if (resident->owner == owner)
            begin_closing(resident);
}

void registry_close_all(void)
{
    LIST_EACH (resident, &residents, struct resident, link)
        begin_closing(resident);
}

size_t registry_count(void)
{
    return count;
}

json_t *registry_list(void)
{
    json_t *list = json_array();
    LIST_EACH (resident, &residents, struct resident, link)
        json_array_append_new(
            list, json_pack("{s:s, s:s, s:o, s:b, s:I}", "sandbox", resident->sandbox->name, "mode",
                            mode_name(resident->rules.mode), "workspace",
                            json_text(resident->rules.workspace), "detached",
                            resident->request.detached, "jobs", (json_int_t)resident->jobs));
    return list;
}
