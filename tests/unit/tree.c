#include "tests/unit/tree.h"

#include "src/base/strv.h"
#include "src/os/file.h"

#include <sys/stat.h>
#include <unistd.h>

static char *root;
static struct strv kept;

static void enter(void)
{
    char pattern[] = "/tmp/sbx-unit.XXXXXX";
    ck_assert(mkdtemp(pattern) && (root = realpath(pattern, NULL)) && chdir(root) == 0);
}

static void leave(void)
{
    ck_assert(chdir("/") == 0 && file_remove_tree(root));
    strv_free(&kept);
    free(root);
}

void tree_use(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter, leave);
}

const char *in_tree(const char *name)
{
    strv_addf(&kept, "%s%s%s", root, name[0] ? "/" : "", name);
    return kept.items[kept.count - 1];
}

void shell(const char *command)
{
    ck_assert_msg(system(command) == 0, "failed: %s", command);
}

bool exists(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

const char *contents(const char *path)
{
    AUTO_BUF struct buf text = {0};
    ck_assert_msg(file_read(path, MIB, &text), "cannot read %s", path);
    strv_add(&kept, buf_text(&text));
    return kept.items[kept.count - 1];
}
