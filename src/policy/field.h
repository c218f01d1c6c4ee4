/* Reads JSON into structs, by tables of keys. Requests and the policy file share it, so both
 * reject the same mistakes in the same words. */
#pragma once

#include "src/base/error.h"
#include "src/base/strv.h"

#include <jansson.h>
#include <stdint.h>

/* Where the JSON came from. */
struct field_source {
    struct error *err;
    const char *file; /* NULL for a request's params, where null means "left out" */
    const char *text; /* the file's text, to find lines in */
    size_t length;
    const char *home; /* or NULL */
};

/* A JSON value with its chain of parents, from which an error message gets the field's name. */
struct field {
    json_t *value;
    const struct field *parent;
    const char *key; /* NULL in an array */
    size_t position; /* among the parent's members */
    const struct field_source *source;
};

typedef bool field_reader(const struct field *field, void *out);

/* A table ends with a NULL name. */
struct field_key {
    const char *name;
    field_reader *read;
    size_t offset;
    unsigned uses; /* see field_object_for */
};

/* Reports "FILE:LINE: `the.field` " and then the rest. */
void field_report(const struct field *field, enum error_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Reports ERROR_INVALID_PARAMS and evaluates to false. */
#define field_fail(field, ...)                                                                     \
    (field_report(field, ERROR_INVALID_PARAMS, __VA_ARGS__), error_false())

/* Fails with "must be EXPECTED, not FOUND", where FOUND describes the field's value. */
bool field_expected(const struct field *field, const char *expected);

/* Untrusted text, escaped and truncated so that it can go in a message. */
struct shown {
    char text[256];
};
struct shown field_show(const char *text);

/* An object's member, whose value is NULL when it is missing; an array's item. */
struct field field_member(const struct field *object, const char *key);
struct field field_item(const struct field *array, size_t position);

/* Reads each member to its offset from `out`. A key that is not in the table is an error. */
bool field_object(const struct field *field, const struct field_key *keys, void *out);

/* As field_object, with only the keys whose `uses` has a bit of `use`. */
bool field_object_for(const struct field *field, const struct field_key *keys, unsigned use,
                      void *out);

/* Reads each of at most `limit` items, all to the same `out`. */
bool field_list(const struct field *field, size_t limit, field_reader *read, void *out);

/* The position of a string in NULL-terminated `names`. */
bool field_choice(const struct field *field, const char *const *names, size_t *choice);

bool field_integer(const struct field *field, uint64_t least, uint64_t most, uint64_t *out);

/* Readers, by what `out` points to. */
field_reader field_boolean;  /* bool */
field_reader field_text;     /* const char *, borrowed; without NUL */
field_reader field_copy;     /* char *, allocated */
field_reader field_append;   /* struct strv */
field_reader field_duration; /* uint64_t, in milliseconds */
field_reader field_size;     /* uint64_t, in bytes */
