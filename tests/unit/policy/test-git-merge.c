/* Merging a command's changes into git's config. */
#include "src/policy/git-merge.h"
#include "tests/unit/tree.h"

#include <string.h>

#define ORIGIN "[remote \"origin\"]\n\turl = u\n"
#define TRACKED "[branch \"t\"]\n\tremote = origin\n"

static const struct {
    const char *base, *changed;
    const char *current; /* NULL for `base` */
    const char *merged;  /* NULL for `current` */
    const char *dropped;
} merges[] = {
    {ORIGIN, ORIGIN TRACKED, NULL, ORIGIN TRACKED, NULL},
    {ORIGIN TRACKED, ORIGIN, NULL, ORIGIN, NULL},
    {ORIGIN, ORIGIN TRACKED, "# mine\n" ORIGIN "[a]b=c", "# mine\n" ORIGIN "[a]b=c\n" TRACKED,
     NULL},
    {"", "[pull]ff=only", "\xef\xbb\xbf[pull]\r\n\trebase ; why\r\n", NULL, "malformed"},
    {"", "[pull]ff=only", "\xef\xbb\xbf[pull]\r\n\trebase=1 ; why\r\n[a]\r\n",
     "\xef\xbb\xbf[pull]\r\n\trebase=1 ; why\r\n\tff = only\r\n[a]\r\n", NULL},
    {"[pull]\nff=only # why\n", "", NULL, "[pull]\n# why\n", NULL},
    {"", "[branch \"a\\\"]\"]description=\"x\\n[core] # y\"", NULL,
     "[branch \"a\\\"]\"]\n\tdescription = \"x\\n[core] # y\"\n", NULL},
    {"", "[pull]ff=only", "[pull]ff=false", NULL, "pull.ff"},
    {"", "[pull]ff=only", "[pull]ff=only", NULL, NULL},
    {"", TRACKED, NULL, NULL, "branch.t.remote"},
    {ORIGIN, ORIGIN TRACKED "remote = ext::x", NULL, NULL, "branch.t.remote"},
    {"", "[branch \"t\"]merge=--upload-pack=x", NULL, NULL, "branch.t.merge"},
    {"", "[branch \"t\"]mergeoptions=-sx", NULL, NULL, "branch.t.mergeoptions"},
    {"", "[branch]merge=refs/x", NULL, NULL, "branch.merge"},
    {"", "[core]worktree=x", NULL, NULL, "core.worktree"},
    {"", "x=y", NULL, NULL, "x"},
    {"[core]hookspath=h", "", NULL, NULL, "core.hookspath"},
    {"", "[pull]ff=only", "[a]b=c\\", NULL, "malformed"},
};

START_TEST(only_harmless_differences_are_merged)
{
    AUTO_BUF struct buf merged = {0};
    AUTO_STRV struct strv dropped = {0};
    const char *current = merges[_i].current ? merges[_i].current : merges[_i].base;
    const char *expected = merges[_i].dropped;
    const bool ok = git_merge(merges[_i].base, merges[_i].changed, current, &merged, &dropped);
    ck_assert_int_eq(ok, !expected || strcmp(expected, "malformed") != 0);
    if (!ok)
        return;
    ck_assert_str_eq(buf_text(&merged), merges[_i].merged ? merges[_i].merged : current);
    ck_assert_uint_eq(dropped.count, expected != NULL);
    ck_assert(!expected || strv_contains(&dropped, expected));
}

static const struct {
    const char *url;
    bool kept;
} urls[] = {{"https://example.invalid/a", true},
            {"git@example.invalid:a", true},
            {"/a/b", true},
            {"ext::sh", false},
            {"x://a", false},
            {"-x", false},
            {"ssh://-x/a", false}};

START_TEST(a_clone_keeps_only_plain_urls)
{
    AUTO_BUF struct buf kept = {0};
    AUTO_STRV struct strv dropped = {0};
    AUTO_BUF struct buf given = {0};
    buf_printf(&given, "[remote \"origin\"]\n\turl = %s\n" TRACKED, urls[_i].url);
    const char *text = buf_text(&given);
    ck_assert(git_filter_clone(text, &kept, &dropped));
    ck_assert_str_eq(buf_text(&kept), urls[_i].kept ? text : "");
}

void unit_register(TCase *tests)
{
    tree_use(tests);
    tcase_add_loop_test(tests, only_harmless_differences_are_merged, 0, COUNT_OF(merges));
    tcase_add_loop_test(tests, a_clone_keeps_only_plain_urls, 0, COUNT_OF(urls));
}
