/* A tool's arguments: one table gives both their schema and their checks. Does no I/O. */
#pragma once

#include "src/base/error.h"
#include "src/base/json.h"

enum argument_type {
    ARGUMENT_TEXT,
    ARGUMENT_TEXTS,
    ARGUMENT_SECONDS,
    ARGUMENT_COUNT,
    ARGUMENT_SWITCH,
};

/* A table of these ends with a zeroed one. */
struct argument {
    const char *name;
    enum argument_type type;
    bool required;
    const char *description; /* or NULL */
};

/* NULL when memory runs out. */
json_t *arguments_schema(const struct argument *table);

/* `given` is an object or NULL. */
bool arguments_check(const struct argument *table, json_t *given, struct error *err);

/* These read checked arguments. A null counts as absent. */
json_t *arguments_get(const json_t *given, const char *name);
bool arguments_is_set(const json_t *given, const char *name);
json_int_t arguments_count(const json_t *given, const char *name);
int64_t arguments_ms(const json_t *given, const char *name, int64_t otherwise);
