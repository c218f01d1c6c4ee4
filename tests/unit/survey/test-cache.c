#include "src/base/path.h"
#include "src/os/file.h"
#include "src/survey/cache.h"
#include "tests/unit/tree.h"

#define HOUR_MS 3600000

static char *cache_of(const char *workspace, bool writes, bool create)
{
    char *path = cache_directory(in_tree("cache"), workspace, writes, create);
    ck_assert(path && path_below(path, in_tree("cache")));
    return path;
}

static void expect_only(const struct strv *list, const char *item)
{
    ck_assert_uint_eq(list->count, item != NULL);
    ck_assert(!item || strv_contains(list, item));
}

static void expect_prune(struct cache_pruning pruning, const char *removed, const char *in_use)
{
    ck_assert(cache_prune(in_tree("cache"), &pruning));
    expect_only(&pruning.removed, removed);
    expect_only(&pruning.in_use, in_use);
    strv_free(&pruning.removed);
    strv_free(&pruning.in_use);
}

START_TEST(each_workspace_and_mode_has_its_own)
{
    AUTO_FREE char *planned = cache_of("/a", true, false);
    AUTO_FREE char *reading = cache_of("/a", false, false);
    AUTO_FREE char *other = cache_of("/b", true, false);
    ck_assert(!exists("cache"));
    AUTO_FREE char *made = cache_of("/a", true, true);
    ck_assert_str_eq(made, planned);
    ck_assert(file_is_empty_directory(made) && !exists(reading) && !exists(other));
    ck_assert(!path_within(reading, made) && !path_within(made, reading));
}

START_TEST(one_workspace_is_pruned_by_any_of_its_names)
{
    shell("mkdir real; ln -s real link");
    AUTO_FREE char *writing = cache_of(in_tree("real"), true, true);
    AUTO_FREE char *reading = cache_of(in_tree("real"), false, true);
    AUTO_FREE char *other = cache_of("/gone", true, true);
    expect_prune((struct cache_pruning){.workspace = in_tree("link")}, in_tree("real"), NULL);
    ck_assert(!exists(writing) && !exists(reading) && exists(other));
    expect_prune((struct cache_pruning){.workspace = "/gone"}, "/gone", NULL);
}

START_TEST(age_counts_from_the_last_use)
{
    free(cache_of("/old", true, true));
    free(cache_of("/used", true, true));
    shell("touch -t 200001010000 cache/workspaces/*/workspace");
    free(cache_of("/used", false, true));
    expect_prune((struct cache_pruning){.older_than_ms = HOUR_MS}, "/old", NULL);
}

START_TEST(busy_and_recent_caches_are_spared)
{
    AUTO_STRV struct strv names = {0};
    strv_add(&names, "/a");
    AUTO_FREE char *path = cache_of("/a", true, true);
    expect_prune((struct cache_pruning){.busy = names}, NULL, "/a");
    expect_prune((struct cache_pruning){.recent = names}, NULL, NULL);
    ck_assert(exists(path));
}

START_TEST(a_missing_root_or_a_half_removed_cache_is_no_error)
{
    expect_prune((struct cache_pruning){0}, NULL, NULL);
    shell("mkdir -p kept cache/workspaces/half/write/a; touch kept/file; "
          "ln -s \"$PWD/kept\" cache/workspaces/half/write/a/door; chmod 500 "
          "cache/workspaces/half/write/a");
    expect_prune((struct cache_pruning){0}, in_tree("cache/workspaces/half"), NULL);
    ck_assert(file_is_empty_directory("cache/workspaces") && exists("kept/file"));
}

void unit_register(TCase *tests)
{
    tree_use(tests);
    tcase_add_test(tests, each_workspace_and_mode_has_its_own);
    tcase_add_test(tests, one_workspace_is_pruned_by_any_of_its_names);
    tcase_add_test(tests, age_counts_from_the_last_use);
    tcase_add_test(tests, busy_and_recent_caches_are_spared);
    tcase_add_test(tests, a_missing_root_or_a_half_removed_cache_is_no_error);
}
