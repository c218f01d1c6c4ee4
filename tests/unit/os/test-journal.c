#include "src/os/fd.h"
#include "src/os/journal.h"
#include "tests/unit/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

/* Files of 8 bytes, two of them kept. Returns how many lines were written. */
static size_t append(const char *name, const char *lines, int error)
{
    const struct journal journal = {(char *)in_tree(name), 8, 2};
    size_t written = 0;
    ck_assert_int_eq(journal_append(&journal, lines, strlen(lines), &written), error);
    return written;
}

START_TEST(it_appends_to_a_private_file_that_it_makes)
{
    struct stat info;
    ck_assert_uint_eq(append("a/b/log", "1\n2\n", 0), 2);
    ck_assert_uint_eq(append("a/b/log", "345\n", 0), 1);
    ck_assert_str_eq(contents("a/b/log"), "1\n2\n345\n");
    ck_assert(stat("a/b/log", &info) == 0 && (info.st_mode & 0777) == 0600);
    ck_assert(stat("a/b", &info) == 0 && (info.st_mode & 0777) == 0700);
}

START_TEST(it_rotates_between_lines_and_drops_the_oldest)
{
    ck_assert_uint_eq(append("log", "first\nsecond\na line past the limit\n4\n5\n", 0), 5);
    ck_assert_str_eq(contents("log"), "4\n5\n");
    ck_assert_str_eq(contents("log.1"), "a line past the limit\n");
    ck_assert_str_eq(contents("log.2"), "second\n");
    ck_assert(!exists("log.3"));
}

START_TEST(a_torn_line_does_not_spoil_the_next)
{
    shell("printf to >log");
    append("log", "1\n", 0);
    ck_assert_str_eq(contents("log"), "to\n1\n");
}

START_TEST(nothing_is_lost_while_another_daemon_rotates)
{
    append("log", "1234567\n", 0);
    AUTO_CLOSE int other = open("log", O_RDONLY | O_CLOEXEC);
    ck_assert_int_eq(flock(other, LOCK_EX), 0);
    append("log", "8\n", 0);
    ck_assert_str_eq(contents("log"), "1234567\n8\n");
    ck_assert(!exists("log.1"));
}

START_TEST(a_failure_gives_its_errno_and_the_lines_written_before_it)
{
    shell("mkdir -p directory log.2/full; touch log.1");
    ck_assert_uint_eq(append("directory", "1\n", EISDIR), 0);
    ck_assert_uint_eq(append("log", "123\n456\n789\n", EISDIR), 2);
    ck_assert_str_eq(contents("log"), "123\n456\n");
}

void unit_register(TCase *tests)
{
    tree_use(tests);
    tcase_add_test(tests, it_appends_to_a_private_file_that_it_makes);
    tcase_add_test(tests, it_rotates_between_lines_and_drops_the_oldest);
    tcase_add_test(tests, a_torn_line_does_not_spoil_the_next);
    tcase_add_test(tests, nothing_is_lost_while_another_daemon_rotates);
    tcase_add_test(tests, a_failure_gives_its_errno_and_the_lines_written_before_it);
}
