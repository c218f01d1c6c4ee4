/* The workspaces whose index is open. Each runs one task at a time on a worker, in order, and saves
 * pending contents while it has none. For the loop only. */
#pragma once

#include "daemon/loop/event.h"
#include "daemon/loop/worker.h"
#include "src/undo/index.h"

#define UNDO_IDLE_MAX 36    /* indexes that stay open while nothing uses them */
#define UNDO_IDLE_MS 600000 /* and for how long */

struct undo_workspace;

/* A job that is running in a workspace. Differences that other tasks find count as its own. */
struct undo_claim {
    struct link link;
    struct recording recording; /* a task's worker may use it */
    struct scope scope;
    bool overlapped; /* the loop's copy of the recording's */
};

struct undo_task {
    struct link link;
    /* On a worker. `running` is the latest job that is running there, or NULL. */
    void (*run)(struct undo_task *task, struct index *index, struct undo_claim *running);
    void (*done)(struct undo_task *task); /* then on the loop */
    struct undo_claim *ends;              /* a claim to remove when its turn comes, or NULL */
    bool cuts;                            /* running jobs' later changes go to new checkpoints */
};

/* Finds or makes the resolved workspace's, and returns a reference. NULL without memory. */
struct undo_workspace *undo_workspace_get(const char *path);
void undo_workspace_release(struct undo_workspace *workspace);

/* The caller must hold its reference until `done`. */
void undo_workspace_submit(struct undo_workspace *workspace, struct undo_task *task);

/* Whether an update with this scope would find nothing, and no task is ahead of it. */
bool undo_workspace_is_current(const struct undo_workspace *workspace, const struct scope *scope);

/* Whether the workspace at `path` is open, has no task or job, had the same masks at its last
 * update, and has a backlog. */
bool undo_workspace_lags(const char *path, const struct scope *scope);

/* Has `wake` called when a workspace with a backlog has run out of tasks. */
void undo_workspaces_on_backlog(void (*wake)(void));

/* A claim ends through a task's `ends`, or by list_remove while the workspace is current. */
void undo_workspace_claim(struct undo_workspace *workspace, struct undo_claim *claim);
