#include "src/survey/scan.h"

#include "src/base/buf.h"
#include "src/policy/secrets.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void free_result(struct scan_result *result)
{
    strv_free(&result->found);
    strv_free(&result->unlistable);
    *result = (struct scan_result){0};
}

void scan_free(struct scan *scan)
{
    tree_close(&scan->tree);
    free_result(&scan->result);
}

static void report(struct strv *list, const struct directory *directory, const char *name)
{
    struct buf path = {0};
    directory_path(directory, &path);
    buf_puts(&path, name);
    strv_adopt(list, buf_take(&path));
}

bool scan_is_kernel_directory(const char *name)
{
    return strcmp(name, "proc") == 0 || strcmp(name, "sys") == 0 || strcmp(name, "dev") == 0;
}

static bool is_entered(const struct scan *scan, const struct directory *directory)
{
    const char *name = directory->name;
    return strcmp(name, "node_modules") != 0 && strcmp(name, ".next") != 0 &&
           !secrets_is_sought(name) &&
           (directory->parent->parent || tree_root(scan->tree)[1] ||
            !scan_is_kernel_directory(name));
}

/* Another user's closed directory is closed to commands too, and only that user can open it. */
static bool is_out_of_reach(const char *path)
{
    struct stat info;
    return access(path, X_OK) != 0 && lstat(path, &info) == 0 && info.st_uid != geteuid();
}

static bool note_failure(struct scan *scan, const struct directory *directory, int error,
                         struct error *err)
{
    AUTO_BUF struct buf path = {0};
    buf_printf(&path, "%s/", tree_root(scan->tree));
    directory_path(directory, &path);
    if (error == ESTALE)
        scan->clock = 0;
    if (error == ESTALE || error == ENOENT || error == ENOTDIR || error == ELOOP)
        return true;
    if (error != EACCES && error != EPERM && error != ENAMETOOLONG)
        return error_set(err, ERROR_EXECUTION, "cannot look for secrets in %s: %s; nothing ran",
                         buf_text(&path), strerror(error));
    if (path.failed || !is_out_of_reach(buf_text(&path)))
        report(&scan->result.unlistable, directory, ".");
    return true;
}

/* Reports what one directory holds, and adds its children to the next level. */
static bool visit(struct scan *scan, struct directory *directory, struct buf *next,
                  struct error *err)
{
    const int error = tree_list(scan->tree, directory);
    if (error)
        return note_failure(scan, directory, error, err);
    scan->result.too_large |= directory->truncated;
    for (size_t i = 0; i < directory->found.count; i++)
        report(&scan->result.found, directory, directory->found.items[i]);
    for (size_t i = 0; i < directory->count; i++)
        if (is_entered(scan, directory->children[i]))
            buf_append(next, &directory->children[i], sizeof(struct directory *));
    return true;
}

static bool walk(struct scan *scan, struct directory *root, struct error *err)
{
    struct scan_result *result = &scan->result;
    AUTO_BUF struct buf level = {0};
    buf_append(&level, &root, sizeof(struct directory *));
    for (size_t depth = 0, total = 0; level.length > 0 && !level.failed; depth++) {
        struct directory **directories = (void *)level.data;
        const size_t count = level.length / sizeof(struct directory *);
        result->deeper = depth > scan->depth ||
                         (depth > SCAN_DEPTH_MIN && total + count > SCAN_DIRECTORIES_EASY);
        if (result->deeper)
            break;
        result->depth = (unsigned)depth;
        AUTO_BUF struct buf next = {0};
        for (size_t i = 0; i < count; i++)
            if (++total > scan->directories)
                result->too_large = true;
            else if (!visit(scan, directories[i], &next, err))
                return false;
        const struct buf finished = level;
        level = next;
        next = finished;
    }
    return (!level.failed && !result->found.failed && !result->unlistable.failed) ||
           error_no_memory(err);
}

bool scan_run(struct scan *scan, const char *root, struct error *err)
{
    if (scan->tree && strcmp(tree_root(scan->tree), root) != 0)
        tree_close(&scan->tree);
    if (!scan->tree && !(scan->tree = tree_open(root, scan->use)))
        return error_no_memory(err);
    free_result(&scan->result);
    const bool done = walk(scan, tree_enter(scan->tree, scan->distrust, &scan->clock), err);
    scan->result.coverage = tree_leave(scan->tree);
    scan->distrust = false;
    return done;
}

bool scan_confirm(struct scan *scan)
{
    CLEANUP(free_result) struct scan_result before = scan->result;
    const struct scan_result *now = &scan->result;
    struct error err;
    scan->result = (struct scan_result){0};
    return scan->tree && scan_run(scan, tree_root(scan->tree), &err) &&
           strv_equal(&before.found, &now->found) &&
           strv_equal(&before.unlistable, &now->unlistable) && before.deeper == now->deeper &&
           (!now->deeper || before.depth == now->depth) && before.too_large == now->too_large &&
           before.coverage == now->coverage;
}

enum scan_state scan_state(const struct scan *scan)
{
    if (!scan->tree)
        return SCAN_CURRENT;
    const uint64_t clock = tree_clock(scan->tree).listings;
    return clock == 0 ? SCAN_UNKNOWN : clock == scan->clock ? SCAN_CURRENT : SCAN_CHANGED;
}
