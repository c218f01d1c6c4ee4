/* A growable list of owned strings. */
#include "src/base/strv.h"

#include "src/base/buf.h"

#include <stdarg.h>
#include <string.h>

static bool make_room(struct strv *list)
{
    if (list->count + 2 <= list->capacity)
        return true;
    const size_t capacity = list->capacity ? list->capacity * 2 : 8;
    char **items = realloc(list->items, capacity * sizeof(*items));
    if (!items)
        return false;
    list->items = items;
    list->capacity = capacity;
    return true;
}

void strv_adopt(struct strv *list, char *text)
{
    if (!text || list->failed || !make_room(list)) {
        list->failed = true;
        free(text);
        return;
    }
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void strv_add(struct strv *list, const char *text)
{
    strv_adopt(list, strdup(text));
}

void strv_addf(struct strv *list, const char *format, ...)
{
    /* Not vasprintf: before glibc 2.37 it can write past its buffer when memory runs out. */
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    strv_adopt(list, buf_take(&text));
}

void strv_add_unique(struct strv *list, const char *text)
{
    if (!strv_contains(list, text))
        strv_add(list, text);
}

void strv_extend(struct strv *list, const struct strv *more)
{
    list->failed |= more->failed;
    for (size_t i = 0; i < more->count; i++)
        strv_add(list, more->items[i]);
}

void strv_add_array(struct strv *list, const char *const *texts)
{
    for (; *texts; texts++)
        strv_add(list, *texts);
}

bool strv_contains(const struct strv *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

bool strv_equal(const struct strv *a, const struct strv *b)
{
    if (a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return true;
}

void strv_remove(struct strv *list, size_t index)
{
    free(list->items[index]);
    memmove(&list->items[index], &list->items[index + 1],
            (list->count - index) * sizeof(*list->items));
    list->count--;
}

void strv_free(struct strv *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strv){0};
}

static int compare_items(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strv_sort(struct strv *list)
{
    if (list->count > 0)
        qsort(list->items, list->count, sizeof(*list->items), compare_items);
}

bool strv_has_sorted(const struct strv *list, const char *text)
{
    return list->count > 0 &&
           bsearch(&text, list->items, list->count, sizeof(*list->items), compare_items);
}
