/* TOML. Each value is written as it is read, and taken back if the rule does not keep it. */
#include "src/filter/internal.h"

#include "src/base/text.h"

#include <string.h>

#define BLANK " \t"
#define BARE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
#define MALFORMED "it is not valid TOML"

struct reader {
    const struct filter *filter;
    const char *at;
    unsigned depth;
};

/* The last two parts of a dotted name, with those of its table before it. */
struct name {
    struct buf parent, last;
    bool dropped; /* some group above it is */
};

static void name_free(struct name *name)
{
    buf_free(&name->parent);
    buf_free(&name->last);
}

static bool fail(const struct reader *reader, const char *reason)
{
    return filter_fail(reader->filter, reader->at, reason);
}

static bool take(struct reader *reader, const char *text)
{
    reader->at += strspn(reader->at, BLANK);
    const bool found = text_starts_with(reader->at, text);
    reader->at += found ? strlen(text) : 0;
    return found;
}

static void skip_lines(struct reader *reader)
{
    while (*(reader->at += strspn(reader->at, BLANK "\n")) == '#')
        reader->at += strcspn(reader->at, "\n");
}

/* Reads what is between the quotes, with its escapes as they are. */
static bool read_string(struct reader *reader, const char *quote, struct buf *text)
{
    const bool long_form = quote[1] != '\0';
    const char *at = reader->at;
    for (; !text_starts_with(at, quote) || (long_form && at[3] == quote[0]); at++) {
        if (!*at || (*at == '\n' && !long_form))
            return fail(reader, MALFORMED);
        if (*at != '\\' || quote[0] != '"')
            continue;
        /* These can spell a URL's punctuation, or split it. */
        if (!strchr("\\\"btnfr", *++at))
            return fail(reader, "it has a string with a numeric escape or a continued line");
    }
    buf_append(text, reader->at, (size_t)(at - reader->at));
    reader->at = at + strlen(quote);
    return true;
}

/* The opening quote, or NULL. */
static const char *take_quote(struct reader *reader)
{
    static const char *const quotes[] = {"\"\"\"", "'''", "\"", "'"};
    for (size_t i = 0; i < COUNT_OF(quotes); i++)
        if (take(reader, quotes[i]))
            return quotes[i];
    return NULL;
}

static bool keeps_group(const struct reader *reader, const struct name *name)
{
    return !name->dropped &&
           rule_keeps_group(reader->filter->rule, buf_text(&name->parent), buf_text(&name->last));
}

/* Reads and writes a dotted name inside `group`. */
static bool copy_name(struct reader *reader, const struct name *group, struct name *name)
{
    const char *start = reader->at;
    buf_puts(&name->parent, buf_text(&group->parent));
    buf_puts(&name->last, buf_text(&group->last));
    name->dropped = group->dropped;
    do {
        name->dropped = !keeps_group(reader, name);
        buf_truncate(&name->parent, 0);
        buf_puts(&name->parent, buf_text(&name->last));
        buf_truncate(&name->last, 0);
        const char *quote = take_quote(reader);
        const size_t length = quote ? 0 : strspn(reader->at, BARE);
        if (quote ? !read_string(reader, quote, &name->last) : length == 0)
            return quote ? false : fail(reader, MALFORMED);
        buf_append(&name->last, reader->at, length);
        reader->at += length;
    } while (take(reader, "."));
    AUTO_BUF struct buf text = {0};
    buf_puts(reader->filter->out, filter_trim(&text, start, reader->at));
    reader->filter->out->failed |= text.failed || name->parent.failed || name->last.failed;
    return true;
}

static bool copy_scalar(struct reader *reader, const struct name *name, bool *keep)
{
    AUTO_BUF struct buf value = {0};
    AUTO_BUF struct buf kept = {0};
    const char *quote = take_quote(reader);
    if (quote && !read_string(reader, quote, &value))
        return false;
    if (!quote) {
        const size_t length = strspn(reader->at, BARE "+.:");
        if (length == 0)
            return fail(reader, MALFORMED);
        buf_append(&value, reader->at, length);
        reader->at += length;
        quote = "";
    }
    *keep = !name->dropped && rule_keeps(reader->filter, buf_text(&name->parent),
                                         buf_text(&name->last), buf_text(&value), &kept);
    buf_printf(reader->filter->out, "%s%s%s", quote, buf_text(&kept), quote);
    reader->filter->out->failed |= value.failed;
    return true;
}

/* NOLINTBEGIN(misc-no-recursion): FILTER_DEPTH_MAX bounds it */
static bool copy_value(struct reader *reader, const struct name *name, bool *keep);

static bool copy_pair(struct reader *reader, const struct name *group, bool *keep)
{
    CLEANUP(name_free) struct name name = {0};
    if (!copy_name(reader, group, &name))
        return false;
    buf_puts(reader->filter->out, " = ");
    return take(reader, "=") ? copy_value(reader, &name, keep) : fail(reader, MALFORMED);
}

/* An array or an inline table, up to `closer`. */
static bool copy_members(struct reader *reader, const struct name *name, const char *closer)
{
    struct buf *out = reader->filter->out;
    if (++reader->depth > FILTER_DEPTH_MAX)
        return fail(reader, "it is nested too deeply");
    bool more = true;
    for (bool first = true; skip_lines(reader), !take(reader, closer);) {
        const size_t start = out->length;
        bool keep = false;
        if (!more)
            return fail(reader, MALFORMED);
        buf_puts(out, first ? "" : ", ");
        if (!(*closer == ']' ? copy_value : copy_pair)(reader, name, &keep))
            return false;
        if (!keep)
            buf_truncate(out, start);
        first &= !keep;
        skip_lines(reader);
        more = take(reader, ",");
    }
    reader->depth--;
    buf_puts(out, closer);
    return true;
}

static bool copy_value(struct reader *reader, const struct name *name, bool *keep)
{
    const bool array = take(reader, "[");
    if (!array && !take(reader, "{"))
        return copy_scalar(reader, name, keep);
    *keep = keeps_group(reader, name);
    buf_puts(reader->filter->out, array ? "[" : "{");
    return copy_members(reader, name, array ? "]" : "}");
}
/* NOLINTEND(misc-no-recursion) */

/* After its first bracket. */
static bool copy_header(struct reader *reader, struct name *table, bool *keep)
{
    const bool array = take(reader, "[");
    name_free(table);
    *table = (struct name){0};
    buf_puts(reader->filter->out, array ? "[[" : "[");
    if (!copy_name(reader, &(struct name){0}, table))
        return false;
    buf_puts(reader->filter->out, array ? "]]" : "]");
    *keep = keeps_group(reader, table);
    return take(reader, array ? "]]" : "]") || fail(reader, MALFORMED);
}

bool filter_toml(const struct filter *filter)
{
    struct reader reader = {.filter = filter, .at = filter->text};
    CLEANUP(name_free) struct name table = {0};
    while (skip_lines(&reader), *reader.at) {
        const size_t start = filter->out->length;
        bool keep = false;
        if (!(take(&reader, "[") ? copy_header(&reader, &table, &keep)
                                 : copy_pair(&reader, &table, &keep)))
            return false;
        reader.at += strspn(reader.at, BLANK);
        if (*reader.at != '\n' && *reader.at != '#')
            return fail(&reader, MALFORMED);
        buf_putc(filter->out, '\n');
        if (!keep)
            buf_truncate(filter->out, start);
    }
    return true;
}
