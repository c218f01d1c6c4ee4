#include "src/policy/git-merge.h"

#include "src/base/json.h"
#include "src/base/text.h"
#include "src/policy/git-config.h"

#include <string.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define BOOLEAN "true false yes no on off 1 0"
/* A long header is part of the name of every setting under it, so a small file can exceed this. */
#define NAME_BYTES_MAX (4 * MIB)

enum value_kind { VALUE_CHOICE, VALUE_REMOTE, VALUE_REF, VALUE_LINE, VALUE_TEXT, VALUE_URL };

static const struct key {
    const char *pattern; /* "*" stands for a subsection */
    enum value_kind kind;
    bool clones_only;
    const char *choices;
} keys[] = {
    {"branch.*.remote", VALUE_REMOTE, false, NULL},
    {"branch.*.pushremote", VALUE_REMOTE, false, NULL},
    {"branch.*.merge", VALUE_REF, false, NULL},
    {"branch.*.rebase", VALUE_CHOICE, false, BOOLEAN " merges"},
    {"branch.*.description", VALUE_TEXT, false, NULL},
    {"branch.*.gh-merge-base", VALUE_LINE, false, NULL},
    {"branch.*.vscode-merge-base", VALUE_LINE, false, NULL},
    {"submodule.*.active", VALUE_CHOICE, false, BOOLEAN},
    {"pull.rebase", VALUE_CHOICE, false, BOOLEAN " merges"},
    {"pull.ff", VALUE_CHOICE, false, BOOLEAN " only"},
    {"lfs.repositoryformatversion", VALUE_CHOICE, false, "0"},
    {"core.repositoryformatversion", VALUE_CHOICE, true, "0 1"},
    {"core.bare", VALUE_CHOICE, true, "false"},
    {"core.filemode", VALUE_CHOICE, true, BOOLEAN},
    {"core.ignorecase", VALUE_CHOICE, true, BOOLEAN},
    {"core.logallrefupdates", VALUE_CHOICE, true, BOOLEAN},
    {"core.precomposeunicode", VALUE_CHOICE, true, BOOLEAN},
    {"core.symlinks", VALUE_CHOICE, true, BOOLEAN},
    {"core.worktree", VALUE_LINE, true, NULL},
    {"extensions.objectformat", VALUE_CHOICE, true, "sha1 sha256"},
    {"extensions.refstorage", VALUE_CHOICE, true, "files reftable"},
    {"remote.*.url", VALUE_URL, true, NULL},
    {"remote.*.fetch", VALUE_LINE, true, NULL},
    {"submodule.*.url", VALUE_URL, true, NULL},
};

/* An object with the array of values for each name, or NULL. */
static json_t *parse(const char *text)
{
    AUTO_GIT_CONFIG struct git_config config = {.at = text};
    AUTO_JSON json_t *settings = json_object();
    for (size_t bytes = 0; git_config_next(&config);) {
        if ((bytes += config.name.length) > NAME_BYTES_MAX)
            return NULL;
        if (!json_object_get(settings, config.name.data))
            json_object_set_new_nocheck(settings, config.name.data, json_array());
        if (json_array_append_new(json_object_get(settings, config.name.data),
                                  json_string_nocheck(buf_text(&config.value))) != 0)
            return NULL;
    }
    return config.malformed || config.name.failed || config.value.failed ? NULL
                                                                         : json_incref(settings);
}

static bool has_controls(const char *text, const char *except)
{
    for (; *text; text++)
        if (((unsigned char)*text < ' ' || *text == 0x7f) && !strchr(except, *text))
            return true;
    return false;
}

static const struct key *find_key(const char *name)
{
    const char *first = strchr(name, '.');
    const char *last = strrchr(name, '.');
    for (size_t i = 0; first && !has_controls(name, "") && i < COUNT_OF(keys); i++) {
        const char *pattern = keys[i].pattern;
        const char *star = strchr(pattern, '*');
        if (star ? last > first + 1 && strncmp(name, pattern, (size_t)(star - pattern)) == 0 &&
                       strcmp(last, star + 1) == 0
                 : strcmp(name, pattern) == 0)
            return &keys[i];
    }
    return NULL;
}

