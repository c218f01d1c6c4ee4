#include "daemon/undo/capture.h"

#include "daemon/undo/queue.h"
#include "src/base/json.h"
#include "src/undo/history.h"
#include "src/undo/revert.h"

#include <stdatomic.h>

#define SAVE_BEFORE_MS 1500
#define SAVE_AFTER_MS 2000
#define COMMAND_MAX (4 * KIB) /* of its text in the history */

struct undo_capture {
    struct undo_waiter *waiter; /* NULL once abandoned */
    struct undo_workspace *workspace;
    struct plan *plan; /* holds the scope's paths */
    struct undo_claim claim;
    struct buf command;
    struct timer *timer;
    bool ending;
    atomic_bool late; /* the command started before its workspace was read */

    struct undo_task before, after;
    struct error before_error, after_error;
    bool incomplete, revert, overlapped;
    struct capture_result result;
};

static void warn(const struct undo_capture *capture, const char *what, const char *why)
{
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%s: %s", what, why);
    if (capture->waiter)
        findings_warn(capture->waiter->findings, "undo", buf_text(&text));
}

static void wake(struct undo_waiter *waiter)
{
    if (waiter && waiter->waiting) {
        waiter->waiting = false;
        waiter->ready(waiter);
    }
}

static void run_before(struct undo_task *task, struct index *index, struct undo_claim *running)
{
    struct undo_capture *capture = CONTAINER_OF(task, struct undo_capture, before);
    const uint64_t start = uv_hrtime();
    struct recording unattended = {.kind = "unattended", .command = ""};
    if (!index_update(index, &capture->claim.scope, INDEX_BEFORE,
                      running         ? &running->recording
                      : capture->late ? &unattended
                                      : NULL,
                      SAVE_BEFORE_MS, &capture->before_error))
        return;
    const uint64_t spent_ms = (uv_hrtime() - start) / 1000000;
    if (spent_ms < SAVE_BEFORE_MS)
        index_save_pending(index, SAVE_BEFORE_MS - spent_ms, &capture->before_error);
    capture->incomplete = index->has_pending;
}

static void finish_before(struct undo_task *task)
{
    struct undo_capture *capture = CONTAINER_OF(task, struct undo_capture, before);
    timer_close(&capture->timer);
    if (capture->before_error.code)
        warn(capture, "this command cannot be undone", capture->before_error.text);
    else if (capture->incomplete)
        warn(capture, "the workspace was still being saved when this command began",
             "whatever it changed before that was saved is listed as unsaved");
    if (capture->ending)
        return;
    undo_workspace_claim(capture->workspace, &capture->claim);
    wake(capture->waiter);
}

static void on_timer(void *context)
{
    struct undo_capture *capture = context;
    capture->late = true;
    warn(capture, "the workspace was still being read when this command began",
         "its changes may be missing from `files`, and its first ones cannot be undone");
    if (!capture->ending)
        wake(capture->waiter);
}

static void describe_command(const struct request *request, struct buf *out)
{
    if (request->script)
        buf_append(out, request->script, strnlen(request->script, COMMAND_MAX));
    for (size_t i = 0; !request->script && i < request->argv.count && out->length < COMMAND_MAX;
         i++) {
        buf_puts(out, i ? " " : "");
        text_quote(out, request->argv.items[i]);
    }
    if (out->length > COMMAND_MAX)
        buf_truncate(out, COMMAND_MAX);
}

static void destroy(struct undo_capture *capture)
{
    list_remove(&capture->claim.link);
    if (capture->waiter) {
        capture->waiter->capture = NULL;
        capture->waiter->result = capture->result;
    } else {
        json_decref(capture->result.files);
    }
    undo_workspace_release(capture->workspace);
    plan_release(&capture->plan);
    buf_free(&capture->command);
    free(capture);
}

void undo_capture_begin(struct undo_waiter *waiter, struct plan *plan,
                        const struct request *request)
{
    struct undo_capture *capture = calloc(1, sizeof(*capture));
    if (!capture || !(capture->workspace = undo_workspace_get(plan->facts.workspace))) {
        free(capture);
        findings_warn(waiter->findings, "undo", "this command cannot be undone: out of memory");
        return;
    }
    waiter->capture = capture;
    capture->waiter = waiter;
    capture->plan = plan_hold(plan);
    describe_command(request, &capture->command);
    capture->claim.scope = plan->scope;
    capture->claim.recording = (struct recording){.kind = "command",
                                                  .command = buf_text(&capture->command),
                                                  .closed = &capture->claim.scope.closed};
    if (undo_workspace_is_current(capture->workspace, &capture->claim.scope)) {
        undo_workspace_claim(capture->workspace, &capture->claim);
        return;
    }
    waiter->waiting = true;
    if ((capture->timer = timer_new(on_timer, capture)))
        timer_set(capture->timer, CAPTURE_WAIT_MS);
    capture->before = (struct undo_task){.run = run_before, .done = finish_before};
    undo_workspace_submit(capture->workspace, &capture->before);
}

