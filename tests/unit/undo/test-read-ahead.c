#include "src/undo/read-ahead.h"

#include "src/base/sha256.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "tests/unit/tree.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

static void let_age(const char *path)
{
    struct stat info;
    ck_assert_int_eq(stat(path, &info), 0);
    while (file_changed_just_now(&info))
        poll(NULL, 0, 5);
}

/* Together several times the ring, in sizes that make it wrap at many places. */
static void make_files(struct strv *paths)
{
    shell("mkdir a b ab && i=0 && for d in a a b ab a .; do for n in 0 1 7000 25000 40000; do "
          "i=$((i + 1)); seq $i $((i + n - 1)) >$d/$i; done; done");
    let_age("30");
    static const char *const directories[] = {"a/", "a/", "b/", "ab/", "a/", ""};
    for (size_t i = 0; i < 30; i++)
        strv_addf(paths, "%s%zu", directories[i / 5], i + 1);
}

START_TEST(each_file_comes_whole_with_its_hash)
{
    AUTO_STRV struct strv paths = {0};
    make_files(&paths);
    AUTO_CLOSE int root = open(".", O_RDONLY | O_CLOEXEC);
    AUTO_READ_AHEAD struct read_ahead *ahead = read_ahead_start(root, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        const struct read_file *file = read_ahead_next(ahead);
        const char *text = contents(paths.items[i]);
        char expected[SHA256_HEX_SIZE];
        char got[SHA256_HEX_SIZE];
        ck_assert_ptr_nonnull(file);
        ck_assert_int_eq(file->info.st_size, (off_t)strlen(text));
        ck_assert(memcmp(file->data, text, strlen(text)) == 0);
        sha256_hex(text, strlen(text), expected);
        for (size_t at = 0; at < ENTRY_HASH_SIZE; at++)
            snprintf(got + 2 * at, 3, "%02x", file->hash[at]);
        ck_assert_str_eq(got, expected);
    }
}
END_TEST

START_TEST(anything_else_is_left_to_the_caller)
{
    AUTO_STRV struct strv paths = {0};
    shell("mkdir d && echo x >d/f && ln -s d way && ln -s d/f link && mkfifo fifo && "
          "seq 100000 >large");
    let_age("large");
    STRV_ADD(&paths, "way/f", "link", "fifo", "large", "d", "gone", "gone/f", "d/f");
    AUTO_CLOSE int root = open(".", O_RDONLY | O_CLOEXEC);
    AUTO_READ_AHEAD struct read_ahead *ahead = read_ahead_start(root, &paths);
    for (size_t i = 0; i + 1 < paths.count; i++)
        ck_assert_msg(!read_ahead_next(ahead), "%s was read", paths.items[i]);
    ck_assert_ptr_nonnull(read_ahead_next(ahead));
}
END_TEST

START_TEST(it_can_be_stopped_with_files_unread)
{
    AUTO_STRV struct strv paths = {0};
    make_files(&paths);
    AUTO_CLOSE int root = open(".", O_RDONLY | O_CLOEXEC);
    for (size_t taken = 0; taken < paths.count; taken++) {
        struct read_ahead *ahead = read_ahead_start(root, &paths);
        for (size_t i = 0; i < taken; i++)
            ck_assert_ptr_nonnull(read_ahead_next(ahead));
        read_ahead_stop(&ahead);
        ck_assert_ptr_null(read_ahead_next(ahead));
    }
}
END_TEST

void unit_register(TCase *tests)
{
    tree_use(tests);
    tcase_add_test(tests, each_file_comes_whole_with_its_hash);
    tcase_add_test(tests, anything_else_is_left_to_the_caller);
    tcase_add_test(tests, it_can_be_stopped_with_files_unread);
}
