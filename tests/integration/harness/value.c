#include "tests/integration/harness/value.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct kept {
    struct kept *next;
    void *memory;
    json_t *value;
};

static struct kept *kept;

static void remember(void *memory, json_t *value)
{
    struct kept *entry = malloc(sizeof(*entry));
    REQUIRE(entry && (memory || value), "a value could not be made");
    *entry = (struct kept){.next = kept, .memory = memory, .value = value};
    kept = entry;
}

void *keep(void *allocated)
{
    remember(allocated, NULL);
    return allocated;
}

json_t *keep_json(json_t *value)
{
    remember(NULL, value);
    return value;
}

void values_release(void)
{
    while (kept) {
        struct kept *entry = kept;
        kept = entry->next;
        free(entry->memory);
        json_decref(entry->value);
        free(entry);
    }
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static const char *format_list(const char *format, va_list arguments)
{
    char *text = NULL;
    REQUIRE(vasprintf(&text, format, arguments) >= 0, "cannot format %s", format);
    return keep(text);
}
#pragma GCC diagnostic pop

const char *fmt(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

const char *repeat(const char *text, size_t times)
{
    const size_t length = strlen(text);
    char *whole = keep(calloc(length * times + 1, 1));
    for (size_t i = 0; i < length * times; i++)
        whole[i] = text[i % length];
    return whole;
}

const char *tighten(const char *loose)
{
    char *text = keep(strdup(loose));
    char opened = 0;
    for (char *next = text; *next; next++) {
        if (*next == '\\' && next[1]) {
            next++;
        } else if (opened ? *next == opened : *next == '\'' || *next == '"') {
            opened = (char)(opened ? 0 : *next);
            *next = '"';
        }
    }
    return text;
}

json_t *js(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_list(tighten(format), arguments);
    va_end(arguments);
    return parse(text);
}

const char *quoted(const char *text)
{
    return dump(keep_json(json_string(text)));
}

json_t *parse(const char *text)
{
    json_error_t error;
    json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    REQUIRE(value, "not JSON (%s): %.2000s", error.text, text);
    return keep_json(value);
}

const char *dump(const json_t *value)
{
    return value ? keep(json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT)) : "(absent)";
}

json_t *at(const json_t *value, const char *path)
{
    const size_t length = strcspn(path, ".");
    AUTO_FREE char *name = strndup(path, length);
    const bool indexed = json_is_array(value) && strspn(path, "0123456789") == length;
    json_t *member =
        indexed ? json_array_get(value, strtoul(path, NULL, 10)) : json_object_get(value, name);
    return path[length] ? at(member, path + length + 1) : member;
}

const char *text_at(const json_t *value, const char *path)
{
    const char *text = json_string_value(at(value, path));
    REQUIRE(text, "no string at %s in %.3000s", path, dump(value));
    return text;
}

int64_t int_at(const json_t *value, const char *path)
{
    const json_t *number = at(value, path);
    REQUIRE(json_is_integer(number), "no integer at %s in %.3000s", path, dump(value));
    return json_integer_value(number);
}

bool matches(const json_t *value, const json_t *pattern)
{
    if (json_is_object(value) && json_is_object(pattern)) {
        const char *name = NULL;
        const json_t *member = NULL;
        json_object_foreach ((json_t *)pattern, name, member)
            if (!matches(json_object_get(value, name), member))
                return false;
        return true;
    }
    if (json_is_array(value) && json_is_array(pattern)) {
        for (size_t i = 0; i < json_array_size(pattern); i++)
            if (!matches(json_array_get(value, i), json_array_get(pattern, i)))
                return false;
        return json_array_size(value) == json_array_size(pattern);
    }
    return json_equal(value, pattern);
}

json_t *find_match(const json_t *array, const json_t *pattern)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (matches(json_array_get(array, i), pattern))
            return json_array_get(array, i);
    return NULL;
}

void assert_json_at(const char *file, int line, const json_t *value, const json_t *pattern)
{
    REQUIRE_AT(file, line, matches(value, pattern), "wanted %.1000s, got %.4000s", dump(pattern),
               dump(value));
}

void assert_has_item_at(const char *file, int line, const json_t *array, const json_t *pattern)
{
    REQUIRE_AT(file, line, find_match(array, pattern), "no %.1000s in %.4000s", dump(pattern),
               dump(array));
}

void assert_part_at(const char *file, int line, const char *text, const char *part, bool wanted)
{
    REQUIRE_AT(file, line, text && (strstr(text, part) != NULL) == wanted,
               "wanted %s\"%.1000s\" in: %.4000s", wanted ? "" : "no ", part,
               text ? text : "(null)");
}
