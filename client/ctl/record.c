/* Filters audit records, and formats them for `sbxctl log`. */
#include "client/ctl/record.h"

#include "client/ctl/ctl.h"
#include "client/ctl/hints.h"
#include "client/ctl/show-files.h"
#include "client/ctl/show.h"
#include "src/base/path.h"

#include <stdio.h>
#include <string.h>

static bool has(const json_t *record, const char *key, const char *text)
{
    return !text || strcmp(ctl_text(record, key), text) == 0;
}

void record_add_command(json_t *record, json_t *running)
{
    char key[96];
    snprintf(key, sizeof(key), "%lld %s",
             (long long)json_integer_value(json_object_get(record, "daemon")),
             ctl_text(record, "job"));
    if (has(record, "event", "start")) {
        json_object_set(running, key, json_object_get(record, "command"));
    } else {
        if (has(record, "event", "end"))
            json_object_set(record, "command", json_object_get(running, key));
        json_object_del(running, key);
    }
}

static bool mentions(const json_t *command, const char *part)
{
    if (json_is_string(command))
        return strstr(json_string_value(command), part) != NULL;
    AUTO_BUF struct buf words = {0};
    for (size_t i = 0; i < json_array_size(command); i++) {
        const char *word = json_string_value(json_array_get(command, i));
        buf_printf(&words, "%s%s", i > 0 ? " " : "", word ? word : "");
    }
    return strstr(buf_text(&words), part) != NULL;
}

static bool was_denied(const json_t *record)
{
    return has(record, "event", "refused") ||
           json_array_size(json_object_get(record, "denials")) > 0;
}

static bool has_failed(const json_t *record)
{
    if (!has(record, "event", "end"))
        return has(record, "event", "refused");
    return !has(record, "status", "exited") ||
           json_integer_value(json_object_get(record, "exit_code")) != 0;
}

bool record_matches(const json_t *record, const struct record_filter *filter)
{
    return has(record, "job", filter->job) && has(record, "event", filter->event) &&
           has(record, "mode", filter->mode) &&
           (!filter->workspace || path_within(ctl_text(record, "workspace"), filter->workspace)) &&
           (!filter->since || strcmp(ctl_text(record, "time"), filter->since) >= 0) &&
           (!filter->command || mentions(json_object_get(record, "command"), filter->command)) &&
           (!filter->denied || was_denied(record)) && (!filter->failed || has_failed(record));
}

static void show_setting(struct buf *out, const json_t *record)
{
    const char *approval = ctl_text(record, "approval");
    text_escape(out, ctl_text(record, "mode"));
    buf_puts(out, *ctl_text(record, "mode") ? " in " : "in ");
    text_escape(out, ctl_text(record, "workspace"));
    show_grant_flags(out, json_object_get(record, "grants"), NULL);
    show_remembered(out, json_object_get(record, "remembered"), " ");
    if (*approval && strcmp(approval, "not_required") != 0) {
        buf_puts(out, ", approval ");
        text_escape(out, approval);
    }
}

static void show_ending(struct buf *out, const json_t *record)
{
    text_escape(out, ctl_text(record, "status"));
    if (has(record, "status", "exited") || has(record, "status", "signaled")) {
        buf_putc(out, ' ');
        show_value(
            out, json_object_get(record, has(record, "status", "exited") ? "exit_code" : "signal"));
    }
    buf_puts(out, " after ");
    show_duration(out, json_integer_value(json_object_get(record, "duration_ms")));
}

static void show_details(struct buf *out, const json_t *record)
{
    const json_t *error = json_object_get(record, "error");
    if (error && !json_is_null(error)) {
        buf_puts(out, "\n    error: ");
        show_value(out, json_is_object(error) ? json_object_get(error, "message") : error);
    }
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach (json_object_get(record, "denials"), index, item) {
        buf_puts(out, "\n    denied: ");
        hints_describe_denial(out, item);
    }
    json_array_foreach (json_object_get(record, "changes"), index, item) {
        buf_puts(out, "\n    changed: ");
        hints_describe_change(out, item);
    }
    AUTO_BUF struct buf files = {0};
    show_files_briefly(&files, json_object_get(record, "files"));
    if (files.length > 0)
        buf_printf(out, "\n    files: %s%s", buf_text(&files),
                   json_is_true(json_object_get(record, "undone")) ? " (undone)" : "");
}

void record_show(struct buf *out, const json_t *record)
{
    text_escape(out, ctl_text(record, "time"));
    buf_putc(out, ' ');
    size_t start = out->length;
    text_escape(out, ctl_text(record, *ctl_text(record, "job") ? "job" : "sandbox"));
    show_pad(out, start, 6);
    start = out->length;
    text_escape(out, ctl_text(record, "event"));
    show_pad(out, start, 8);
    if (has(record, "event", "end"))
        show_ending(out, record);
    else if (json_object_get(record, "workspace"))
        show_setting(out, record);
    if (json_object_get(record, "command")) {
        buf_puts(out, ": ");
        show_command(out, json_object_get(record, "command"));
    }
    show_details(out, record);
    buf_putc(out, '\n');
}
