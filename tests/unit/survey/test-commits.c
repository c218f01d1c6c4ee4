/* What git-commit opens, with mounts and without them as on macOS. */
#include "tests/unit/survey/inspect.h"

#include <string.h>

#define PROFILE "'profile':'git-commit'"

static const struct {
    const char *path;
    bool with_mounts, without;
} writes[] = {
    {"index", true, true},
    {"config", false, false},
    {"worktrees/w/HEAD", true, true},
    {"worktrees/w/gitdir", false, false},
    {"worktrees/w/config.worktree", false, false},
    {"worktrees/new", true, false},
    {"modules/a/b/index", true, true},
    {"modules/a/b/config", false, false},
    {"modules/a/b/hooks/post-commit", false, false},
    {"modules/new", true, false},
};

START_TEST(entries_take_commits_and_new_ones_need_mounts)
{
    shell(
        "mkdir -p home p/.git; cd p/.git; mkdir -p worktrees/w modules/a/b; "
        "touch HEAD worktrees/w/HEAD modules/a/b/HEAD; echo [a] | tee config >modules/a/b/config; "
        "echo ../.. >worktrees/w/commondir; echo /gone/.git >worktrees/w/gitdir");
    AUTO_INSPECTION struct inspection plan =
        (_i ? inspect_without_mounts : inspect_dry)("p", "", PROFILE);
    ck_assert_msg(plan.ok, "%s", plan.err.text);
    for (size_t i = 0; i < COUNT_OF(writes); i++)
        ck_assert_msg((exposure_at(&plan.facts, in_tree(fmt("p/.git/%s", writes[i].path))) ==
                       EXPOSURE_WRITE) == (_i ? writes[i].without : writes[i].with_mounts),
                      "%s", writes[i].path);
    ck_assert_uint_eq(plan.facts.git.configs.count, _i ? 0 : 2);
    ck_assert_uint_eq(plan.facts.warnings.count, _i ? 1 : 0);
    ck_assert(!_i || strstr(plan.facts.warnings.items[0], "git_config "));
}

void unit_register(TCase *tests)
{
    tree_use(tests);
    tcase_add_loop_test(tests, entries_take_commits_and_new_ones_need_mounts, 0, 2);
}
