#include "src/os/file.h"
#include "src/os/reading.h"
#include "tests/unit/tree.h"

#include <string.h>
#include <sys/resource.h>

static const struct {
    const char *name, *text;
} placeholders[] = {{"directory", NULL}, {"file", ".\n"}};

START_TEST(a_placeholder_that_cannot_be_read_is_not_just_taken_for_something_else)
{
    const char *path = in_tree(placeholders[_i].name);
    const char *text = placeholders[_i].text;
    struct error err;
    struct rlimit limit;
    shell("mkdir directory; echo . >file");
    reading_begin();
    ck_assert(file_is_placeholder(path, text));
    ck_assert(!file_is_placeholder(path, "other text"));
    ck_assert(!file_is_placeholder(in_tree("missing"), text));
    ck_assert(reading_check("nothing ran", &err));

    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    const bool recognised = file_is_placeholder(path, text);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
    ck_assert(!recognised);
    ck_assert(!reading_check("nothing ran", &err));
    ck_assert(strstr(err.text, path) && strstr(err.text, "Too many open files; nothing ran"));
}

void unit_register(TCase *tests)
{
    tree_use(tests);
    tcase_add_loop_test(tests,
                        a_placeholder_that_cannot_be_read_is_not_just_taken_for_something_else, 0,
                        COUNT_OF(placeholders));
}
