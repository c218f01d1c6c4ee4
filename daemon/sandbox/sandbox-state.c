/* The changes of state that several parts of a sandbox make. */
#include "daemon/sandbox/internal.h"

/* Builds that may fail because the host changed under them, before the use itself fails. */
#define RETRIES_MAX 4

void use_set_state(struct sandbox_use *use, enum use_state state)
{
    ASSERT_ON_LOOP();
    use->state = state;
    use->task = USE_TASK_NOT_RUN;
    deferred_schedule(&use->sandbox->step);
}

struct sandbox_use *use_first_in(const struct sandbox *sandbox, enum use_state state)
{
    LIST_EACH (use, &sandbox->uses, struct sandbox_use, link)
        if (use->state == state)
            return use;
    return NULL;
}

void use_fail(struct sandbox_use *use, const struct error *err)
{
    list_remove(&use->waiter.link);
    if (!use->error && (use->error = malloc(sizeof(*err))))
        *use->error = *err;
    use_set_state(use, USE_FAILING);
}

void sandbox_kill(struct sandbox *sandbox, const struct error *why)
{
    if (!sandbox->fault.code)
        sandbox->fault = *why;
    if (sandbox->supervisor)
        supervisor_kill(sandbox->supervisor);
    LIST_EACH (later, &sandbox->generations, struct sandbox, in_first)
        sandbox_kill(later, why);
    deferred_schedule(&sandbox->step);
}

static void on_surveyed(struct plan_waiter *waiter, struct plan *plan, const struct error *err)
{
    struct sandbox_use *use = CONTAINER_OF(waiter, struct sandbox_use, waiter);
    plan_release(&use->plan);
    if (plan) {
        use->plan = plan_hold(plan);
        use_set_state(use, USE_ENTERING);
    } else {
        use_fail(use, err);
    }
}

void use_request_plan(struct sandbox_use *use)
{
    use_set_state(use, USE_SURVEYING);
    use->waiter.done = on_surveyed;
    plan_cache_refresh(use->sandbox->cache, &use->waiter);
}

bool sandbox_retry(struct sandbox *sandbox)
{
    const struct sandbox_use *first = use_first_in(sandbox, USE_ENTERING);
    if (sandbox->state == SANDBOX_USED || !first || first->retries >= RETRIES_MAX)
        return false;
    plan_cache_invalidate(sandbox->cache);
    LIST_EACH (use, &sandbox->uses, struct sandbox_use, link) {
        use->retries++;
        if (use->state == USE_ENTERING)
            use_request_plan(use);
    }
    return true;
}

void sandbox_drop_supervisor(struct sandbox *sandbox)
{
    assert(sandbox->state != SANDBOX_USED);
    sandbox->supervisor->owner = NULL;
    supervisor_close(sandbox->supervisor);
    sandbox->supervisor = NULL;
    deferred_schedule(&sandbox->step);
}
