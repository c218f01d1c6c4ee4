/* Formats a command's result and output as an MCP tool result. */
#include "client/mcp/report.h"

#include "client/ctl/ctl.h"
#include "client/ctl/hints.h"
#include "client/ctl/show-files.h"
#include "client/ctl/show.h"
#include "src/base/base64.h"

#include <string.h>

#define PROGRESS_LINE_MAX 200

void report_bytes(struct buf *out, const char *data, size_t length)
{
    for (size_t at = 0, size; at < length; at += size ? size : 1) {
        uint32_t character = 0;
        size = text_decode(data + at, length - at, &character);
        const bool space = character == '\n' || character == '\t' || character == '\r';
        if ((character < ' ' && !space) || (character >= 0x7F && character < 0xA0))
            size = 0;
        if (size)
            buf_append(out, data + at, size);
        else
            buf_printf(out, "\\x%02x", (unsigned char)data[at]);
    }
}

static void end_line(struct buf *out)
{
    if (out->length && out->data[out->length - 1] != '\n')
        buf_putc(out, '\n');
}

static json_int_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

void report_decode(struct buf *out, const json_t *object, const char *key, const char *encoding_key)
{
    const size_t length = json_string_length(json_object_get(object, key));
    if (strcmp(ctl_text(object, encoding_key), "base64") == 0)
        out->failed |= !base64_decode(out, ctl_text(object, key), length);
    else
        buf_append(out, ctl_text(object, key), length);
}

void report_stream(struct buf *out, const char *name, const struct capture *capture,
                   unsigned long long offset, json_int_t handle)
{
    if (capture->total == 0)
        return;
    AUTO_JSON json_t *kept = json_object();
    AUTO_BUF struct buf bytes = {.failed = !capture_report(capture, "data", kept)};
    report_decode(&bytes, kept, "data", "data_encoding");
    out->failed |= bytes.failed;

    const size_t cut_at = min_size((size_t)number(kept, "data_cut_at"), bytes.length);
    buf_printf(out, "[%s]\n", name);
    report_bytes(out, buf_text(&bytes), cut_at);
    if (number(kept, "data_truncated")) {
        end_line(out);
        buf_printf(
            out, "[%lld bytes cut; `shell_output` has them: job %lld, stream %s, offset %llu]\n",
            (long long)number(kept, "data_truncated"), (long long)handle, name, offset + cut_at);
    }
    report_bytes(out, buf_text(&bytes) + cut_at, bytes.length - cut_at);
    end_line(out);
}

void report_status(struct buf *out, const json_t *result)
{
    const char *status = ctl_text(result, "status");
    if (strcmp(status, "exited") == 0) {
        buf_printf(out, "Exit code %lld", (long long)number(result, "exit_code"));
    } else if (strcmp(status, "signaled") == 0) {
        buf_printf(out, "Killed by signal %lld (%s)", (long long)number(result, "signal"),
                   ctl_text(result, "signal_name"));
    } else if (strcmp(status, "timed_out") == 0) {
        buf_puts(out, "Timed out after ");
        show_duration(out, number(result, "duration_ms"));
        buf_puts(out, "; `timeout_seconds` sets the time, up to its stated maximum");
    } else {
        buf_puts(out, "Cancelled before it finished");
    }
    buf_putc(out, '\n');
}

/* How many denials in [from, to) have the same rule and remedy as `denial`. */
static size_t count_alike(const json_t *denials, size_t from, size_t to, const json_t *denial)
{
    size_t count = 0;
    for (size_t i = from; i < to; i++) {
        const json_t *other = json_array_get(denials, i);
        count += json_equal(json_object_get(other, "rule"), json_object_get(denial, "rule")) &&
                 json_equal(json_object_get(other, "grant"), json_object_get(denial, "grant"));
    }
    return count;
}

static void put_denial(struct buf *out, const json_t *denial, size_t more, const char *workspace)
{
    buf_printf(out, "[sandbox] Denied: %s ", ctl_text(denial, "kind"));
    show_word(out, ctl_text(denial, *ctl_text(denial, "name") ? "name" : "target"));
    if (more > 0)
        buf_printf(out, " and %zu more", more);
    buf_puts(out, " (");
    show_value(out, json_object_get(denial, "rule"));
    buf_puts(out, "). ");

    const json_t *grant = json_object_get(denial, "grant");
    const json_t *policy = json_object_get(grant, "policy");
    if (policy) {
        buf_puts(out, "The user can allow it in sbx's policy file: ");
        show_value(out, policy);
    } else if (json_object_get(grant, "mode")) {
        buf_puts(out, "The user can allow it by restarting `sbxctl mcp` with:");
        show_grant_flags(out, grant, workspace);
    } else if (json_is_object(grant)) {
        buf_puts(out, "The user can allow it by running: ");
        hints_allow_line(out, grant, workspace);
    } else if (hints_is_name_lookup(denial)) {
        buf_puts(out, "Only sbx's proxy looks up names. The user can grant the host that the "
                      "command needs by running `sbxctl allow` with --allow-host HOST or a "
                      "--profile.");
    } else {
        buf_puts(out, "No grant allows it.");
    }
    buf_putc(out, '\n');
}

