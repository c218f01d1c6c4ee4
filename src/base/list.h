/* An intrusive circular list. A zeroed link is in no list, and a zeroed head is empty. */
#pragma once

#include "src/base/macro.h"

#include <stdbool.h>

struct link {
    struct link *prev, *next;
};

static inline bool list_empty(const struct link *head)
{
    return !head->next || head->next == head;
}

static inline bool list_linked(const struct link *link)
{
    return link->next != NULL;
}

static inline void list_append(struct link *head, struct link *link)
{
    if (!head->next)
        head->prev = head->next = head;
    link->prev = head->prev;
    link->next = head;
    head->prev->next = link;
    head->prev = link;
}

/* Does nothing to a link that is in no list. */
static inline void list_remove(struct link *link)
{
    if (!link->next)
        return;
    link->prev->next = link->next;
    link->next->prev = link->prev;
    link->prev = link->next = NULL;
}

/* Unlinks and returns the first link, or NULL. */
static inline struct link *list_pop(struct link *head)
{
    if (list_empty(head))
        return NULL;
    struct link *first = head->next;
    head->next = first->next;
    first->next->prev = head;
    first->prev = first->next = NULL;
    return first;
}

/* The object whose link, `offset` bytes in, follows `link`; NULL at the end. */
static inline void *list_after(const struct link *head, const struct link *link, size_t offset)
{
    return link->next && link->next != head ? (char *)link->next - offset : NULL;
}

#define LIST_FRONT(head, type, member) ((type *)list_after(head, head, offsetof(type, member)))

/* The body may unlink or free the current item, and no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define LIST_EACH(item, head, type, member)                                                        \
    for (type *item = LIST_FRONT(head, type, member), *item##_next = NULL;                         \
         item && (item##_next = list_after(head, &item->member, offsetof(type, member)), true);    \
         item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */
