/* Reads JSON values into C values, and words the error when one has the wrong form. */
#include "src/policy/field.h"

#include "src/base/text.h"
#include "src/base/units.h"
#include "src/policy/locate.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The largest integer that every JSON library holds exactly. */
#define LARGEST 9007199254740991.0

struct shown field_show(const char *text)
{
    struct shown shown = {""};
    char head[sizeof(shown.text) + 1];
    snprintf(head, sizeof(head), "%s", text);
    AUTO_BUF struct buf escaped = {0};
    text_escape(&escaped, head);

    const char *whole = buf_text(&escaped);
    size_t length = min_size(escaped.length, sizeof(shown.text) - sizeof("..."));
    while (length > 0 && ((unsigned char)whole[length] & 0xc0) == 0x80)
        length--;
    snprintf(shown.text, sizeof(shown.text), "%.*s%s", (int)length, whole,
             length < escaped.length ? "..." : "");
    return shown;
}

static void append_name(struct buf *out, const struct field *field)
{
    if (!field->parent)
        return;
    append_name(out, field->parent);
    if (field->key)
        buf_printf(out, "%s%s", out->length ? "." : "", field_show(field->key).text);
    else
        buf_printf(out, "[%zu]", field->position);
}

void field_report(const struct field *field, enum error_code code, const char *format, ...)
{
    const struct field_source *source = field->source;
    char cause[sizeof(source->err->text)];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof(cause), format, args);
    va_end(args);

    AUTO_BUF struct buf name = {0};
    append_name(&name, field);
    if (field->parent)
        error_format(source->err, code, "`%s` %s", buf_text(&name), cause);
    else
        error_format(source->err, code, "%s %s", source->file ? "the policy" : "params", cause);
    if (source->file)
        error_format(source->err, code, "%s:%zu: %s", source->file, locate_line(field),
                     source->err->text);
}

bool field_expected(const struct field *field, const char *expected)
{
    static const char *const kinds[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null",
    };
    const json_t *value = field->value;
    if (!value || (json_is_null(value) && field->key && !field->source->file))
        return field_fail(field, "is required: give %s", expected);
    if (json_is_string(value) && strlen(json_string_value(value)) != json_string_length(value))
        return field_fail(field, "must be %s, and contains a NUL character", expected);
    if (json_is_string(value))
        return field_fail(field, "must be %s, not \"%s\"", expected,
                          field_show(json_string_value(value)).text);
    if (json_is_number(value))
        return field_fail(field, "must be %s, not %.16g", expected, json_number_value(value));
    return field_fail(field, "must be %s, not %s", expected, kinds[json_typeof(value)]);
}

struct field field_member(const struct field *object, const char *key)
{
    struct field member = {NULL, object, key, 0, object->source};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (object->value, name, value) {
        if (strcmp(name, key) == 0) {
            member.value = value;
            break;
        }
        member.position++;
    }
    return member;
}

struct field field_item(const struct field *array, size_t position)
{
    return (struct field){json_array_get(array->value, position), array, NULL, position,
                          array->source};
}

static bool applies(const struct field_key *key, unsigned use)
{
    return use == 0 || (key->uses & use) != 0;
}

static bool fail_unknown(const struct field *member, const struct field_key *keys, unsigned use)
{
    AUTO_BUF struct buf known = {0};
    for (; keys->name; keys++)
        if (applies(keys, use))
            buf_printf(&known, "%s%s", known.length ? ", " : "", keys->name);
    const char *noun = member->source->file || member->parent->parent ? "key" : "param";
    return field_fail(member, "is an unknown %s; valid here: %s", noun,
                      known.length ? known.data : "none");
}

bool field_object_for(const struct field *field, const struct field_key *keys, unsigned use,
                      void *out)
{
    if (!json_is_object(field->value))
        return field_expected(field, "an object");
    struct field member = {.parent = field, .source = field->source};
    json_object_foreach (field->value, member.key, member.value) {
        const struct field_key *key = keys;
        while (key->name && (!applies(key, use) || strcmp(key->name, member.key) != 0))
            key++;
        if (!key->name)
            return fail_unknown(&member, keys, use);
        const bool left_out = json_is_null(member.value) && !field->source->file;
        if (!left_out && !key->read(&member, (char *)out + key->offset))
            return false;
        member.position++;
    }
    return true;
}

bool field_object(const struct field *field, const struct field_key *keys, void *out)
{
    return field_object_for(field, keys, 0, out);
}

bool field_list(const struct field *field, size_t limit, field_reader *read, void *out)
{
    if (!json_is_array(field->value))
        return field_expected(field, "a list");
    const size_t count = json_array_size(field->value);
    if (count > limit) {
        field_report(field, ERROR_LIMIT, "has %zu entries; the limit is %zu", count, limit);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        const struct field item = field_item(field, i);
        if (!read(&item, out))
            return false;
    }
    return true;
}

/* NULL unless the value is a string without NUL. */
static const char *plain_text(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

bool field_choice(const struct field *field, const char *const *names, size_t *choice)
{
    const char *text = plain_text(field->value);
    for (*choice = 0; text && names[*choice]; ++*choice)
        if (strcmp(text, names[*choice]) == 0)
            return true;
    AUTO_BUF struct buf valid = {0};
    for (size_t i = 0; names[i]; i++)
        buf_printf(&valid, "%s\"%s\"", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    return field_expected(field, buf_text(&valid));
}

/* A number that is not negative, rounded up. Many languages write 30000 as 30000.0. */
static bool read_amount(const json_t *value, uint64_t *out)
{
    const double number = json_number_value(value);
    if (!json_is_number(value) || number < 0 || number > LARGEST)
        return false;
    *out = (uint64_t)number;
    *out += (double)*out < number;
    return true;
}

bool field_integer(const struct field *field, uint64_t least, uint64_t most, uint64_t *out)
{
    if (read_amount(field->value, out) && (double)*out == json_number_value(field->value) &&
        *out >= least && *out <= most)
        return true;
    char expected[96];
    snprintf(expected, sizeof(expected), "a whole number from %" PRIu64 " to %" PRIu64, least,
             most);
    return field_expected(field, expected);
}

bool field_boolean(const struct field *field, void *out)
{
    *(bool *)out = json_is_true(field->value);
    return json_is_boolean(field->value) || field_expected(field, "true or false");
}

bool field_text(const struct field *field, void *out)
{
    const char *text = plain_text(field->value);
    *(const char **)out = text ? text : "";
    if (!text && json_is_string(field->value))
        return field_fail(field, "contains a NUL character, which no path, argument or name can "
                                 "hold; remove it");
    return text || field_expected(field, "a string");
}

bool field_copy(const struct field *field, void *out)
{
    const char *text = "";
    if (!field_text(field, (void *)&text))
        return false;
    char **copy = out;
    *copy = strdup(text);
    return *copy || error_no_memory(field->source->err);
}

bool field_append(const struct field *field, void *out)
{
    struct strv *list = out;
    const char *text = "";
    if (!field_text(field, (void *)&text))
        return false;
    strv_add(list, text);
    return !list->failed || error_no_memory(field->source->err);
}

bool field_duration(const struct field *field, void *out)
{
    const char *text = plain_text(field->value);
    return (text ? units_parse_duration(text, 1, out) : read_amount(field->value, out)) ||
           field_expected(field, "milliseconds (not negative) or a duration such as \"30s\"");
}

bool field_size(const struct field *field, void *out)
{
    const char *text = plain_text(field->value);
    return (text ? units_parse_size(text, out) : read_amount(field->value, out)) ||
           field_expected(field, "bytes (not negative) or a size such as \"2G\"");
}
