/* Finds the line of a policy field by walking the file's text. */
#include "src/policy/locate.h"

#include <ctype.h>

/* The text has been parsed, so it is known to be JSON. */
struct cursor {
    const char *at, *end;
};

static void skip_space(struct cursor *cursor)
{
    while (cursor->at < cursor->end && isspace((unsigned char)*cursor->at))
        cursor->at++;
}

/* Moves past the next `stop` that is in no string and no nested value. */
static void skip_past(struct cursor *cursor, char stop)
{
    size_t depth = 0;
    bool quoted = false;
    bool escaped = false;
    while (cursor->at < cursor->end) {
        const char byte = *cursor->at++;
        if (quoted) {
            quoted = escaped || byte != '"';
            escaped = !escaped && byte == '\\';
        } else if (byte == stop && depth == 0) {
            return;
        } else if (byte == '{' || byte == '[') {
            depth++;
        } else if (byte == '}' || byte == ']') {
            depth--;
        } else {
            quoted = byte == '"';
        }
    }
}

/* Moves to the field's key, or to its value when it has no key. */
static void seek(struct cursor *cursor, const struct field *field)
{
    if (field->parent) {
        seek(cursor, field->parent);
        if (!field->value)
            return;
        if (field->parent->key)
            skip_past(cursor, ':');
        skip_past(cursor, field->key ? '{' : '[');
        for (size_t i = 0; i < field->position; i++)
            skip_past(cursor, ',');
    }
    skip_space(cursor);
}

size_t locate_line(const struct field *field)
{
    const struct field_source *source = field->source;
    struct cursor cursor = {source->text, source->text + source->length};
    seek(&cursor, field);
    size_t line = 1;
    for (const char *byte = source->text; byte < cursor.at; byte++)
        line += *byte == '\n';
    return line;
}