/* What holds for the denials together. */
static void put_remedies(struct buf *out, const json_t *denials,
                         const struct hints_context *context)
{
    const size_t count = json_array_size(denials);
    AUTO_JSON json_t *combined = hints_combine(denials, count);
    AUTO_BUF struct buf all = {0};
    AUTO_BUF struct buf first = {0};
    show_grant_flags(&all, combined, context->workspace);
    show_grant_flags(&first, json_object_get(json_array_get(denials, 0), "grant"),
                     context->workspace);
    if (strcmp(buf_text(&all), buf_text(&first)) != 0) {
        AUTO_BUF struct buf line = {0};
        if (!json_object_get(combined, "mode") &&
            hints_allow_line(&line, combined, context->workspace))
            buf_printf(out, "[sandbox] All in one line: %s\n", buf_text(&line));
        else
            buf_printf(out, "[sandbox] The flags together:%s\n", buf_text(&all));
    }
    const char *conflict = hints_conflict(denials, count, context->network);
    if (conflict)
        buf_printf(out, "[sandbox] For the user: drop %s from the present flags\n", conflict);
    AUTO_STRV struct strv lines = {0};
    hints_conditions(&lines, denials, count);
    for (size_t i = 0; i < lines.count; i++)
        buf_printf(out, "[sandbox] For the user: %s\n", lines.items[i]);
}

static void put_notes(struct buf *out, const json_t *result, const json_t *sandbox)
{
    const char *workspace = ctl_text(sandbox, "workspace");
    size_t i;
    const json_t *item;
    const json_t *denials = json_object_get(result, "denials");
    json_array_foreach (denials, i, item) {
        if (count_alike(denials, 0, i, item) == 0)
            put_denial(out, item, count_alike(denials, i + 1, json_array_size(denials), item),
                       workspace);
    }
    put_remedies(out, denials,
                 &(struct hints_context){.workspace = workspace,
                                         .network = json_object_get(sandbox, "network")});
    json_array_foreach (json_object_get(result, "notes"), i, item) {
        buf_puts(out, "[sandbox] Note: ");
        text_escape(out, ctl_text(item, "message"));
        buf_putc(out, '\n');
    }
    json_array_foreach (json_object_get(result, "changes"), i, item) {
        buf_puts(out, "[sandbox] Protected path ");
        show_word(out, ctl_text(item, "path"));
        buf_printf(out, ": %s", ctl_text(item, "change"));
        if (*ctl_text(item, "moved_to")) {
            buf_puts(out, ", now at ");
            show_word(out, ctl_text(item, "moved_to"));
            buf_puts(out, ". For the user: ");
            hints_describe_keeping(out, item);
        }
        buf_putc(out, '\n');
    }
    json_array_foreach (json_object_get(result, "warnings"), i, item) {
        if (json_is_true(json_object_get(item, "repeated")))
            continue;
        buf_puts(out, "[sandbox] Warning: ");
        text_escape(out, ctl_text(item, "message"));
        buf_putc(out, '\n');
    }
}

void report_files(struct buf *out, const json_t *files)
{
    AUTO_BUF struct buf changed = {0};
    AUTO_BUF struct buf unsaved = {0};
    show_files_briefly(&changed, files);
    show_unsaved_briefly(&unsaved, files);
    if (changed.length > 0)
        buf_printf(out, "[sandbox] Files: %s\n", buf_text(&changed));
    if (unsaved.length > 0)
        buf_printf(out, "[sandbox] Not saved for undo: %s\n", buf_text(&unsaved));
}

void report_ending(struct buf *out, const json_t *result, const json_t *sandbox)
{
    report_status(out, result);
    put_notes(out, result, sandbox);
    report_files(out, json_object_get(result, "files"));
}

json_t *report_text(const struct buf *text, bool is_error)
{
    AUTO_JSON json_t *string = text->failed ? NULL : json_text(buf_text(text));
    return json_pack("{s:[{s:s, s:O}], s:b}", "content", "type", "text", "text", string, "isError",
                     is_error);
}

size_t report_page_length(const struct buf *bytes, size_t limit)
{
    const size_t length = min_size(bytes->length, limit);
    const size_t partial = length == limit ? output_incomplete_tail(buf_text(bytes), length) : 0;
    return partial < length ? length - partial : length;
}

static bool ends_line(char byte)
{
    return byte == '\n' || byte == '\r';
}

void report_last_line(struct buf *line, const char *data, size_t length)
{
    while (length && (ends_line(data[length - 1]) || data[length - 1] == ' '))
        length--;
    size_t start = length;
    while (start && !ends_line(data[start - 1]) && length - start < PROGRESS_LINE_MAX)
        start--;
    while (start < length && (data[start] & 0xC0) == 0x80)
        start++;
    if (start < length) {
        buf_truncate(line, 0);
        report_bytes(line, data + start, length - start);
    }
}
