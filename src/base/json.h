/* Small additions to jansson. */
#pragma once

#include "src/base/strv.h"
#include "src/base/text.h"

#include <jansson.h>

#define AUTO_JSON CLEANUP(json_release)

static inline void json_release(json_t **value)
{
    json_decref(*value);
}

/* When memory runs out, jansson leaves a value out and goes on. Code that must not act on a partial
 * document compares json_failures, which counts this thread's failed allocations, before and after
 * it. A program that relies on that calls json_count_failures first. */
void json_count_failures(void);
unsigned json_failures(void);

/* json_dumps, but NULL where that would leave something out. */
char *json_dump_whole(const json_t *value, size_t flags);

/* A JSON string from any bytes: paths and tool output need not be UTF-8. NULL gives null. */
static inline json_t *json_text(const char *text)
{
    json_t *value = text ? json_string(text) : json_null();
    if (value)
        return value;
    AUTO_BUF struct buf repaired = {0};
    text_repair(&repaired, text);
    return repaired.failed ? NULL : json_string(buf_text(&repaired));
}

static inline json_t *json_texts(const struct strv *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_text(list->items[i]));
    return array;
}
