#include "src/undo/git-index.h"

#include "src/base/text.h"
#include "src/os/fd.h"
#include "src/undo/contents.h"

#include <fcntl.h>
#include <git2.h>
#include <stdio.h>
#include <unistd.h>

#define AUTO_INDEX CLEANUP(free_index)

static void free_index(git_index **index)
{
    git_index_free(*index);
}

static git_index *open_index(int fd)
{
    char name[32];
    git_index *index = NULL;
    snprintf(name, sizeof(name), "/dev/fd/%d", fd);
    git_libgit2_init();
    return lseek(fd, 0, SEEK_SET) == 0 && git_index_open(&index, name) == 0 ? index : NULL;
}

/* The entries are sorted, so a directory is new unless the entry before was in it too. */
void git_index_directories(int fd, const char *prefix, unsigned depth, struct strv *directories)
{
    AUTO_INDEX git_index *index = open_index(fd);
    const char *previous = "";
    for (size_t i = 0; index && i < git_index_entrycount(index); i++) {
        const char *path = git_index_get_byindex(index, i)->path;
        if (!text_starts_with(path, prefix))
            continue;
        path += strlen(prefix);
        unsigned level = 0;
        for (const char *slash = path; level <= depth && (slash = strchr(slash, '/'));
             slash++, level++)
            if (strncmp(previous, path, (size_t)(slash - path) + 1) != 0)
                strv_adopt(directories, strndup(path, (size_t)(slash - path)));
        previous = path;
    }
}

static git_index *load_index(struct store *store, const struct entry *entry)
{
    AUTO_CLOSE int fd =
        S_ISREG(entry->mode) && entry_is_saved(entry)
            ? openat(store->lock, "index", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)
            : -1;
    unlinkat(store->lock, "index", 0);
    return fd >= 0 && contents_load(store, entry, GIT_INDEX_MAX, fd, NULL) ? open_index(fd) : NULL;
}

bool git_index_same(struct store *store, const struct entry *a, const struct entry *b)
{
    AUTO_INDEX git_index *left = load_index(store, a);
    AUTO_INDEX git_index *right = load_index(store, b);
    bool same = left && right && git_index_entrycount(left) == git_index_entrycount(right);
    for (size_t i = 0; same && i < git_index_entrycount(left); i++) {
        const git_index_entry *one = git_index_get_byindex(left, i);
        const git_index_entry *other = git_index_get_byindex(right, i);
        same = strcmp(one->path, other->path) == 0 && git_oid_equal(&one->id, &other->id) &&
               one->mode == other->mode && one->flags == other->flags &&
               one->flags_extended == other->flags_extended;
    }
    return same;
}
