#include "src/survey/scan.h"

#include "src/base/buf.h"
#include "src/os/fd.h"
#include "src/policy/secrets.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct scanner {
    struct watch *watch;
    const char *root;
    struct scan_bounds bounds;
    struct buf path;
    struct scan_result *result;
    struct error *err;
};

static void free_children(struct scan **children, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (children[i])
            scan_free(children[i]);
        free(children[i]);
    }
    free(children);
}

static void forget(struct scan *node)
{
    free_children(node->children, node->count);
    strv_free(&node->found);
    *node = (struct scan){.parent = node->parent, .name = node->name};
}

void scan_free(struct scan *scan)
{
    forget(scan);
    free(scan->name);
    scan->name = NULL;
}

void scan_result_free(struct scan_result *result)
{
    strv_free(&result->found);
    strv_free(&result->unlistable);
}

static void append_way(struct buf *path, const struct scan *node)
{
    if (!node->parent)
        return;
    append_way(path, node->parent);
    buf_puts(path, node->name);
    buf_putc(path, '/');
}

static const char *absolute_path(struct scanner *scanner, const struct scan *node)
{
    buf_truncate(&scanner->path, 0);
    buf_printf(&scanner->path, "%s/", scanner->root[1] ? scanner->root : "");
    append_way(&scanner->path, node);
    if (scanner->path.length > 1)
        buf_truncate(&scanner->path, scanner->path.length - 1);
    return buf_text(&scanner->path);
}

static void report(struct strv *list, const struct scan *node, const char *name)
{
    struct buf path = {0};
    append_way(&path, node);
    buf_puts(&path, name);
    strv_adopt(list, buf_take(&path));
}

bool scan_is_kernel_directory(const char *name)
{
    return strcmp(name, "proc") == 0 || strcmp(name, "sys") == 0 || strcmp(name, "dev") == 0;
}

static bool is_entered(const char *directory, const char *name)
{
    static const char *const skipped[] = {".", "..", "node_modules", ".next"};
    for (size_t i = 0; i < COUNT_OF(skipped); i++)
        if (strcmp(name, skipped[i]) == 0)
            return false;
    return directory[1] || !scan_is_kernel_directory(name);
}

static bool is_directory(DIR *listing, const struct dirent *entry)
{
    struct stat info;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(info.st_mode);
}

/* Returns 0 or an errno. */
static int read_names(const char *path, size_t most, struct strv *found, struct strv *directories)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return errno;
    fd_take(&fd);
    for (const struct dirent *entry; (errno = 0, entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".git") == 0 || secrets_is_env_file(entry->d_name))
            strv_add(found, entry->d_name);
        else if (directories->count <= most && is_entered(path, entry->d_name) &&
                 is_directory(listing, entry))
            strv_add(directories, entry->d_name);
    }
    const int error = errno;
    closedir(listing);
    return found->failed || directories->failed ? ENOMEM : error;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Keeps what is known of each subdirectory that still has its name. */
static bool adopt_children(struct scan *node, struct strv *names)
{
    struct scan **children = calloc(names->count + 1, sizeof(struct scan *));
    bool complete = children != NULL;
    if (names->count > 0)
        qsort(names->items, names->count, sizeof(*names->items), compare_names);
    size_t count = 0;
    for (size_t old = 0; complete && count < names->count; count++) {
        const char *name = names->items[count];
        while (old < node->count && strcmp(node->children[old]->name, name) < 0)
            old++;
        if (old < node->count && strcmp(node->children[old]->name, name) == 0) {
            children[count] = node->children[old];
            node->children[old++] = NULL;
        } else if ((children[count] = calloc(1, sizeof(struct scan)))) {
            *children[count] = (struct scan){.parent = node, .name = strdup(name)};
        }
        complete = children[count] && children[count]->name;
    }
    free_children(node->children, node->count);
    node->children = children;
    node->count = count;
    return complete;
}