static bool is_choice(const char *choices, const char *value)
{
    for (size_t length; (length = strcspn(choices, " ")); choices += length + !!choices[length])
        if (length == strlen(value) && strncmp(choices, value, length) == 0)
            return true;
    return false;
}

/* Git takes any other name for a URL. "." is the repository itself. */
static bool is_remote(const json_t *settings, const char *value)
{
    AUTO_BUF struct buf name = {0};
    buf_printf(&name, "remote.%s.url", value);
    return strcmp(value, ".") == 0 || json_object_get(settings, buf_text(&name));
}

/* For "NAME::" or an unknown "NAME://", git runs the program git-remote-NAME. */
static bool is_plain_url(const char *value)
{
    static const char *const schemes[] = {"https://", "http://", "ssh://", "git://", "file://"};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (text_starts_with(value, schemes[i]))
            return value[strlen(schemes[i])] != '-';
    const char *rest = value + strspn(value, ALPHANUMERIC "+-.");
    return !text_starts_with(rest, "::") && !text_starts_with(rest, "://");
}

static bool accepts(const struct key *key, const char *value, const json_t *settings)
{
    const bool line = value[0] && value[0] != '-' && !has_controls(value, "");
    switch (key->kind) {
    case VALUE_CHOICE:
        return is_choice(key->choices, value);
    case VALUE_REMOTE:
        return line && is_remote(settings, value);
    case VALUE_REF:
        return line && text_starts_with(value, "refs/") && !strpbrk(value, " :~^?*[\\");
    case VALUE_TEXT:
        return !has_controls(value, "\n\t");
    case VALUE_URL:
        return line && is_plain_url(value);
    case VALUE_LINE:
        break;
    }
    return line;
}

/* `values` is NULL for a key that is removed. */
static bool is_harmless(const char *name, const json_t *values, const json_t *settings, bool clone)
{
    const struct key *key = find_key(name);
    bool ok = key && (clone || !key->clones_only);
    for (size_t i = 0; ok && i < json_array_size(values); i++)
        ok = accepts(key, json_string_value(json_array_get(values, i)), settings);
    return ok;
}

static void put_escaped(struct buf *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr("\"\\\n\t", text[i]))
            buf_putc(out, '\\');
        buf_putc(out, (char)(text[i] == '\n' ? 'n' : text[i] == '\t' ? 't' : text[i]));
    }
}

static void end_line(struct buf *out, const char *newline)
{
    if (out->length > 0 && out->data[out->length - 1] != '\n')
        buf_puts(out, newline);
}

static void put_header(struct buf *out, const char *name, const char *newline)
{
    const char *first = strchr(name, '.');
    const char *last = strrchr(name, '.');
    end_line(out, newline);
    buf_printf(out, "[%.*s", (int)(first - name), name);
    if (last > first) {
        buf_puts(out, " \"");
        put_escaped(out, first + 1, (size_t)(last - first - 1));
        buf_putc(out, '"');
    }
    buf_printf(out, "]%s", newline);
}

static void put_values(struct buf *out, const char *name, const json_t *values, const char *newline)
{
    for (size_t i = 0; i < json_array_size(values); i++) {
        const char *value = json_string_value(json_array_get(values, i));
        const char *quote = strpbrk(value, " #;") ? "\"" : "";
        end_line(out, newline);
        buf_printf(out, "\t%s = %s", strrchr(name, '.') + 1, quote);
        put_escaped(out, value, strlen(value));
        buf_printf(out, "%s%s", quote, newline);
    }
}

static const char *next_line(const char *at)
{
    at += strcspn(at, "\n");
    return at + (*at == '\n');
}

/* Copies `text` without the settings called `name`. A comment beside one stays, and a header that
 * is left with nothing under it goes. */
