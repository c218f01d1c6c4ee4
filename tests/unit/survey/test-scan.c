/* The search for repositories and .env files. */
#include "src/base/buf.h"
#include "src/survey/scan.h"
#include "tests/unit/tree.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct scan memory = {.use = TREE_BARE, .directories = SCAN_DIRECTORIES_MAX};
#define result (memory.result)

static void release(void)
{
    scan_free(&memory);
    memory = SCAN_WORKSPACE(TREE_BARE);
}

/* `wanted` is sorted, with a space after each path. */
static void expect_scan(bool shallow, const char *wanted)
{
    struct error err;
    memory.depth = shallow ? 0 : SCAN_DEPTH_MAX;
    ck_assert_msg(scan_run(&memory, in_tree(""), &err), "%s", err.text);
    strv_sort(&result.found);
    AUTO_BUF struct buf found = {0};
    for (size_t i = 0; i < result.found.count; i++)
        buf_printf(&found, "%s ", result.found.items[i]);
    ck_assert_str_eq(buf_text(&found), wanted);
}

START_TEST(it_finds_the_protected_names_of_any_kind)
{
    shell("mkdir -p .git a/b .x; touch .env .env.example .envrc a/.git a/b/.env.local .x/.env; "
          "ln -s missing a/.env");
    expect_scan(false, ".env .git .x/.env a/.env a/.git a/b/.env.local ");
    ck_assert(result.depth == 2 && !result.deeper && !result.too_large);
    expect_scan(true, ".env .git ");
}

START_TEST(it_enters_no_link_and_nothing_that_is_protected_whole)
{
    shell("for d in node_modules .next .git real; do mkdir -p $d/a; touch $d/a/.env; done; "
          "ln -s real link; ln -s . loop");
    expect_scan(false, ".git real/a/.env ");
}

START_TEST(it_stops_at_its_depth_and_says_so)
{
    shell("mkdir -p 1/2/3/4/5/6; touch 1/2/3/4/5/6/.env");
    expect_scan(false, "1/2/3/4/5/6/.env ");
    ck_assert(!result.deeper);
    shell("mkdir 1/2/3/4/5/6/7; touch 1/2/3/4/5/6/7/.env");
    expect_scan(false, "1/2/3/4/5/6/.env ");
    ck_assert(result.deeper && result.depth == SCAN_DEPTH_MAX);
}

START_TEST(a_wide_tree_is_still_searched_three_directories_down)
{
    shell("mkdir -p z/2/3/4; touch z/2/3/.env z/2/3/4/.env");
    for (int i = 0; i < SCAN_DIRECTORIES_EASY; i++) {
        char name[16];
        snprintf(name, sizeof(name), "%d", i);
        if (mkdir(name, 0700) != 0)
            ck_abort_msg("cannot create %s", name);
    }
    expect_scan(false, "z/2/3/.env ");
    ck_assert(result.deeper && result.depth == SCAN_DEPTH_MIN);
}

START_TEST(it_stops_at_its_number_of_directories_and_says_so)
{
    memory.use = _i ? TREE_SHARED : TREE_BARE;
    memory.directories = 4;
    shell("mkdir -p a b/c; touch .env a/.env b/c/.env");
    expect_scan(false, ".env a/.env b/c/.env ");
    ck_assert(!result.too_large);
    shell("mkdir z");
    expect_scan(false, ".env a/.env ");
    ck_assert(result.too_large);
    shell("rmdir z");
    expect_scan(false, ".env a/.env b/c/.env ");
    ck_assert(!result.too_large);
}

START_TEST(what_it_remembers_is_never_stale)
{
    static const char *const steps[][2] = {
        {"mkdir -p a/b c/b", ""},
        {"touch a/b/.env", "a/b/.env "},
        {":", "a/b/.env "},
        {"mv a x; mv c a; mv x c", "c/b/.env "},
        {"touch a/b/.git", "a/b/.git c/b/.env "},
        {"mv c/b/.env c/b/.env.sample", "a/b/.git "},
        {"rm -r a; mkdir -p a/b; touch a/b/.env.x", "a/b/.env.x "},
        {"mkdir node_modules; mv a node_modules", ""},
        {"touch node_modules/a/.git; mv node_modules/a c", "c/a/.git c/a/b/.env.x "},
        {"mv c d; ln -s d c", "d/a/.git d/a/b/.env.x "},
    };
    memory.use = _i ? TREE_SHARED : TREE_BARE;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        shell(steps[i][0]);
        expect_scan(false, steps[i][1]);
    }
}

/* The swap falls between the listing of a directory and that of its child. */
START_TEST(a_directory_that_is_swapped_and_put_back_misleads_no_later_scan)
{
    uint64_t clock = 0;
    shell("mkdir -p a/b node_modules/z/b");
    memory.use = TREE_SHARED;
    struct tree *tree = tree_open(in_tree(""), TREE_SHARED);
    struct directory *root = tree_enter(tree, false, &clock);
    ck_assert(tree_list(tree, root) == 0 && tree_list(tree, root->children[0]) == 0);
    shell(_i ? "mv a x; ln -s node_modules/z a" : "mv a x; mv node_modules/z a");
    ck_assert_int_ne(tree_list(tree, root->children[0]->children[0]), 0);
    shell("mv a y; mv x a");
    tree_leave(tree);
    expect_scan(false, "");
    shell("touch a/b/.env");
    expect_scan(false, "a/b/.env ");
    tree_close(&tree);
}

START_TEST(a_directory_that_cannot_be_listed_is_reported_until_it_can)
{
    memory.use = _i ? TREE_SHARED : TREE_BARE;
    shell("mkdir a; touch a/.env; chmod 100 a");
    const bool listable = geteuid() == 0;
    expect_scan(false, listable ? "a/.env " : "");
    ck_assert(strv_contains(&result.unlistable, "a/.") != listable);
    shell("chmod 700 a");
    expect_scan(false, "a/.env ");
    ck_assert_uint_eq(result.unlistable.count, 0);
}

void unit_register(TCase *tests)
{
    tree_use(tests);
    tcase_add_checked_fixture(tests, NULL, release);
    tcase_add_test(tests, it_finds_the_protected_names_of_any_kind);
    tcase_add_test(tests, it_enters_no_link_and_nothing_that_is_protected_whole);
    tcase_add_test(tests, it_stops_at_its_depth_and_says_so);
    tcase_add_test(tests, a_wide_tree_is_still_searched_three_directories_down);
    tcase_add_loop_test(tests, it_stops_at_its_number_of_directories_and_says_so, 0, 2);
    tcase_add_loop_test(tests, what_it_remembers_is_never_stale, 0, 2);
    tcase_add_loop_test(tests, a_directory_that_is_swapped_and_put_back_misleads_no_later_scan, 0,
                        2);
    tcase_add_loop_test(tests, a_directory_that_cannot_be_listed_is_reported_until_it_can, 0, 2);
}
