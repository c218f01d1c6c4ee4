#include "tests/bench/tree.h"

#include "src/os/fd.h"
#include "src/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE_MS 300000

char *tree_directory(const char *tree, size_t number)
{
    return fixture_format("%s/packages/%zu/%zu", tree, number / 100, number % 100);
}

/* As in a source tree, most are small and a few hold much of the bytes. Each 20 average `mean`. */
static size_t file_size(size_t number, size_t mean)
{
    static const size_t tenths[] = {1, 1, 1, 2, 2, 2,  3,  3,  4,  4,
                                    5, 6, 7, 8, 9, 12, 15, 20, 30, 65};
    return mean * tenths[number % COUNT_OF(tenths)] / 10;
}

static void write_file(const char *path, size_t size)
{
    AUTO_BUF struct buf text = {0};
    while (text.length < size)
        buf_printf(&text, "static const long value_%lx = %ld;\n", lrand48(), lrand48());
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0 || text.failed || !fd_write_all(fd, text.data, size))
        fixture_fail("cannot write %s: %s", path, strerror(errno));
}

char *tree_make(const char *name, size_t directories, size_t files, size_t bytes)
{
    char *tree = fixture_format("%s/home/%s", fixture.root, name);
    if (access(tree, F_OK) == 0)
        return tree;
    process_run(ARGV("cp", "-R", fixture.workspace, tree), fixture.root);
    for (size_t i = 0; i < directories; i++) {
        AUTO_FREE char *directory = tree_directory(tree, i);
        if (!file_make_directories(directory))
            fixture_fail("cannot make %s: %s", directory, strerror(errno));
        for (size_t j = 0; j < files; j++) {
            AUTO_FREE char *path = fixture_format("%s/%zu.c", directory, j);
            write_file(path, file_size(i * files + j, bytes / (directories * files)));
        }
    }
    tree_sync();
    return tree;
}

static bool leaves_unsaved(struct session *session, const char *tree)
{
    AUTO_JSON json_t *result =
        session_call(session, "exec", exec_params(tree, json_pack("[s]", "true")));
    exec_check(result);
    return exec_warns(result, "undo");
}

double tree_settle(struct session *session, const char *tree)
{
    const double start = clock_ms();
    bool unsaved = leaves_unsaved(session, tree);
    const double first = clock_ms() - start;
    for (; unsaved; unsaved = leaves_unsaved(session, tree))
        if (clock_ms() - start > PATIENCE_MS)
            fixture_fail("undo never finished saving %s", tree);
    return first;
}

void tree_sync(void)
{
    AUTO_CLOSE int root = open(fixture.root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (syncfs(root) != 0)
        fixture_fail("cannot flush %s: %s", fixture.root, strerror(errno));
}
