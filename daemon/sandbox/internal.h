/* What the parts of a sandbox share. sandbox.c calls the three files below, and each of those calls
 * only the ones listed before it. */
#pragma once

#include "daemon/sandbox/sandbox.h"

/* Whether it is an open sandbox. */
static inline bool sandbox_is_shared(const struct sandbox *sandbox)
{
    return *sandbox->name;
}

/* The generation after `sandbox` among those of its first, or NULL. */
static inline struct sandbox *sandbox_next_generation(const struct sandbox *sandbox)
{
    const struct link *head = &sandbox->first->generations;
    return list_after(head, sandbox == sandbox->first ? head : &sandbox->in_first,
                      offsetof(struct sandbox, in_first));
}

/* sandbox-state.c. Each change schedules the sandbox's next step. */

void use_set_state(struct sandbox_use *use, enum use_state state);
struct sandbox_use *use_first_in(const struct sandbox *sandbox, enum use_state state);
void use_fail(struct sandbox_use *use, const struct error *err);

/* Makes the use SURVEYING, and ENTERING once it has a current plan. */
void use_request_plan(struct sandbox_use *use);

/* Closes the supervisor of a sandbox that has run nothing, so that another can be started. */
void sandbox_drop_supervisor(struct sandbox *sandbox);

/* After a failed build, has the entering uses ask for a full survey. False if a command has already
 * run here, or they have been retried too often. */
bool sandbox_retry(struct sandbox *sandbox);

/* sandbox-tasks.c. Uses that are USE_TASK_AWAITED become USE_TASK_DONE if the task succeeds. */

void sandbox_start_bundle_task(struct sandbox *sandbox, struct sandbox_use *use);
void sandbox_start_mount_task(struct sandbox *sandbox, struct plan *plan, enum apply_pass pass);
void sandbox_start_cleanup_task(struct sandbox *sandbox, bool release);

/* sandbox-entry.c */

/* Takes the next step towards admitting an ENTERING use. */
void sandbox_advance_entering(struct sandbox *sandbox, struct sandbox_use *use);
