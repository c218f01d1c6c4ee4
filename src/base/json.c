#include "src/base/json.h"

static _Thread_local unsigned failures;

static void *allocate(size_t size)
{
    void *block = malloc(size);
    failures += !block;
    return block;
}

void json_count_failures(void)
{
    json_set_alloc_funcs(allocate, free);
}

unsigned json_failures(void)
{
    return failures;
}

char *json_dump_whole(const json_t *value, size_t flags)
{
    const unsigned before = failures;
    char *text = json_dumps(value, flags);
    if (failures == before)
        return text;
    free(text);
    return NULL;
}
