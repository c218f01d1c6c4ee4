/* Finds what changed from file status alone, on several threads. No content is read, and no
 * directory that holds only directories and is unchanged. */
#include "src/index/internal.h"

#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/os/thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

struct check {
    struct directory *directory;
    bool differs; /* in its files */
};

struct comparison {
    int root;
    bool files;
    struct check *checks;
};

static void gather(struct directory *directory, struct buf *checks)
{
    if (!directory->listed)
        return;
    buf_append(checks, &(struct check){directory, false}, sizeof(struct check));
    for (size_t i = 0; i < directory->count; i++)
        gather(directory->children[i], checks);
}

/* Changes if any file's stamp does. A subdirectory has a digest of its own. 0 if it is unsure. */
static uint64_t digest_files(int root, const char *path, uint64_t digest)
{
    AUTO_CLOSE int fd = openat(root, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return 0;
    fd_take(&fd);
    for (const struct dirent *entry; digest && (errno = 0, entry = readdir(listing));) {
        struct stat info;
        if (entry->d_type == DT_DIR)
            continue;
        if (fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0)
            digest = 0;
        else if (!S_ISDIR(info.st_mode))
            digest = file_changed_just_now(&info) ? 0 : digest * 0x100000001b3 + file_stamp(&info);
    }
    const bool whole = errno == 0;
    closedir(listing);
    return whole ? digest : 0;
}

static void check_one(void *context, size_t index)
{
    const struct comparison *comparison = context;
    struct check *check = &comparison->checks[index];
    struct directory *directory = check->directory;
    AUTO_FREE char *relative = directory_relative(directory);
    const char *path = relative && !*relative ? "." : relative;
    struct stat info;
    const bool known = path && fstatat(comparison->root, path, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
                       !file_changed_just_now(&info);
    const uint64_t stamp = known ? file_stamp(&info) : 0;
    if (!stamp || stamp != directory->stamp)
        directory->mark.stale = true;
    if (!comparison->files || directory->mark.level == NOTIFY_LISTING)
        return;
    const bool reads = stamp && directory->mark.level == NOTIFY_FILES &&
                       (directory->has_files || stamp != directory->stamp);
    const uint64_t digest = reads ? digest_files(comparison->root, path, stamp) : stamp;
    check->differs = !digest || digest != directory->digest;
    directory->digest = digest;
}

void tree_compare(struct tree *tree, struct strv *changed)
{
    AUTO_BUF struct buf checks = {0};
    gather(tree->top, &checks);
    struct comparison comparison = {tree_descriptor(tree), changed != NULL, (void *)checks.data};
    if (checks.failed || comparison.root < 0) {
        directory_forget(tree, tree->top);
        return;
    }
    const size_t count = checks.length / sizeof(struct check);
    thread_for_each(count, check_one, &comparison);
    for (size_t i = 0; changed && i < count; i++)
        if (comparison.checks[i].differs)
            strv_adopt(changed, directory_relative(comparison.checks[i].directory));
}