static void copy_without(struct buf *out, const char *text, const char *name)
{
    AUTO_GIT_CONFIG struct git_config config = {.at = text};
    const char *copied = text;
    while (git_config_next(&config)) {
        if (strcmp(config.name.data, name) != 0)
            continue;
        const char *start = config.start;
        const char *end = config.at;
        const char *after = end + strspn(end, " \t\r\n");
        if (config.header >= copied && (!*after || *after == '[') &&
            config.header_end + strspn(config.header_end, " \t\r\n") == start)
            start = config.header;
        while (start > copied && strchr(" \t", start[-1]))
            start--;
        end += *end == '\n' && (start == text || start[-1] == '\n');
        buf_append(out, copied, (size_t)(start - copied));
        copied = end;
    }
    buf_puts(out, copied);
}

/* Gives `name` exactly `values`, after the last setting of its section if there is one. */
static void set_key(struct buf *text, const char *name, const json_t *values)
{
    AUTO_BUF struct buf rest = {0};
    const char *newline = strstr(buf_text(text), "\r\n") ? "\r\n" : "\n";
    const size_t section = (size_t)(strrchr(name, '.') + 1 - name);
    copy_without(&rest, buf_text(text), name);
    AUTO_GIT_CONFIG struct git_config config = {.at = buf_text(&rest)};
    const char *place = NULL;
    while (git_config_next(&config))
        if (config.section == section && strncmp(config.name.data, name, section) == 0)
            place = next_line(config.at);
    buf_truncate(text, 0);
    buf_append(text, buf_text(&rest), place ? (size_t)(place - rest.data) : rest.length);
    if (!place && values)
        put_header(text, name, newline);
    put_values(text, name, values, newline);
    buf_puts(text, place ? place : "");
    text->failed |= rest.failed;
}

static bool same_values(const json_t *a, const json_t *b)
{
    return a == b || json_equal(a, b);
}

/* Guards against a text in which the edits mean something else, such as one that ends inside a
 * continued line. */
static bool reads_as(const struct buf *text, const json_t *expected)
{
    AUTO_JSON json_t *settings = text->failed ? NULL : parse(buf_text(text));
    return json_equal(settings, expected);
}

bool git_merge(const char *base, const char *changed, const char *current, struct buf *merged,
               struct strv *dropped)
{
    AUTO_JSON json_t *before = parse(base);
    AUTO_JSON json_t *after = parse(changed);
    AUTO_JSON json_t *result = parse(current);
    AUTO_JSON json_t *names = json_object();
    if (!result || json_object_update(names, before) != 0 || json_object_update(names, after) != 0)
        return false;
    buf_puts(merged, current);
    size_t edits = 0;
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at)) {
        const char *name = json_object_iter_key(at);
        const json_t *old = json_object_get(before, name);
        const json_t *theirs = json_object_get(result, name);
        json_t *values = json_object_get(after, name);
        if (same_values(old, values) || same_values(theirs, values))
            continue;
        if (!same_values(old, theirs) || !is_harmless(name, values, result, false) ||
            edits++ >= GIT_MERGE_KEYS_MAX) {
            strv_add(dropped, name);
            continue;
        }
        set_key(merged, name, values);
        if (values)
            json_object_set_nocheck(result, name, values);
        else
            json_object_del(result, name);
    }
    return reads_as(merged, result) && !dropped->failed;
}

bool git_filter_clone(const char *text, struct buf *kept, struct strv *dropped)
{
    AUTO_JSON json_t *settings = parse(text);
    AUTO_JSON json_t *result = json_object();
    /* A branch can name only a remote that is itself kept. */
    for (int pass = 0; pass < 2; pass++) {
        for (void *at = json_object_iter(settings); at; at = json_object_iter_next(settings, at)) {
            const char *name = json_object_iter_key(at);
            json_t *values = json_object_iter_value(at);
            if (text_starts_with(name, "branch.") != (pass == 1))
                continue;
            if (json_object_size(result) < GIT_MERGE_KEYS_MAX &&
                is_harmless(name, values, result, true)) {
                set_key(kept, name, values);
                json_object_set_nocheck(result, name, values);
            } else {
                strv_add(dropped, name);
            }
        }
    }
    return settings && reads_as(kept, result) && !dropped->failed;
}