static void run_after(struct undo_task *task, struct index *index, struct undo_claim *running)
{
    struct undo_capture *capture = CONTAINER_OF(task, struct undo_capture, after);
    struct recording *recording = &capture->claim.recording;
    struct store *store = &index->store;
    recording->overlapped = capture->overlapped;
    if (capture->before_error.code ||
        !index_update(index, &capture->claim.scope, INDEX_AFTER, recording, SAVE_AFTER_MS,
                      &capture->after_error))
        return;
    store_begin(store);
    AUTO_JSON json_t *files = history_files(store, recording->id);
    const bool changed =
        store_number(store, store_query(store, "SELECT 1 FROM changes WHERE checkpoint = ?", "i",
                                        recording->id));
    if (recording->id && !changed)
        store_run(store, "DELETE FROM checkpoints WHERE id = ?", "i", recording->id);
    if (!store_commit(store, &capture->after_error))
        return;
    capture->result =
        (struct capture_result){json_incref(files), changed ? recording->id : 0, false};
    if (!capture->revert || !changed)
        return;
    AUTO_JSON json_t *reverted =
        revert_run(index, &(struct revert_request){.id = recording->id},
                   running ? &running->recording : NULL, &capture->after_error);
    capture->result.undone = reverted != NULL;
}

/* New files that were not saved are still there, and no loss. What is never saved is only listed.
 */
static void warn_of_unsaved(const struct undo_capture *capture)
{
    const json_t *files = capture->result.files;
    const json_t *unsaved = json_object_get(files, "unsaved");
    const json_t *removed = json_object_get(files, "removed");
    const json_t *modified = json_object_get(files, "modified");
    for (size_t i = 0; i < json_array_size(unsaved); i++) {
        const json_t *path = json_object_get(json_array_get(unsaved, i), "path");
        const char *reason =
            json_string_value(json_object_get(json_array_get(unsaved, i), "reason"));
        const bool expected = strcmp(reason, "ignored") == 0 || strcmp(reason, "secret") == 0 ||
                              strcmp(reason, "special") == 0;
        bool lost = false;
        for (size_t j = 0; !expected && j < HISTORY_LISTED_MAX; j++)
            lost |= json_equal(path, json_array_get(removed, j)) ||
                    json_equal(path, json_array_get(modified, j));
        if (!lost)
            continue;
        AUTO_BUF struct buf why = {0};
        buf_printf(&why, "%s was not saved (%s); `sbxctl diff --stat` lists any others",
                   json_string_value(path), reason);
        warn(capture, "part of this command may not be undone", buf_text(&why));
        return;
    }
}

static void finish_after(struct undo_task *task)
{
    struct undo_capture *capture = CONTAINER_OF(task, struct undo_capture, after);
    struct undo_waiter *waiter = capture->waiter;
    if (capture->after_error.code)
        warn(capture,
             capture->result.files ? "this command was not undone"
                                   : "this command cannot be undone",
             capture->after_error.text);
    warn_of_unsaved(capture);
    destroy(capture);
    wake(waiter);
}

static void detach(struct undo_waiter *waiter)
{
    if (waiter->capture)
        waiter->capture->waiter = NULL;
    waiter->capture = NULL;
    waiter->waiting = false;
}

void undo_capture_end(struct undo_waiter *waiter, bool revert)
{
    struct undo_capture *capture = waiter->capture;
    if (!capture || capture->ending)
        return;
    capture->ending = true;
    capture->revert = revert;
    capture->overlapped = capture->claim.overlapped;
    waiter->waiting = !undo_workspace_is_current(capture->workspace, &capture->claim.scope) ||
                      capture->claim.recording.id != 0 || capture->before_error.code;
    if (!waiter->waiting) {
        capture->result.files = history_no_files();
        destroy(capture);
        return;
    }
    /* Tasks ahead of this one may still find its changes, so the claim lasts until its turn. */
    capture->after =
        (struct undo_task){.run = run_after, .done = finish_after, .ends = &capture->claim};
    undo_workspace_submit(capture->workspace, &capture->after);
    /* It has waited its longest, and the workspace is still being read. */
    if (capture->late && capture->timer && !revert)
        detach(waiter);
}

void undo_capture_abandon(struct undo_waiter *waiter)
{
    undo_capture_end(waiter, false);
    detach(waiter);
}
