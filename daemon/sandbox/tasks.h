/* The blocking work on a sandbox in use, which runs on workers: making placeholders and mounts
 * before and during a command, and cleaning up after it. */
#pragma once

#include "daemon/sandbox/forbidden.h"
#include "daemon/sandbox/git-session.h"
#include "src/enforce/apply.h"
#include "src/enforce/placeholder.h"
#include "src/plan/findings.h"

/* The host may remove a placeholder under a running command, perhaps on its way to removing the
 * workspace. It is then *lost*: it is not made again until the next command, and whatever appears
 * in its place is evicted. */
struct held_placeholder {
    struct placeholder placeholder;
    char *name;   /* the protected path, which for a tool's settings is the directory above */
    int original; /* a descriptor of what was there, or -1 */
    bool is_setting;
    bool is_wanted; /* by the plan that was applied last */
    bool is_lost;   /* the host has removed it since it was last made */
    /* Or at any time since it was taken. A process may then have the new one open from before the
     * mount, so nothing may fill it until those processes have ended. */
    bool was_lost;
};

/* The placeholders that a sandbox holds. While a task runs, they belong to that task's worker. */
struct placeholders {
    struct held_placeholder *held;
    size_t count;
    struct findings evictions; /* that no job has been told of */
};

/* Whether the plan calls for a placeholder that is not held, or is lost. */
bool placeholders_lack_any(const struct placeholders *placeholders, const struct plan *plan);

/* None may be held any more. */
void placeholders_free(struct placeholders *placeholders);

/* Takes the plan's placeholders, and then applies its mounts. */
struct mount_task {
    struct plan *plan;
    int namespace; /* the task closes it; -1 makes the task fail for lack of descriptors */
    enum apply_pass pass;

    bool ok;
    struct apply_report report;
    struct error err;
};

void mount_task_run(struct mount_task *task, struct placeholders *placeholders,
                    struct git_session *git);

/* Moves aside whatever has appeared at a forbidden path, and settles what git has changed. */
struct cleanup_task {
    struct plan *plan; /* the latest whose mounts were applied */
    bool release; /* also give up the placeholders; only when no process is left in the sandbox */

    struct findings findings;
};

void cleanup_task_run(struct cleanup_task *task, const struct forbidden *forbidden,
                      struct placeholders *placeholders, struct git_session *git);
