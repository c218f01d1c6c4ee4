/* XML, through expat. Each element is written as it is read, and taken back if the rule does not
 * keep it. A setting is an element that holds only text, or NuGet's <add key="..." value="..."/>.
 */
#include "src/filter/internal.h"

#include <expat.h>
#include <string.h>

struct element {
    struct buf name;
    size_t start; /* in the output */
    bool has_children, dropped;
};

struct reader {
    const struct filter *filter;
    XML_Parser parser;
    struct element open[FILTER_DEPTH_MAX + 1]; /* the first stands for the document */
    size_t depth;
    struct buf text;
    const char *refusal;
};

static void append_escaped(struct buf *out, const char *text)
{
    for (; *text; text++) {
        const char *entity = *text == '&'   ? "&amp;"
                             : *text == '<' ? "&lt;"
                             : *text == '>' ? "&gt;"
                                            : NULL;
        if (entity)
            buf_puts(out, entity);
        else if (strchr("\"\t\r\n", *text))
            buf_printf(out, "&#%d;", *text);
        else
            buf_putc(out, *text);
    }
}

static void refuse(struct reader *reader, const char *reason)
{
    reader->refusal = reason;
    XML_StopParser(reader->parser, XML_FALSE);
}

static const char *find_attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return NULL;
}

/* False if the element is a setting that is not kept. */
static bool write_attributes(const struct filter *filter, const char *parent,
                             const char **attributes)
{
    const char *key = find_attribute(attributes, "key");
    AUTO_BUF struct buf kept = {0};
    for (; *attributes; attributes += 2) {
        const bool is_key = strcmp(attributes[0], "key") == 0;
        const bool is_value = key && strcmp(attributes[0], "value") == 0;
        const char *name = is_value ? key : is_key ? "" : attributes[0];
        if (rule_keeps(filter, is_value ? parent : "", name, attributes[1], &kept)) {
            buf_printf(filter->out, " %s=\"", attributes[0]);
            append_escaped(filter->out, buf_text(&kept));
            buf_putc(filter->out, '"');
        } else if (is_key || is_value) {
            return false;
        }
    }
    return true;
}

static void on_start(void *context, const char *name, const char **attributes)
{
    struct reader *reader = context;
    struct buf *out = reader->filter->out;
    if (reader->depth == FILTER_DEPTH_MAX) {
        refuse(reader, "it is nested too deeply");
        return;
    }
    struct element *parent = &reader->open[reader->depth++];
    struct element *element = parent + 1;
    parent->has_children = true;
    buf_truncate(&element->name, 0);
    buf_puts(&element->name, name);
    buf_truncate(&reader->text, 0);
    element->start = out->length;
    element->has_children = false;
    buf_printf(out, "\n%*s<%s", (int)(reader->depth - 1) * 2, "", name);
    element->dropped = !write_attributes(reader->filter, buf_text(&parent->name), attributes);
    buf_putc(out, '>');
    out->failed |= element->name.failed;
}

static void on_end(void *context, const char *name)
{
    struct reader *reader = context;
    if (reader->refusal)
        return;
    const enum settings_rule rule = reader->filter->rule;
    struct buf *out = reader->filter->out;
    const struct element *element = &reader->open[reader->depth--];
    const char *parent = buf_text(&reader->open[reader->depth].name);
    const char *text = buf_text(&reader->text);
    AUTO_BUF struct buf value = {0};
    AUTO_BUF struct buf kept = {0};
    filter_trim(&value, text, text + reader->text.length);
    const bool keep = element->has_children
                          ? rule_keeps_group(rule, parent, name)
                          : rule_keeps(reader->filter, parent, name, buf_text(&value), &kept);
    if (element->has_children)
        buf_printf(out, "\n%*s", (int)reader->depth * 2, "");
    append_escaped(out, buf_text(&kept));
    buf_printf(out, "</%s>", name);
    out->failed |= value.failed || reader->text.failed;
    if (keep && !element->dropped)
        return;
    buf_truncate(out, element->start);
    if (reader->depth == 0)
        refuse(reader, "it holds nothing but a credential");
}

static void on_text(void *context, const char *text, int length)
{
    struct reader *reader = context;
    buf_append(&reader->text, text, (size_t)length);
}

/* An entity could carry a password to a harmless name. */
static void on_doctype(void *context, const char *name, const char *system_id,
                       const char *public_id, int has_subset)
{
    (void)name;
    (void)system_id;
    (void)public_id;
    (void)has_subset;
    refuse(context, "it has a DOCTYPE");
}

bool filter_xml(const struct filter *filter)
{
    struct reader reader = {.filter = filter, .parser = XML_ParserCreate(NULL)};
    if (!reader.parser)
        return filter_no_memory(filter);
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
    buf_puts(filter->out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>");
    const bool parsed =
        XML_Parse(reader.parser, filter->text, (int)filter->length, XML_TRUE) == XML_STATUS_OK;
    buf_putc(filter->out, '\n');
    if (!parsed)
        *filter->fault = (struct filter_fault){
            reader.refusal ? reader.refusal : XML_ErrorString(XML_GetErrorCode(reader.parser)),
            XML_GetCurrentLineNumber(reader.parser)};
    XML_ParserFree(reader.parser);
    for (size_t i = 0; i < COUNT_OF(reader.open); i++)
        buf_free(&reader.open[i].name);
    buf_free(&reader.text);
    return parsed;
}