/* Another user's closed directory is closed to commands too, and only that user can open it. */
static bool is_out_of_reach(const char *path)
{
    struct stat info;
    return access(path, X_OK) != 0 && lstat(path, &info) == 0 && info.st_uid != geteuid();
}

/* A name can pass to another directory without the old one's watch being told. */
static void confirm(struct scanner *scanner, struct scan *node)
{
    if (node->listing &&
        watch_listing(scanner->watch, absolute_path(scanner, node)) != node->listing)
        forget(node);
}

static bool list(struct scanner *scanner, struct scan *node)
{
    const char *path = absolute_path(scanner, node);
    if (scanner->path.failed)
        return error_no_memory(scanner->err);
    if (is_out_of_reach(path)) {
        forget(node);
        return true;
    }
    const int listing = watch_listing(scanner->watch, path);
    if (listing != node->listing)
        forget(node);
    AUTO_STRV struct strv directories = {0};
    strv_free(&node->found);
    int error = read_names(path, scanner->bounds.directories, &node->found, &directories);
    if (!error && !adopt_children(node, &directories))
        error = ENOMEM;
    if (error) {
        forget(node);
        node->unlistable = error == EACCES || error == EPERM || error == ENAMETOOLONG;
        return node->unlistable || error == ENOENT || error == ENOTDIR || error == ELOOP ||
               error_set(scanner->err, ERROR_EXECUTION,
                         "cannot look for secrets in %s: %s; nothing ran", path, strerror(error));
    }
    node->unlistable = false;
    node->listing = listing;
    node->version = watch_version(scanner->watch, listing);
    for (size_t i = 0; i < node->count; i++)
        confirm(scanner, node->children[i]);
    return true;
}

/* Brings one directory up to date, and adds its children to the next level. */
static bool visit(struct scanner *scanner, struct scan *node, struct buf *next)
{
    const uint64_t version = watch_version(scanner->watch, node->listing);
    if ((version == 0 || version != node->version) && !list(scanner, node))
        return false;
    for (size_t i = 0; i < node->found.count; i++)
        report(&scanner->result->found, node, node->found.items[i]);
    if (node->unlistable)
        report(&scanner->result->unlistable, node, ".");
    if (node->count > 0)
        buf_append(next, node->children, node->count * sizeof(struct scan *));
    return true;
}

static bool walk(struct scanner *scanner, struct scan *root)
{
    struct scan_result *result = scanner->result;
    AUTO_BUF struct buf level = {0};
    buf_append(&level, &root, sizeof(struct scan *));
    for (size_t depth = 0, total = 0; level.length > 0 && !level.failed; depth++) {
        struct scan **nodes = (void *)level.data;
        const size_t count = level.length / sizeof(struct scan *);
        result->deeper = depth > scanner->bounds.depth ||
                         (depth > SCAN_DEPTH_MIN && total + count > SCAN_DIRECTORIES_EASY);
        AUTO_BUF struct buf next = {0};
        for (size_t i = 0; i < count; i++) {
            result->too_large |= !result->deeper && ++total > scanner->bounds.directories;
            if (result->deeper || result->too_large)
                forget(nodes[i]);
            else if (!visit(scanner, nodes[i], &next))
                return false;
        }
        if (!result->deeper)
            result->depth = (unsigned)depth;
        const struct buf finished = level;
        level = next;
        next = finished;
    }
    return (!level.failed && !result->found.failed && !result->unlistable.failed) ||
           error_no_memory(scanner->err);
}

bool scan_run(struct scan *scan, struct watch *watch, const char *root, struct scan_bounds bounds,
              struct scan_result *result, struct error *err)
{
    struct scanner scanner = {
        .watch = watch, .root = root, .bounds = bounds, .result = result, .err = err};
    *result = (struct scan_result){0};
    confirm(&scanner, scan);
    const bool done = walk(&scanner, scan);
    buf_free(&scanner.path);
    if (!done)
        forget(scan);
    return done;
}
