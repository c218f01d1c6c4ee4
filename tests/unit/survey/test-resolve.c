#include "src/survey/resolve.h"
#include "tests/unit/tree.h"

#include <sys/stat.h>
#include <unistd.h>

static struct found look_up(const char *base, const char *path)
{
    struct found found = {0};
    struct error err;
    const struct found from = {.path = (char *)base};
    ck_assert_msg(resolve_path(NULL, &from, path, &found, &err), "%s", err.text);
    return found;
}

static const struct {
    const char *given, *path;
    size_t links;
    enum file_kind kind;
    bool dangling;
} paths[] = {
    {".", "", 0, FILE_DIRECTORY, false},
    {"./a//b/../file", "a/file", 0, FILE_REGULAR, false},
    {"fifo", "fifo", 0, FILE_OTHER, false},
    {"relative/", "a/b", 1, FILE_DIRECTORY, false},
    {"absolute", "a/file", 1, FILE_REGULAR, false},
    {"relative/../file", "a/file", 1, FILE_REGULAR, false},
    {"a/chain", "a/b", 2, FILE_DIRECTORY, false},
    {"x/y/z", "x/y/z", 0, FILE_MISSING, false},
    {"x/y/../../a", "x/y", 0, FILE_MISSING, false},
    {"a/file/x", "a/file/x", 0, FILE_MISSING, false},
    {"relative/x", "a/b/x", 1, FILE_MISSING, false},
    {"dangling", "a/x/y", 1, FILE_MISSING, true},
    {"dangling/z", "a/x/y/z", 1, FILE_MISSING, true},
    {"loop", "loop", 40, FILE_SYMLINK, false},
};

START_TEST(a_path_resolves_as_the_kernel_would_resolve_it)
{
    shell("mkdir -p a/b; touch a/file; mkfifo fifo; ln -s a/b relative; ln -s ../relative a/chain; "
          "ln -s \"$(pwd -P)/a/file\" absolute; ln -s a/x/y dangling; ln -s loop loop");
    for (int absolute = 0; absolute < 2; absolute++) {
        AUTO_FOUND struct found found = absolute ? look_up("/unused", in_tree(paths[_i].given))
                                                 : look_up(in_tree(""), paths[_i].given);
        ck_assert_str_eq(found.path, in_tree(paths[_i].path));
        ck_assert_int_eq(found.kind, paths[_i].kind);
        ck_assert_uint_eq(found.hops.count, paths[_i].links);
        ck_assert(found.dangling == paths[_i].dangling && !found.blocked);
    }
}

START_TEST(it_notes_each_link_and_the_files_identity)
{
    struct stat info;
    shell("mkdir a; touch a/file; ln -s a way; ln -s ./file a/last");
    AUTO_FOUND struct found found = look_up(in_tree(""), "way/last");
    ck_assert_str_eq(found.hops.items[0], in_tree("way"));
    ck_assert_str_eq(found.hops.items[1], in_tree("a/last"));
    ck_assert_str_eq(found.targets.items[0], "a");
    ck_assert_str_eq(found.targets.items[1], "./file");
    ck_assert(stat("a/file", &info) == 0 && found.inode == info.st_ino &&
              found.device == (uint64_t)info.st_dev);
}

START_TEST(nothing_is_above_the_root)
{
    AUTO_FOUND struct found found = look_up("/", "../..");
    ck_assert_str_eq(found.path, "/");
    ck_assert_int_eq(found.kind, FILE_DIRECTORY);
}

START_TEST(a_closed_directory_is_named_instead_of_what_is_in_it)
{
    shell("mkdir -p a/b; chmod 0 a");
    AUTO_FOUND struct found found = look_up(in_tree(""), "a/b");
    ck_assert(found.blocked == (geteuid() != 0));
    ck_assert_str_eq(found.path, in_tree(found.blocked ? "a" : "a/b"));
}

static const char *const swaps[] = {"ln -sf ../secret/f a/f", "rm -r a; ln -s secret a"};

/* What is read may be shown to commands, and a running one can make the swap. */
START_TEST(contents_are_not_read_through_a_link_that_came_after_the_lookup)
{
    AUTO_BUF struct buf text = {0};
    shell("mkdir a secret; echo plain > a/f; echo key > secret/f");
    AUTO_FOUND struct found found = look_up(in_tree(""), "a/f");
    ck_assert(resolve_contents(NULL, &found, KIB, &text));
    shell(swaps[_i]);
    ck_assert(!resolve_contents(NULL, &found, KIB, &text));
    ck_assert_str_eq(buf_text(&text), "plain\n");
    ck_assert_str_eq(contents(found.path), "key\n");
}

void unit_register(TCase *tests)
{
    tree_use(tests);
    tcase_add_loop_test(tests, a_path_resolves_as_the_kernel_would_resolve_it, 0, COUNT_OF(paths));
    tcase_add_test(tests, it_notes_each_link_and_the_files_identity);
    tcase_add_loop_test(tests, contents_are_not_read_through_a_link_that_came_after_the_lookup, 0,
                        COUNT_OF(swaps));
    tcase_add_test(tests, nothing_is_above_the_root);
    tcase_add_test(tests, a_closed_directory_is_named_instead_of_what_is_in_it);
}
