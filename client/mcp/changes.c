#include "client/mcp/changes.h"

#include "client/ctl/ctl.h"
#include "client/ctl/show-files.h"
#include "client/ctl/show.h"
#include "client/mcp/arguments.h"
#include "client/mcp/report.h"

#include <string.h>
#include <time.h>

#define CHECKPOINTS_MAX 1024
#define HISTORY_MAX 10000
#define CHECKPOINTS_SHOWN 50
#define OMITTED_BYTES (2 * KIB)

void changes_record(struct server *server, const json_t *result, bool background)
{
    const char *id = ctl_text(result, "checkpoint");
    if (!*id)
        return;
    json_t *all = server->checkpoints;
    if (json_object_size(all) >= CHECKPOINTS_MAX)
        json_object_del(all, json_object_iter_key(json_object_iter(all)));
    json_object_set_new(
        all, id, json_pack("{s:I, s:b}", "seen", (json_int_t)time(NULL), "background", background));
}

static json_t *workspace_of(const struct call *call)
{
    return json_object_get(call->server->shell->sandbox, "workspace");
}

/* The entries of `history` that this server's commands made, newest first, each with what was noted
 * of it. A store that is replaced gives its ids out again, but to later checkpoints. */
static json_t *own_checkpoints(const struct call *call, const json_t *history)
{
    json_t *own = json_array();
    if (!json_equal(json_object_get(history, "workspace"), workspace_of(call)))
        return own;
    size_t index = 0;
    json_t *entry = NULL;
    json_array_foreach (json_object_get(history, "checkpoints"), index, entry) {
        json_t *noted = json_object_get(call->server->checkpoints, ctl_text(entry, "id"));
        if (noted &&
            json_number_value(json_object_get(entry, "time")) <
                json_number_value(json_object_get(noted, "seen")) + 2 &&
            json_object_update(entry, noted) == 0)
            json_array_append(own, entry);
    }
    return own;
}

static bool has(const json_t *entry, const char *flag)
{
    return json_is_true(json_object_get(entry, flag));
}

/* sbx sees that a file changed, and not who changed it. */
static bool may_hold_other_edits(const json_t *entry)
{
    return has(entry, "background") || has(entry, "overlapped");
}

/* The one that the call names, or else the latest that is not undone. NULL, with the call answered,
 * if there is none. */
static json_t *choose(struct call *call, const json_t *own)
{
    const json_t *id = arguments_get(call->arguments, "checkpoint");
    size_t index = 0;
    json_t *entry = NULL;
    json_array_foreach (own, index, entry)
        if (id ? json_equal(id, json_object_get(entry, "id")) : !has(entry, "undone"))
            return entry;
    call_refuse(call, ERROR_NOT_FOUND, "%s; `changes` lists those that your commands made",
                id ? "that checkpoint is not one of yours" : "no checkpoint is left to undo");
    return NULL;
}

static void list(struct call *call, json_t *own)
{
    AUTO_BUF struct buf text = {0};
    const size_t count = json_array_size(own);
    while (json_array_size(own) > CHECKPOINTS_SHOWN)
        json_array_remove(own, json_array_size(own) - 1);
    if (count > 0)
        show_history(&text, own, false);
    else
        buf_puts(&text, "None of your commands has changed a file.\n");
    if (count > CHECKPOINTS_SHOWN)
        buf_printf(&text, "[%zu older ones are not shown]\n", count - CHECKPOINTS_SHOWN);
    call_finish(call, report_text(&text, false));
}

static void note_omitted(struct buf *out, const json_t *files)
{
    size_t index = 0;
    const json_t *file = NULL;
    json_array_foreach (files, index, file) {
        if (!*ctl_text(file, "omitted") || out->length > OMITTED_BYTES)
            continue;
        buf_puts(out, "[not in the patch: ");
        show_word(out, ctl_text(file, "path"));
        buf_puts(out, " (");
        show_reason(out, ctl_text(file, "omitted"));
        buf_puts(out, out->length + 3 > OMITTED_BYTES ? "), and perhaps more]\n" : ")]\n");
    }
}

static void answer_with_patch(struct call *call)
{
    AUTO_BUF struct buf text = {.failed = call->page.failed};
    const size_t length = report_page_length(&call->page, call->server->shell->max_output);
    const long long next = call->skipped + (long long)length;
    buf_puts(&text, buf_text(&call->omitted));
    if (length < call->page.length)
        buf_printf(&text, "[the patch goes on from offset %lld]\n", next);
    else if (length == 0)
        buf_printf(&text, "[the patch has %lld bytes]\n", next);
    report_bytes(&text, buf_text(&call->page), length);
    call_finish(call, report_text(&text, false));
}

