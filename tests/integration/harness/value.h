/* Strings and JSON that live until the test ends. "Loose" JSON also takes 'strings'. */
#pragma once

#include "src/base/json.h"
#include "tests/integration/harness/fixture.h"

/* A NULL-terminated list of strings. */
#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Takes ownership until the test ends. NULL fails the test. */
void *keep(void *allocated);
json_t *keep_json(json_t *value);
void values_release(void);

const char *fmt(const char *format, ...) PRINTF_LIKE(1, 2);
const char *repeat(const char *text, size_t times);

/* Loose JSON text as strict JSON text. */
const char *tighten(const char *loose);

/* Builds a value from a loose format. Arguments go in as they are, so pass any text that needs
 * escaping through quoted(): js("{'command':%s,'timeout':%d}", quoted(text), 5). */
json_t *js(const char *format, ...) PRINTF_LIKE(1, 2);
const char *quoted(const char *text);

/* Strict JSON text to a value, and back. */
json_t *parse(const char *text);
const char *dump(const json_t *value);

/* The member at a dotted path such as "result.denials.0.kind", or NULL. */
json_t *at(const json_t *value, const char *path);

/* These fail the test when the member is missing or of another type. */
const char *text_at(const json_t *value, const char *path);
int64_t int_at(const json_t *value, const char *path);

/* Whether `value` has all that `pattern` has. Objects may have more members; arrays have the same
 * length and match item by item. */
bool matches(const json_t *value, const json_t *pattern);

/* The first item of `array` that matches, or NULL. */
json_t *find_match(const json_t *array, const json_t *pattern);

/* The pattern is given as to js(). */
#define assert_json(value, ...) assert_json_at(__FILE__, __LINE__, value, js(__VA_ARGS__))
#define assert_has_item(array, ...) assert_has_item_at(__FILE__, __LINE__, array, js(__VA_ARGS__))
#define assert_contains(text, part) assert_part_at(__FILE__, __LINE__, text, part, true)
#define assert_lacks(text, part) assert_part_at(__FILE__, __LINE__, text, part, false)

void assert_json_at(const char *file, int line, const json_t *value, const json_t *pattern);
void assert_has_item_at(const char *file, int line, const json_t *array, const json_t *pattern);
void assert_part_at(const char *file, int line, const char *text, const char *part, bool wanted);

/* As REQUIRE, blaming the given line. */
#define REQUIRE_AT(file, line, condition, ...)                                                     \
    ((condition) ? _mark_point(file, line) : _ck_assert_failed(file, line, "Failed", __VA_ARGS__))
