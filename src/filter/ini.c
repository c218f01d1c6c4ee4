/* The formats that have a setting on each line: npm's, Yarn 1's and pip's. */
#include "src/filter/internal.h"

#include "src/base/json.h"
#include "src/base/text.h"
#include "src/policy/credentials.h"

#include <string.h>

#define BLANK " \t"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define NOT_A_SETTING "it has a line that is not a setting"
#define BAD_QUOTES "it has a quote that is not closed, or a bad escape"

static void append_quoted(struct buf *out, const char *text)
{
    buf_putc(out, '"');
    for (; *text; text++) {
        if ((unsigned char)*text < ' ')
            buf_printf(out, "\\u%04x", (unsigned)*text);
        else
            buf_printf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    }
    buf_putc(out, '"');
}

static bool is_quoted(const struct buf *text)
{
    return text->length >= 2 && strchr("\"'", text->data[0]) &&
           text->data[text->length - 1] == text->data[0];
}

/* Both npm and Yarn read a string in double quotes as JSON. */
static bool unquote(struct buf *text)
{
    if (text->data[0] == '\'') {
        buf_truncate(text, text->length - 1);
        buf_consume(text, 1);
        return true;
    }
    AUTO_JSON json_t *string = json_loadb(text->data, text->length, JSON_DECODE_ANY, NULL);
    buf_truncate(text, 0);
    buf_puts(text, json_is_string(string) ? json_string_value(string) : "");
    return json_is_string(string);
}

/* The logins go first, since a password can hold a character that starts a comment. */
static void cut_comment(struct buf *value)
{
    AUTO_BUF struct buf whole = {0};
    credentials_scrub(buf_text(value), false, &whole);
    const char *start = buf_text(&whole);
    const char *end = start;
    while (*end && *end != ';' && *end != '#')
        end += end[0] == '\\' && end[1] ? 2 : 1;
    filter_trim(value, start, end);
    value->failed |= whole.failed;
}

/* A key is "NAME", "@SCOPE:NAME" or "//HOST/PATH:NAME". The last form is for logins. */
static bool keeps_npm(const struct filter *filter, const char *key, const char *value,
                      struct buf *kept)
{
    const char *colon = strrchr(key, ':');
    const char *name = colon ? colon + 1 : key;
    if (colon && key[0] != '@' && (strcmp(name, "cafile") != 0 || strchr(key, '@')))
        return false;
    return rule_keeps(filter, "", name, value, kept) && !strstr(name, "key[]");
}

static bool read_npm_value(struct buf *value, bool *quoted)
{
    if (!is_quoted(value))
        cut_comment(value);
    *quoted = is_quoted(value);
    return *quoted ? unquote(value) : value->length == 0 || !strchr("\"'", value->data[0]);
}

static bool filter_npm_line(const struct filter *filter, const char *line, const char *end)
{
    AUTO_BUF struct buf key = {0};
    AUTO_BUF struct buf value = {0};
    AUTO_BUF struct buf kept = {0};
    const char *after = line + strcspn(line, "=;#\n");
    const bool bare = *after != '=';
    bool quoted = false;
    filter_trim(&key, line, after);
    if (!bare)
        filter_trim(&value, after + 1, end);
    else
        buf_puts(&value, "true");
    if ((is_quoted(&key) && !unquote(&key)) || !read_npm_value(&value, &quoted))
        return filter_fail(filter, line, BAD_QUOTES);
    const char *name = buf_text(&key);
    filter->out->failed |= key.failed || value.failed;
    /* A name alone is a switch. Anything else alone may be the rest of a token or of a key. */
    if (!*name || strpbrk(name, BLANK "\n\"'") ||
        (bare && (name[strspn(name, LOWER "-")] || credentials_name_is_secret(name))))
        return filter_fail(filter, line, NOT_A_SETTING);
    if (!keeps_npm(filter, name, buf_text(&value), &kept))
        return true;
    buf_printf(filter->out, "%s=", name);
    if (quoted)
        append_quoted(filter->out, buf_text(&kept));
    else
        buf_puts(filter->out, buf_text(&kept));
    buf_putc(filter->out, '\n');
    return true;
}

static bool copy_section(const struct filter *filter, const char *line)
{
    const size_t length = strcspn(line, "]\n");
    if (line[length] != ']')
        return filter_fail(filter, line, NOT_A_SETTING);
    buf_printf(filter->out, "%.*s]\n", (int)length, line);
    return true;
}

