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
    text_escape(out, ctl_text(denial, *ctl_text(denial, "name") ? "name" : "target"));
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
    return strcmp(ctl_text(denial, "rule"), "name_lookup") == 0 && !*ctl_text(denial, "name");
}

bool hints_succeeded(const json_t *result)
{
    const json_t *code = json_object_get(result, "exit_code");
    return json_is_integer(code) && json_integer_value(code) == 0 &&
           strcmp(ctl_text(result, "status"), "exited") == 0;
}

void hints_describe_keeping(struct buf *out, const json_t *change)
{
    if (!*ctl_text(change, "moved_to"))
        return;
    buf_puts(out, "to keep it, or if git checked it out, read it and then run outside the "
                  "sandbox: mv ");
    show_word(out, ctl_text(change, "moved_to"));
    buf_putc(out, ' ');
    show_word(out, ctl_text(change, "path"));
}

/* Adds `values`, a list or one value, to the list `key` of `object`, without repeats. */
static void add_values(json_t *object, const char *key, json_t *values)
{
    for (size_t i = 0; i < json_array_size(values); i++)
        add_values(object, key, json_array_get(values, i));
    if (!json_is_string(values))
        return;
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    json_t *list = json_object_get(object, key);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), values))
            return;
    json_array_append(list, values);
}

json_t *hints_combine(const json_t *denials, size_t count)
{
    json_t *combined = json_pack("{s:{}}", "network");
    for (size_t i = 0; i < count; i++) {
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach (json_object_get(json_array_get(denials, i), "grant"), key, value) {
            const bool is_network = strcmp(key, "network") == 0;
            /* The full network replaces the hosts, and takes no more of them. */
            if (strcmp(key, "mode") == 0 || (is_network && json_is_string(value)))
                json_object_set(combined, key, value);
            else if (is_network)
                add_values(json_object_get(combined, key), "allow",
                           json_object_get(value, "allow"));
            else
                add_values(combined, key, value);
        }
    }
    return combined;
}

bool hints_allow_line(struct buf *out, const json_t *grant, const char *workspace)
{
    AUTO_JSON json_t *lasting = json_deep_copy(grant);
    AUTO_BUF struct buf flags = {0};
    json_object_del(lasting, "mode");
    show_grant_flags(&flags, lasting, workspace);
    if (flags.length == 0)
        return false;
    buf_puts(out, "sbxctl allow");
    if (workspace) {
        buf_puts(out, " --workspace ");
        show_word(out, workspace);
    }
    buf_puts(out, buf_text(&flags));
    return true;
}

const char *hints_conflict(const json_t *denials, size_t count, const json_t *network)
{
    for (size_t i = 0; i < count; i++) {
        const json_t *denial = json_array_get(denials, i);
        const json_t *grant = json_object_get(denial, "grant");
        if (strcmp(ctl_text(denial, "kind"), "network") != 0 || !json_is_object(grant))
            continue;
        if (json_is_string(network))
            return "--network";
        if (json_is_object(network) && *ctl_text(grant, "network"))
            return "--allow-host, --deny-host and --publish";
    }
    return NULL;
}

void hints_conditions(struct strv *lines, const json_t *denials, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const json_t *denial = json_array_get(denials, i);
        AUTO_BUF struct buf line = {0};
        if (*ctl_text(denial, "create")) {
            buf_puts(&line, "before that, run: mkdir -p ");
            show_word(&line, ctl_text(denial, "create"));
            strv_add_unique(lines, buf_text(&line));
        }
        if (*ctl_text(denial, "risk")) {
            buf_truncate(&line, 0);
            buf_puts(&line, "caution: that lets a command run code outside the sandbox: ");
            text_escape(&line, ctl_text(denial, "risk"));
            strv_add_unique(lines, buf_text(&line));
        }
    }
}

static void add_lookup_remedy(struct strv *lines, const struct hints_context *context)
{
    AUTO_BUF struct buf line = {0};
    buf_printf(&line,
               "only sbx's proxy looks up names; to grant the host that the command needs, %s "
               "--allow-host HOST or a --profile",
               context->in_open_sandbox ? "run `sbxctl allow` with" : "add");
    strv_add_unique(lines, buf_text(&line));
}

static void add_remedies(struct strv *lines, const json_t *denials, const char *workspace,
                         const struct hints_context *context)
{
    const size_t count = json_array_size(denials);
    for (size_t i = 0; i < count; i++) {
        const json_t *grant = json_object_get(json_array_get(denials, i), "grant");
        AUTO_BUF struct buf text = {0};
        if (hints_is_name_lookup(json_array_get(denials, i)))
            add_lookup_remedy(lines, context);
        if (json_object_get(grant, "policy")) {
            buf_puts(&text, "to allow it, add to the policy file: ");
            show_value(&text, json_object_get(grant, "policy"));
            strv_add_unique(lines, buf_text(&text));
        }
    }
    AUTO_JSON json_t *combined = hints_combine(denials, count);
    AUTO_BUF struct buf flags = {0};
    show_grant_flags(&flags, combined, context->workspace);
    const char *conflict = hints_conflict(denials, count, context->network);
    /* A remembered grant changes neither the mode nor an explicit "none". */
    AUTO_BUF struct buf allow = {0};
    const bool lasts = workspace && !json_object_get(combined, "mode") &&
                       !(conflict && json_is_string(context->network)) &&
                       hints_allow_line(&allow, combined, workspace);
    if (lasts && context->in_open_sandbox)
        strv_addf(lines, "to allow it, run outside the sandbox: %s", buf_text(&allow));
    else if (flags.length > 0 && conflict)
        strv_addf(lines, "to allow it, drop %s, and add:%s", conflict, flags.data);
    else if (flags.length > 0)
        strv_addf(lines, "to allow it, %s:%s",
                  context->in_open_sandbox ? "open a sandbox with" : "add", flags.data);
    if (lasts && !context->in_open_sandbox)
        strv_addf(lines, "or, from now on: %s", buf_text(&allow));
    hints_conditions(lines, denials, count);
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
    json_t *all = json_object_get(result, "denials");
    AUTO_JSON json_t *denials =
        hints_succeeded(result) && !context->all_denials ? masked_reads(all) : json_incref(all);
    const size_t total = json_array_size(denials);
    const size_t count = context->all_denials ? total : min_size(total, DENIALS_SHOWN);
    for (size_t i = 0; i < count; i++) {
        struct buf line = {0};
        buf_puts(&line, "denied: ");
        hints_describe_denial(&line, json_array_get(denials, i));
        strv_adopt(lines, buf_take(&line));
    }
    if (count < total)
        strv_addf(lines, "denied: %zu more; --explain lists them", total - count);
    add_remedies(lines, denials, json_string_value(json_object_get(result, "workspace")), context);
    size_t index = 0;
    const json_t *note = NULL;
    json_array_foreach (json_object_get(result, "notes"), index, note) {
        struct buf line = {0};
        text_escape(&line, ctl_text(note, "message"));
        strv_adopt(lines, buf_take(&line));
    }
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
        hints_describe_keeping(&line, item);
        if (line.length > 0)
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
