/* Turns a command's result into notes for the user: how it ended, and what was denied. */
#include "client/ctl/hints.h"

#include "client/ctl/ctl.h"
#include "client/ctl/show.h"

#include <signal.h>
#include <string.h>

enum { DENIALS_SHOWN = 5 };

void hints_ending(struct strv *lines, const json_t *result)
{
    const char *status = ctl_text(result, "status");
    const json_t *signal = json_object_get(result, "signal");
    const json_t *name = json_object_get(result, "signal_name");
    struct buf line = {0};
    if (strcmp(status, "timed_out") == 0) {
        buf_puts(&line, "timed out after ");
        show_duration(&line, json_integer_value(json_object_get(result, "duration_ms")));
    } else if (strcmp(status, "cancelled") == 0) {
        buf_puts(&line, "the command was cancelled");
    } else if (json_is_integer(signal) && json_integer_value(signal) != SIGINT &&
               json_integer_value(signal) != SIGPIPE) {
        /* Reported as a shell would report it, and for the same signals. */
        buf_puts(&line, "the command was killed by ");
        show_value(&line, json_is_string(name) ? name : signal);
    } else {
        return;
    }
    strv_adopt(lines, buf_take(&line));
}

void hints_describe_denial(struct buf *out, const json_t *denial)
{
    text_escape(out, ctl_text(denial, "kind"));
    buf_putc(out, ' ');
    text_escape(out, ctl_text(denial, "target"));
    buf_puts(out, " (");
    text_escape(out, ctl_text(denial, "rule"));
    buf_putc(out, ')');
}

void hints_describe_change(struct buf *out, const json_t *change)
{
    text_escape(out, ctl_text(change, "path"));
    buf_puts(out, strcmp(ctl_text(change, "change"), "appeared") == 0 ? " " : " was ");
    text_escape(out, ctl_text(change, "change"));
    if (*ctl_text(change, "moved_to")) {
        buf_puts(out, " to ");
        text_escape(out, ctl_text(change, "moved_to"));
    }
}

bool hints_is_name_lookup(const json_t *denial)
{
    return strcmp(ctl_text(denial, "rule"), "name_lookup") == 0;
}

static void add_lookup_remedy(struct strv *lines, const struct hints_context *context)
{
    AUTO_BUF struct buf line = {0};
    buf_printf(&line,
               "only sbx's proxy looks up names; to grant the host that the command needs, %s "
               "--allow-host HOST or a --profile",
               context->in_open_sandbox ? "open a sandbox with" : "add");
    strv_add_unique(lines, buf_text(&line));
}

static void add_remedies(struct strv *lines, const json_t *denials, size_t count,
                         const struct hints_context *context)
{
    AUTO_STRV struct strv flags = {0};
    for (size_t i = 0; i < count; i++) {
        const json_t *grant = json_object_get(json_array_get(denials, i), "grant");
        AUTO_BUF struct buf text = {0};
        show_grant_flags(&text, grant, context->workspace);
        if (text.length > 0)
            strv_add_unique(&flags, text.data);
        if (hints_is_name_lookup(json_array_get(denials, i)))
            add_lookup_remedy(lines, context);
        if (json_object_get(grant, "policy")) {
            buf_truncate(&text, 0);
            buf_puts(&text, "to allow it, add to the policy file: ");
            show_value(&text, json_object_get(grant, "policy"));
            strv_add_unique(lines, buf_text(&text));
        }
    }
    if (flags.count == 0)
        return;
    struct buf line = {0};
    buf_puts(&line,
             context->in_open_sandbox ? "to allow it, open a sandbox with:" : "to allow it, add:");
    for (size_t i = 0; i < flags.count; i++)
        buf_puts(&line, flags.items[i]);
    strv_adopt(lines, buf_take(&line));
}

/* A masked file reads as empty, so a command that succeeds may still have a wrong result. Many
 * tools try a credential store that they do not need, so those are left out. */
static json_t *masked_reads(const json_t *denials)
{
    json_t *reads = json_array();
    size_t index = 0;
    json_t *denial = NULL;
    json_array_foreach (denials, index, denial) {
        if (strcmp(ctl_text(denial, "kind"), "read") == 0 &&
            strcmp(ctl_text(denial, "rule"), "credential") != 0)
            json_array_append(reads, denial);
    }
    return reads;
}

void hints_denials(struct strv *lines, const json_t *result, const struct hints_context *context)
{
    const json_t *code = json_object_get(result, "exit_code");
    const bool succeeded = json_is_integer(code) && json_integer_value(code) == 0 &&
                           strcmp(ctl_text(result, "status"), "exited") == 0;
    const json_t *denials = json_object_get(result, "denials");
    AUTO_JSON json_t *reads = succeeded && !context->all_denials ? masked_reads(denials) : NULL;
    if (succeeded && !context->all_denials)
        denials = reads;
    const size_t total = json_array_size(denials);
    const size_t count = context->all_denials ? total : min_size(total, DENIALS_SHOWN);
    for (size_t i = 0; i < count; i++) {
        struct buf line = {0};
        buf_puts(&line, "denied: ");
        hints_describe_denial(&line, json_array_get(denials, i));
        strv_adopt(lines, buf_take(&line));
    }
    if (count < total)
        strv_addf(lines, "denied: %zu more; 'sbxctl log --denied' lists them", total - count);
    add_remedies(lines, denials, count, context);
}

void hints_warnings(struct strv *lines, const json_t *result)
{
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach (json_object_get(result, "changes"), index, item) {
        struct buf line = {0};
        buf_puts(&line, "a protected path changed: ");
        hints_describe_change(&line, item);
        strv_adopt(lines, buf_take(&line));
    }
    json_array_foreach (json_object_get(result, "warnings"), index, item) {
        if (json_is_true(json_object_get(item, "repeated")))
            continue;
        struct buf line = {0};
        buf_puts(&line, "warning: ");
        text_escape(&line, ctl_text(item, "message"));
        strv_adopt(lines, buf_take(&line));
    }
}
