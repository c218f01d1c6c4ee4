#include "client/mcp/arguments.h"

#include <string.h>

#define YEAR_SECONDS (365 * 24 * 3600)

/* What agents add to every call for their own use, and what models add out of habit. None asks for
 * a restriction, so ignoring them is safe. Any other name is refused, since it might. */
static const char *const ignored[] = {
    "wait_for_previous", "waitForPreviousTools", "task_progress", "toolAction",
    "toolSummary",       "description",          "explanation",   "justification",
};

static bool is_text(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value);
}

static bool is_texts(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!is_text(json_array_get(value, i)))
            return false;
    return json_array_size(value) > 0;
}

static bool is_seconds(const json_t *value)
{
    const double seconds = json_number_value(value);
    return json_is_number(value) && seconds >= 0 && seconds <= YEAR_SECONDS;
}

/* Some clients write every number with a fraction, as in 3.0. */
static bool is_count(const json_t *value)
{
    const double count = json_number_value(value);
    return json_is_number(value) && count >= 0 && count < 0x1p53 &&
           !(count > (double)(json_int_t)count);
}

static bool is_switch(const json_t *value)
{
    return json_is_boolean(value);
}

static const struct {
    const char *schema, *words;
    bool (*accepts)(const json_t *value);
} types[] = {
    [ARGUMENT_TEXT] = {"string", "a string without NUL", is_text},
    [ARGUMENT_TEXTS] = {"array", "a list of one or more strings without NUL", is_texts},
    [ARGUMENT_SECONDS] = {"number", "a number, not negative and at most a year", is_seconds},
    [ARGUMENT_COUNT] = {"integer", "a whole number that is not negative", is_count},
    [ARGUMENT_SWITCH] = {"boolean", "true or false", is_switch},
};

json_t *arguments_schema(const struct argument *table)
{
    AUTO_JSON json_t *properties = json_object(), *required = json_array();
    for (const struct argument *each = table; each->name; each++) {
        json_t *items = each->type == ARGUMENT_TEXTS ? json_pack("{s:s}", "type", "string") : NULL;
        json_t *schema = json_pack("{s:s, s:o*, s:s*}", "type", types[each->type].schema, "items",
                                   items, "description", each->description);
        if (json_object_set_new(properties, each->name, schema) != 0 ||
            (each->required && json_array_append_new(required, json_string(each->name)) != 0))
            return NULL;
    }
    return json_pack("{s:s, s:O, s:O, s:b}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

static bool check_name(const struct argument *table, const char *name, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        if (strcmp(ignored[i], name) == 0)
            return true;
    AUTO_BUF struct buf names = {0};
    for (const struct argument *each = table; each->name; each++) {
        if (strcmp(each->name, name) == 0)
            return true;
        buf_printf(&names, "%s`%s`", each == table ? "" : ", ", each->name);
    }
    return error_set(
        err, ERROR_INVALID_PARAMS,
        "`%.64s` is not an argument; they are %s. Only the user can change the sandbox", name,
        buf_text(&names));
}

bool arguments_check(const struct argument *table, json_t *given, struct error *err)
{
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (given, name, value)
        if (!check_name(table, name, err))
            return false;
    for (const struct argument *each = table; each->name; each++) {
        value = arguments_get(given, each->name);
        if ((value || each->required) && !types[each->type].accepts(value))
            return error_set(err, ERROR_INVALID_PARAMS, "`%s` must be %s", each->name,
                             types[each->type].words);
    }
    return true;
}

/* Models often give null for an argument that they mean to leave out. */
json_t *arguments_get(const json_t *given, const char *name)
{
    json_t *value = json_object_get(given, name);
    return json_is_null(value) ? NULL : value;
}

bool arguments_is_set(const json_t *given, const char *name)
{
    return json_is_true(json_object_get(given, name));
}

json_int_t arguments_count(const json_t *given, const char *name)
{
    return (json_int_t)json_number_value(json_object_get(given, name));
}

int64_t arguments_ms(const json_t *given, const char *name, int64_t otherwise)
{
    const json_t *seconds = arguments_get(given, name);
    return seconds ? (int64_t)(json_number_value(seconds) * 1000) : otherwise;
}
