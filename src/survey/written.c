#include "src/survey/written.h"

#include "src/base/path.h"
#include "src/base/sha256.h"
#include "src/base/text.h"
#include "src/os/file.h"
#include "src/os/reading.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARKS "written"
#define BY_IDENTITY "v1-" /* the version of that form of name */

static const struct {
    enum written_kind kind;
    const char *suffix;
} suffixes[] = {{WRITTEN_BUT_GIT, ""},
                {WRITTEN_AS_REPOSITORY, ".git"},
                {WRITTEN_WHOLE, ".all"},
                {WRITTEN_AS_ENTRY, ".entry"},
                {WRITTEN_AS_FILE, ".file"}};

/* Adds the marks that would record the directory as any of `kinds`. A device's number can change
 * at a reboot, so it counts only on a file system that keeps no birth times. */
static void add_marks(struct strv *marks, const char *state_dir, const struct fact *directory,
                      unsigned kinds)
{
    char hash[SHA256_HEX_SIZE];
    sha256_hex(directory->path, strlen(directory->path), hash);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (!(kinds & suffixes[i].kind))
            continue;
        strv_addf(marks, "%s/" MARKS "/%.32s%s", state_dir, hash, suffixes[i].suffix);
        strv_addf(marks, "%s/" MARKS "/%s%" PRIx64 "-%" PRIx64 "%s", state_dir,
                  directory->born ? BY_IDENTITY : "v1d-", directory->inode,
                  directory->born ? directory->born : directory->device, suffixes[i].suffix);
    }
}

bool written_record(const char *state_dir, const struct fact *directory, enum written_kind kind)
{
    AUTO_STRV struct strv marks = {0};
    AUTO_FREE char *holder = path_join(state_dir, MARKS);
    add_marks(&marks, state_dir, directory, kind);
    bool ok = holder && !marks.failed && file_make_directories(holder);
    for (size_t i = 0; ok && i < marks.count; i++)
        ok = symlink(directory->path, marks.items[i]) == 0 || errno == EEXIST;
    return ok;
}

/* The kinds of directory in which commands could write `relative`. What they can add to a
 * repository's `worktrees` and `modules` is accounted for in git-entries.h. */
static unsigned kinds_that_open(const char *relative)
{
    unsigned kinds = WRITTEN_ANY | WRITTEN_AS_ENTRY;
    if (strcmp(relative, ".git") == 0)
        kinds &= ~(unsigned)WRITTEN_BUT_GIT;
    for (const char *const *name = facts_git_settings; *name; name++)
        if (path_within(relative, *name))
            kinds &= ~(unsigned)WRITTEN_AS_REPOSITORY;
    return kinds;
}

/* In doubt, true. */
static bool any_exists(const struct strv *marks)
{
    struct stat info;
    for (size_t i = 0; i < marks->count; i++)
        if (lstat(marks->items[i], &info) == 0 || errno != ENOENT)
            return true;
    return marks->failed;
}

bool written_covers(const char *state_dir, const char *path, unsigned kinds)
{
    AUTO_STRV struct strv marks = {0};
    AUTO_FREE char *above = strdup(path);
    while (above && path_climb(above) && above[1]) {
        AUTO_FOUND struct found now = {0};
        struct error err;
        if (!resolve_path(NULL, NULL, above, &now, &err))
            return true;
        const struct fact directory = {
            .path = above, .device = now.device, .inode = now.inode, .born = now.born};
        add_marks(&marks, state_dir, &directory, kinds & kinds_that_open(path + strlen(above) + 1));
    }
    return !above || any_exists(&marks);
}

bool written_itself(const char *state_dir, const struct found *place)
{
    AUTO_STRV struct strv marks = {0};
    const struct fact fact = {
        .path = place->path, .device = place->device, .inode = place->inode, .born = place->born};
    add_marks(&marks, state_dir, &fact, WRITTEN_ANY | WRITTEN_AS_FILE);
    return any_exists(&marks);
}

void written_prune(const char *state_dir)
{
    AUTO_FREE char *marks = path_join(state_dir, MARKS);
    DIR *listing = marks ? reading_open(marks) : NULL;
    if (!listing)
        return;
    struct stat info;
    for (const struct dirent *entry; (entry = reading_next(listing, marks));)
        if (!text_starts_with(entry->d_name, BY_IDENTITY) &&
            fstatat(dirfd(listing), entry->d_name, &info, 0) != 0 && errno == ENOENT)
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void written_prune_some(const char *state_dir, bool (*may_go)(const char *path, void *context),
                        void *context)
{
    AUTO_FREE char *marks = path_join(state_dir, MARKS);
    AUTO_STRV struct strv identified = {0};
    char path[PATH_MAX];
    DIR *listing = marks ? reading_open(marks) : NULL;
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = reading_next(listing, marks));) {
        const ssize_t length = readlinkat(dirfd(listing), entry->d_name, path, sizeof(path));
        if (length > 0 && text_starts_with(entry->d_name, BY_IDENTITY))
            strv_addf(&identified, "%.*s", (int)length, path);
    }
    if (identified.count > 0)
        qsort(identified.items, identified.count, sizeof(char *), compare_paths);
    rewinddir(listing);
    for (const struct dirent *entry;
         identified.count > 0 && (entry = reading_next(listing, marks));) {
        const ssize_t length = readlinkat(dirfd(listing), entry->d_name, path, sizeof(path) - 1);
        if (length <= 0 || entry->d_name[0] == 'v') /* a hash is in hexadecimal */
            continue;
        path[length] = '\0';
        if (bsearch(&(char *){path}, identified.items, identified.count, sizeof(char *),
                    compare_paths) &&
            may_go(path, context))
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
}
