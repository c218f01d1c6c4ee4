/* Gives out the slots for large frames, in order of arrival. */
#include "daemon/rpc/intake.h"

#include "daemon/rpc/connection.h"

static struct link holders, waiters;
static size_t held;

static void recheck(struct intake *intake)
{
    connection_recheck(CONTAINER_OF(intake, struct connection, intake));
}

static void grant(void)
{
    while (held < INTAKE_SLOTS && !list_empty(&waiters)) {
        struct intake *intake = CONTAINER_OF(list_pop(&waiters), struct intake, link);
        intake->state = INTAKE_HELD;
        intake->since = event_now_ms();
        list_append(&holders, &intake->link);
        held++;
        recheck(intake);
    }
}

void intake_request(struct intake *intake)
{
    if (intake->state != INTAKE_NONE)
        return;
    intake->state = INTAKE_WAITING;
    list_append(&waiters, &intake->link);
    grant();
}

void intake_release(struct intake *intake)
{
    held -= intake->state == INTAKE_HELD;
    intake->state = INTAKE_NONE;
    list_remove(&intake->link);
    grant();
}

bool intake_is_overdue(const struct intake *intake)
{
    return intake->state == INTAKE_HELD && !list_empty(&waiters) &&
           event_now_ms() - intake->since >= INTAKE_PATIENCE_MS;
}

void intake_remind(void)
{
    LIST_EACH (intake, &holders, struct intake, link)
        if (intake_is_overdue(intake))
            recheck(intake);
}
