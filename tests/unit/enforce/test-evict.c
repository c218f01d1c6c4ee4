#include "src/base/path.h"
#include "src/base/text.h"
#include "src/enforce/evict.h"
#include "tests/unit/tree.h"

#include <string.h>

/* Evicting `path` moves `moved` aside, and `inner` then leads from there to what was planted. */
static const struct {
    const char *setup, *path, *moved, *inner;
} plantings[] = {
    {"echo planted >.env", ".env", ".env", ""},
    {"mkdir -p a/b; echo planted >a/b/f", "a/b", "a/b", "/f"},
    {"echo planted >real; ln -s real a", "a", "a", ""},
    {"mkdir real; echo planted >real/b; ln -s real a", "a/b", "a", "/b"},
    {"mkdir -p a/b; echo planted >a/b/c; chmod 500 a/b; chmod 0 a", "a/b/c", "a/b/c", ""},
};

static const char *member(const json_t *list, const char *key)
{
    return json_string_value(json_object_get(json_array_get(list, 0), key));
}

START_TEST(what_was_planted_is_moved_aside_whole)
{
    CLEANUP(findings_free) struct findings findings = {0};
    shell(plantings[_i].setup);
    evict_path(in_tree(plantings[_i].path), &findings);
    ck_assert(!exists(plantings[_i].path) && !findings.warnings);
    ck_assert_uint_eq(json_array_size(findings.changes), 1);
    ck_assert_str_eq(member(findings.changes, "path"), in_tree(plantings[_i].moved));
    ck_assert_str_eq(member(findings.changes, "change"), "evicted");
    const char *moved_to = member(findings.changes, "moved_to");
    ck_assert(text_starts_with(path_name(moved_to), "sbx-evicted-"));
    AUTO_BUF struct buf planted = {0};
    buf_printf(&planted, "%s%s", moved_to, plantings[_i].inner);
    ck_assert_str_eq(contents(planted.data), "planted\n");
}

START_TEST(what_is_not_there_leaves_no_trace)
{
    CLEANUP(findings_free) struct findings findings = {0};
    shell("mkdir a; touch file");
    evict_path(in_tree("a/b/c"), &findings);
    evict_path(in_tree("file/b"), &findings);
    ck_assert(!findings.changes && !findings.warnings && exists("a") && exists("file"));
}

START_TEST(the_longest_name_can_be_moved_again_and_again)
{
    CLEANUP(findings_free) struct findings findings = {0};
    char name[256] = {0};
    memset(name, '0', sizeof(name) - 1);
    for (int i = 0; i < 2; i++) {
        shell("touch $(printf %0255d 0)");
        evict_path(in_tree(name), &findings);
    }
    ck_assert(!exists(name) && json_array_size(findings.changes) == 2);
    shell("test $(ls | wc -l) -eq 2");
}

void unit_register(TCase *tests)
{
    tree_use(tests);
    tcase_add_loop_test(tests, what_was_planted_is_moved_aside_whole, 0, COUNT_OF(plantings));
    tcase_add_test(tests, what_is_not_there_leaves_no_trace);
    tcase_add_test(tests, the_longest_name_can_be_moved_again_and_again);
}