bool filter_npm(const struct filter *filter)
{
    for (const char *line = filter->text, *end; (end = strchr(line, '\n')); line = end + 1) {
        line += strspn(line, BLANK);
        if (!strchr("\n#;", *line) &&
            !(*line == '[' ? copy_section(filter, line) : filter_npm_line(filter, line, end)))
            return false;
    }
    return true;
}

bool filter_npm_find(const char *text, const char *name, struct buf *value)
{
    AUTO_BUF struct buf key = {0};
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *after = line + strcspn(line, "=;#\n");
        bool quoted = false;
        filter_trim(&key, line, after);
        if (*after != '=' || (is_quoted(&key) && !unquote(&key)) ||
            strcmp(buf_text(&key), name) != 0)
            continue;
        filter_trim(value, after + 1, end);
        if (!read_npm_value(value, &quoted))
            buf_truncate(value, 0);
    }
    return value->length > 0;
}

/* Reads a word or a quoted string, and the blanks after it. */
static bool read_yarn_word(const char **at, struct buf *word)
{
    const char *start = *at;
    const char *end = start + (*start == '"' ? 1 : strcspn(start, BLANK "\n"));
    if (*start == '"') {
        while (*end != '"' && *end != '\n')
            end += end[0] == '\\' && end[1] != '\n' ? 2 : 1;
        if (*end != '"')
            return false;
        end++;
    }
    *at = end + strspn(end, BLANK);
    filter_trim(word, start, end);
    return word->length > 0 && (*start != '"' || unquote(word));
}

static bool filter_yarn_line(const struct filter *filter, const char *line)
{
    AUTO_BUF struct buf key = {0};
    AUTO_BUF struct buf value = {0};
    AUTO_BUF struct buf kept = {0};
    const char *at = line;
    const bool has_key = read_yarn_word(&at, &key);
    if (has_key && *at == ':')
        at += 1 + strspn(at + 1, BLANK);
    else if (has_key && *line != '"' && key.data[key.length - 1] == ':')
        buf_truncate(&key, key.length - 1);
    const bool quoted = *at == '"';
    if (!has_key || !read_yarn_word(&at, &value) || (*at != '\n' && *at != '#'))
        return filter_fail(filter, line, NOT_A_SETTING);
    if (!keeps_npm(filter, buf_text(&key), buf_text(&value), &kept))
        return true;
    append_quoted(filter->out, buf_text(&key));
    buf_putc(filter->out, ' ');
    if (quoted || kept.length == 0)
        append_quoted(filter->out, buf_text(&kept));
    else
        buf_puts(filter->out, buf_text(&kept));
    buf_putc(filter->out, '\n');
    return true;
}

bool filter_yarn_classic(const struct filter *filter)
{
    for (const char *line = filter->text, *end; (end = strchr(line, '\n')); line = end + 1) {
        line += strspn(line, BLANK);
        if (!strchr("\n#", *line) && !filter_yarn_line(filter, line))
            return false;
    }
    return true;
}

/* Appends the lines after `end` that are indented by more than `indent`, as Python's configparser
 * does. Returns the end of the last. */
static const char *read_continuation(const char *end, size_t indent, struct buf *value)
{
    AUTO_BUF struct buf part = {0};
    for (const char *next; (next = strchr(end + 1, '\n')); end = next) {
        const size_t blanks = strspn(end + 1, BLANK);
        if (strchr("\n#;", end[1 + blanks]))
            continue;
        if (blanks <= indent)
            break;
        buf_printf(value, "\n    %s", filter_trim(&part, end + 1, next));
    }
    value->failed |= part.failed;
    return end;
}

bool filter_pip(const struct filter *filter)
{
    AUTO_BUF struct buf key = {0};
    AUTO_BUF struct buf value = {0};
    AUTO_BUF struct buf kept = {0};
    for (const char *line = filter->text, *end; (end = strchr(line, '\n')); line = end + 1) {
        const size_t indent = strspn(line, BLANK);
        const char *start = line + indent;
        const char *separator = start + strcspn(start, "=:\n");
        if (*start == '[' && !copy_section(filter, start))
            return false;
        if (strchr("\n#;[", *start))
            continue;
        /* A URL that was meant to continue the last line would be split at its colon. */
        if (separator == end || separator == start || text_starts_with(separator, "://"))
            return filter_fail(filter, line, NOT_A_SETTING);
        filter_trim(&key, start, separator);
        filter_trim(&value, separator + 1, end);
        end = read_continuation(end, indent, &value);
        if (rule_keeps(filter, "", buf_text(&key), buf_text(&value), &kept))
            buf_printf(filter->out, "%s = %s\n", buf_text(&key), buf_text(&kept));
    }
    return !(key.failed || value.failed) || filter_no_memory(filter);
}
