#include "tests/unit/plan/sketch.h"

#include <check.h>
#include <string.h>

struct facts sketch(const char *workspace, bool writes, const struct fact *more)
{
    struct facts facts = {
        .workspace = strdup(workspace), .cwd = strdup(workspace), .home = strdup("/home/u")};
    facts_add(&facts, &(struct fact){.path = facts.workspace,
                                     .role = writes ? FACT_WRITABLE : FACT_READABLE,
                                     .origin = ORIGIN_WORKSPACE,
                                     .kind = FILE_DIRECTORY,
                                     .device = 7,
                                     .inode = 11});
    for (size_t i = 0; more && i < SKETCH_MAX && more[i].path; i++)
        facts_add(&facts, &more[i]);
    facts_sort(&facts);
    ck_assert(!facts.failed);
    return facts;
}
