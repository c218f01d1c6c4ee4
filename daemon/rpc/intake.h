/* Slots for large frames. A slot is room for a whole frame, so whoever has one can finish. */
#pragma once

#include "src/base/list.h"

#include <stdint.h>

#define INTAKE_SMALL (128 * KIB) /* of a frame is read without a slot */
#define INTAKE_SLOTS 8
#define INTAKE_PATIENCE_MS 2000 /* how long an unfinished frame keeps a slot that others await */

enum intake_state { INTAKE_NONE, INTAKE_WAITING, INTAKE_HELD };

/* Part of a connection. Zeroed, it has no slot and wants none. */
struct intake {
    struct link link;
    enum intake_state state;
    uint64_t since; /* when it got the slot */
};

/* Takes a slot, or joins the queue; its connection is rechecked when its turn comes. */
void intake_request(struct intake *intake);
void intake_release(struct intake *intake);

/* Whether it has had its slot for too long, while others wait. */
bool intake_is_overdue(const struct intake *intake);

/* Rechecks the connections whose slots are overdue. Those who wait call it now and then. */
void intake_remind(void);
