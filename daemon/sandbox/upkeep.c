#include "daemon/sandbox/upkeep.h"

#include "daemon/server.h"
#include "src/base/fd.h"
#include "src/enforce/evict.h"

#include <string.h>

static struct placeholder *find_guard(const struct holdings *holdings, const char *path)
{
    for (size_t i = 0; i < holdings->guard_count; i++)
        if (strcmp(holdings->guards[i].path, path) == 0)
            return &holdings->guards[i];
    return NULL;
}

bool holdings_lack_guard(const struct holdings *holdings, const struct view *view)
{
    for (size_t i = 0; i < view->facts.count; i++)
        if (view->facts.items[i].role == FACT_PLACEHOLDER &&
            !find_guard(holdings, view->facts.items[i].path))
            return true;
    return false;
}

void holdings_add_forbidden(struct holdings *holdings, const struct view *view)
{
    for (size_t i = 0; i < view->facts.count; i++)
        if (view->facts.items[i].evict)
            strv_add_unique(&holdings->forbidden, view->facts.items[i].path);
}

void holdings_free(struct holdings *holdings)
{
    free(holdings->guards);
    strv_free(&holdings->forbidden);
}

static bool hold_guard(struct holdings *holdings, const struct fact *fact, struct error *err)
{
    struct placeholder *held = find_guard(holdings, fact->path);
    if (held)
        return placeholder_renew(held, err);
    struct placeholder *guards =
        realloc(holdings->guards, (holdings->guard_count + 1) * sizeof(*guards));
    if (!guards)
        return error_no_memory(err);
    holdings->guards = guards;
    if (!placeholder_take(server.own.state_dir, fact->path, fact->target,
                          &guards[holdings->guard_count], err))
        return false;
    holdings->guard_count++;
    return true;
}

static bool fit(struct upkeep *upkeep)
{
    const struct facts *facts = &upkeep->view->facts;
    if (upkeep->namespace < 0)
        return error_set(&upkeep->err, ERROR_LIMIT,
                         "the daemon has run out of descriptors; raise its limit on open files");
    for (size_t i = 0; i < facts->count; i++)
        if (facts->items[i].role == FACT_PLACEHOLDER &&
            !hold_guard(upkeep->holdings, &facts->items[i], &upkeep->err))
            return false;
    return apply_mounts(upkeep->namespace, &upkeep->view->mounts, upkeep->pass, &upkeep->report,
                        &upkeep->err);
}

static void tidy(struct upkeep *upkeep)
{
    struct holdings *holdings = upkeep->holdings;
    for (size_t i = 0; i < holdings->forbidden.count; i++)
        evict_path(holdings->forbidden.items[i], &upkeep->findings);
    if (!upkeep->release)
        return;
    while (holdings->guard_count > 0)
        placeholder_release(&holdings->guards[--holdings->guard_count]);
    strv_free(&holdings->forbidden);
}

void upkeep_run(struct upkeep *upkeep)
{
    if (upkeep->view)
        upkeep->ok = fit(upkeep);
    else
        tidy(upkeep);
    fd_close(&upkeep->namespace);
}
