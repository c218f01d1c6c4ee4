#include "src/filter/internal.h"

#include <ctype.h>
#include <string.h>

#define BOM "\xef\xbb\xbf"

static bool (*const formats[])(const struct filter *filter) = {
    [FORMAT_NPM] = filter_npm,   [FORMAT_YARN_CLASSIC] = filter_yarn_classic,
    [FORMAT_PIP] = filter_pip,   [FORMAT_PROPERTIES] = filter_properties,
    [FORMAT_TOML] = filter_toml, [FORMAT_XML] = filter_xml,
    [FORMAT_YAML] = filter_yaml};

bool filter_fail(const struct filter *filter, const char *at, const char *reason)
{
    *filter->fault = (struct filter_fault){reason, 1};
    for (const char *byte = filter->text; byte < at; byte++)
        filter->fault->line += *byte == '\n';
    return false;
}

bool filter_no_memory(const struct filter *filter)
{
    *filter->fault = (struct filter_fault){"out of memory", 0};
    return false;
}

const char *filter_trim(struct buf *out, const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    buf_truncate(out, 0);
    buf_append(out, start, (size_t)(end - start));
    return buf_text(out);
}

static void normalise(const char *data, size_t length, struct buf *text)
{
    const bool marked = length >= strlen(BOM) && memcmp(data, BOM, strlen(BOM)) == 0;
    for (size_t i = marked ? strlen(BOM) : 0; i < length; i++) {
        if (data[i] != '\r')
            buf_putc(text, data[i]);
        else if (i + 1 == length || data[i + 1] != '\n')
            buf_putc(text, '\n');
    }
    if (text->length == 0 || text->data[text->length - 1] != '\n')
        buf_putc(text, '\n');
}

static bool run(enum settings_format format, struct filter filter)
{
    AUTO_BUF struct buf text = {0};
    /* XML says what encoding it has. */
    if (format != FORMAT_XML) {
        if (memchr(filter.text, '\0', filter.length)) {
            *filter.fault = (struct filter_fault){"it holds NUL bytes, as UTF-16 does", 0};
            return false;
        }
        normalise(filter.text, filter.length, &text);
        filter.text = buf_text(&text);
        filter.length = text.length;
    }
    if (text.failed)
        return filter_no_memory(&filter);
    *filter.fault = (struct filter_fault){0};
    return formats[format](&filter) && !filter.fault->reason &&
           (!filter.out->failed || filter_no_memory(&filter));
}

bool filter_settings(const struct mixed_file *file, const char *data, size_t length,
                     struct buf *out, struct filter_fault *fault)
{
    if (length == 0 || run(file->format, (struct filter){file->rule, data, length, out, fault}))
        return true;
    buf_free(out);
    *out = (struct buf){0};
    return false;
}

bool filter_npm_token(const char *data, size_t length, const char *registry, struct buf *token)
{
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf key = {0};
    normalise(data, length, &text);
    buf_printf(&key, "%s:_authToken", registry);
    return !text.failed && !key.failed && filter_npm_find(text.data, key.data, token);
}
