/* Formats values from the daemon as text that is safe to print on a terminal. */
#include "client/ctl/show.h"

#include "src/base/path.h"
#include "src/policy/remembered.h"

#include <string.h>

enum { LABEL_WIDTH = 14 };

void show_value(struct buf *out, const json_t *value)
{
    if (json_is_string(value)) {
        text_escape(out, json_string_value(value));
        return;
    }
    AUTO_FREE char *text = json_dumps(value ? value : json_null(), JSON_COMPACT | JSON_ENCODE_ANY);
    out->failed |= !text;
    text_escape(out, text ? text : "");
}

static bool needs_escapes(const char *word)
{
    AUTO_BUF struct buf escaped = {0};
    text_escape(&escaped, word);
    return strcmp(buf_text(&escaped), word) != 0;
}

/* Within $'...' a backslash is doubled, so none can pass for the start of an escape. */
static void quote_for_escapes(struct buf *out, const char *word)
{
    buf_puts(out, "$'");
    for (; *word; word++) {
        if (*word == '\\' || *word == '\'')
            buf_putc(out, '\\');
        buf_putc(out, *word);
    }
    buf_putc(out, '\'');
}

void show_word(struct buf *out, const char *word)
{
    AUTO_BUF struct buf quoted = {0};
    if (needs_escapes(word))
        quote_for_escapes(&quoted, word);
    else
        text_quote(&quoted, word);
    out->failed |= quoted.failed;
    text_escape(out, buf_text(&quoted));
}

void show_command(struct buf *out, const json_t *command)
{
    if (!json_is_array(command))
        show_value(out, command);
    for (size_t i = 0; i < json_array_size(command); i++) {
        const char *word = json_string_value(json_array_get(command, i));
        if (i > 0)
            buf_putc(out, ' ');
        show_word(out, word ? word : "");
    }
}

void show_pad(struct buf *out, size_t start, size_t width)
{
    const size_t used = out->length - start;
    buf_printf(out, "%*s", used < width ? (int)(width - used) : 1, "");
}

void show_field(struct buf *out, const char *label, const json_t *value)
{
    const size_t start = out->length;
    text_escape(out, label);
    show_pad(out, start, LABEL_WIDTH);
    show_value(out, value);
    buf_putc(out, '\n');
}

void show_duration(struct buf *out, json_int_t ms)
{
    const long long s = ms / 1000;
    if (s < 1)
        buf_printf(out, "%lldms", (long long)ms);
    else if (s < 60)
        buf_printf(out, "%lld.%llds", s, (long long)ms % 1000 / 100);
    else if (s < 3600)
        buf_printf(out, "%lldm%02llds", s / 60, s % 60);
    else if (s < 86400)
        buf_printf(out, "%lldh%02lldm", s / 3600, s % 3600 / 60);
    else
        buf_printf(out, "%lldd%02lldh", s / 86400, s % 86400 / 3600);
}

static void show_flag(struct buf *out, const char *flag, const json_t *value, const char *under)
{
    const char *text = json_string_value(value);
    if (!text && !json_is_integer(value))
        return;
    buf_printf(out, " %s ", flag);
    if (!text) {
        show_value(out, value);
        return;
    }
    AUTO_FREE char *joined = under && text[0] != '~' ? path_join(under, text) : NULL;
    show_word(out, joined ? joined : text);
}

/* `values` is a list, or one value. */
static void show_flags(struct buf *out, const char *flag, const json_t *values, const char *under)
{
    show_flag(out, flag, values, under);
    for (size_t i = 0; i < json_array_size(values); i++)
        show_flag(out, flag, json_array_get(values, i), under);
}

/* Each is text, or as in the param `secrets`, of which only the name and the hosts are shown. */
static void show_secrets(struct buf *out, const json_t *secrets)
{
    size_t index = 0;
    const json_t *secret = NULL;
    json_array_foreach (secrets, index, secret) {
        const char *name = json_string_value(json_object_get(secret, "name"));
        const json_t *hosts = json_object_get(secret, "hosts");
        show_flag(out, "--secret", secret, NULL);
        for (size_t i = 0; name && i < json_array_size(hosts); i++) {
            json_t *word = json_sprintf("%s@%s", name, json_string_value(json_array_get(hosts, i)));
            show_flag(out, "--secret", word, NULL);
            json_decref(word);
        }
    }
}

void show_grant_flags(struct buf *out, const json_t *grant, const char *workspace)
{
    const json_t *network = json_object_get(grant, "network");
    show_flags(out, "--mode", json_object_get(grant, "mode"), NULL);
    show_flags(out, "--allow-write", json_object_get(grant, "allow_write"), workspace);
    show_flags(out, "--allow-read", json_object_get(grant, "allow_read"), workspace);
    show_flags(out, "--profile", json_object_get(grant, "profile"), NULL);
    if (json_is_string(network) && strcmp(json_string_value(network), "none") != 0)
        show_flags(out, "--network", network, NULL);
    show_flags(out, "--allow-host", json_object_get(network, "allow"), NULL);
    show_flags(out, "--deny-host", json_object_get(network, "deny"), NULL);
    show_flags(out, "--publish", json_object_get(network, "publish"), NULL);
    show_secrets(out, json_object_get(grant, "secrets"));
    const json_t *remembered = json_object_get(grant, "remembered");
    if (remembered) {
        buf_puts(out, " (remembered:");
        show_remembered(out, remembered, " ");
        buf_putc(out, ')');
    }
}

void show_remembered(struct buf *out, const json_t *set, const char *separator)
{
    for (struct grant_cursor at = {0}; remembered_next(set, &at);) {
        buf_printf(out, "%s%s ", separator, remembered_flag(at.grant.kind));
        show_word(out, at.grant.value);
    }
}