static void on_patch(void *owner, const struct sbx_event *event, json_t *part);

static void fetch_patch(struct call *call, json_t *offset)
{
    call_send(call, "diff",
              json_pack("{s:O, s:O, s:O*}", "cwd", workspace_of(call), "id", call->checkpoint,
                        "offset", offset),
              on_patch);
}

/* The daemon's parts are much longer than a page, and are not counted in bytes. */
static void on_patch(void *owner, const struct sbx_event *event, json_t *part)
{
    struct call *call = owner;
    if (event->kind == SBX_EVENT_ERROR)
        call_fail(call, event->error);
    if (event->kind != SBX_EVENT_RESULT)
        return;
    report_decode(&call->page, part, "patch", "patch_encoding");
    note_omitted(&call->omitted, json_object_get(part, "files"));
    const json_int_t unwanted = arguments_count(call->arguments, "offset") - call->skipped;
    const size_t skip =
        unwanted < (json_int_t)call->page.length ? (size_t)unwanted : call->page.length;
    buf_consume(&call->page, skip);
    call->skipped += (json_int_t)skip;
    json_t *next = json_object_get(part, "next");
    if (json_is_integer(next) && call->page.length <= call->server->shell->max_output)
        fetch_patch(call, next);
    else
        answer_with_patch(call);
}

static void on_history_to_show(void *owner, const struct sbx_event *event, json_t *history)
{
    struct call *call = owner;
    if (event->kind == SBX_EVENT_ERROR)
        call_fail(call, event->error);
    if (event->kind != SBX_EVENT_RESULT)
        return;
    AUTO_JSON json_t *own = own_checkpoints(call, history);
    if (!arguments_get(call->arguments, "checkpoint")) {
        list(call, own);
        return;
    }
    const json_t *entry = choose(call, own);
    if (!entry)
        return;
    if (may_hold_other_edits(entry))
        buf_puts(&call->omitted, "[this may include what others edited while the command ran]\n");
    call->checkpoint = json_incref(json_object_get(entry, "id"));
    fetch_patch(call, NULL);
}

static void on_undone(void *owner, const struct sbx_event *event, json_t *result)
{
    struct call *call = owner;
    AUTO_BUF struct buf text = {0};
    if (event->kind == SBX_EVENT_RESULT) {
        show_restored(&text, result, "Reverted", false);
    } else if (event->kind == SBX_EVENT_ERROR) {
        buf_printf(&text, "%s: %s", event->error->code, event->error->message);
        if (strstr(event->error->message, "force"))
            buf_puts(&text, "\nOnly the user can force an undo, with `sbxctl undo`.");
    } else {
        return;
    }
    call_finish(call, report_text(&text, event->kind == SBX_EVENT_ERROR));
}

static void on_history_to_undo(void *owner, const struct sbx_event *event, json_t *history)
{
    struct call *call = owner;
    if (event->kind == SBX_EVENT_ERROR)
        call_fail(call, event->error);
    if (event->kind != SBX_EVENT_RESULT)
        return;
    AUTO_JSON json_t *own = own_checkpoints(call, history);
    const json_t *entry = choose(call, own);
    if (!entry)
        return;
    const char *id = ctl_text(entry, "id");
    json_t *paths = arguments_get(call->arguments, "paths");
    if (may_hold_other_edits(entry) && !paths)
        call_refuse(call, ERROR_INVALID_PARAMS,
                    "checkpoint %s may include what others edited while its command ran; read it "
                    "with `changes`, and give the `paths` to revert",
                    id);
    else
        call_send(call, "undo",
                  json_pack("{s:O, s:s, s:O*}", "cwd", workspace_of(call), "id", id, "path", paths),
                  on_undone);
}

static void fetch_history(struct call *call, event_handler *handle)
{
    call_send(call, "history",
              json_pack("{s:O, s:i}", "cwd", workspace_of(call), "limit", HISTORY_MAX), handle);
}

void changes_show(struct call *call)
{
    fetch_history(call, on_history_to_show);
}

void changes_undo(struct call *call)
{
    fetch_history(call, on_history_to_undo);
}
