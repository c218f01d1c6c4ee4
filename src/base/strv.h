/* A growable list of owned strings. A failed allocation sets `failed`, which stays set, so a
 * builder checks once, at the end. A zeroed list is empty. */
#pragma once

#include "src/base/macro.h"

#include <stdbool.h>

struct strv {
    char **items; /* NULL while empty; then NULL-terminated, as exec wants */
    size_t count, capacity;
    bool failed;
};

#define AUTO_STRV CLEANUP(strv_free)

/* Takes ownership of `text`. NULL counts as a failed allocation. */
void strv_adopt(struct strv *list, char *text);
void strv_add(struct strv *list, const char *text);
void strv_addf(struct strv *list, const char *format, ...) PRINTF_LIKE(2, 3);
void strv_add_unique(struct strv *list, const char *text);
void strv_extend(struct strv *list, const struct strv *more);

/* Adds each of the strings given. */
#define STRV_ADD(list, ...) strv_add_array(list, (const char *const[]){__VA_ARGS__, NULL})
void strv_add_array(struct strv *list, const char *const *texts);

bool strv_contains(const struct strv *list, const char *text);

/* Sorts by strcmp. strv_has_sorted searches such a list. */
void strv_sort(struct strv *list);
bool strv_has_sorted(const struct strv *list, const char *text);

bool strv_equal(const struct strv *a, const struct strv *b);
void strv_remove(struct strv *list, size_t index);
void strv_free(struct strv *list);
