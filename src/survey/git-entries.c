#include "src/survey/git-entries.h"

#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/os/reading.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A notice is STATE/opened/v1-IDENTITY/RANDOM, for the repository with that identity. It holds the
 * workspace, a NUL, and a line for each closed identity. The directory stays, to show that the
 * repository has been open. */
#define NOTICES "%s/opened/v1-%s"
#define NOTICE_MAX (2 * MIB)

enum level { LEVEL_WORKTREES, LEVEL_WORKTREE, LEVEL_MODULES, LEVEL_MODULE };

static bool walk(const struct git_walker *walker, const char *parent, const char *name,
                 enum level level, unsigned depth);

/* A submodule's name may hold slashes, so a directory under `modules` can be just part of one. */
static bool is_module(int directory)
{
    static const char *const signs[] = {"HEAD", "config", "commondir"};
    struct stat info;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (reading_stat_at(directory, signs[i], &info) && !S_ISDIR(info.st_mode))
            return true;
    return false;
}

/* A planted HEAD must not hide the submodules below it, so a submodule's directory is searched too.
 * Git's own directories there are passed over, unless they have a config. False for those. */
static bool level_in_module(int directory, const char *name, enum level *level)
{
    static const char *const gits_own[] = {"objects", "refs", "logs",    "hooks",
                                           "info",    "lfs",  "rr-cache"};
    char config[NAME_MAX + sizeof("/config")];
    struct stat info;
    snprintf(config, sizeof(config), "%s/config", name);
    *level = LEVEL_MODULE;
    if (reading_stat_at(directory, config, &info) ? !S_ISDIR(info.st_mode) : errno == EACCES)
        return true;
    for (size_t i = 0; i < COUNT_OF(gits_own); i++)
        if (strcmp(name, gits_own[i]) == 0)
            return false;
    if (strcmp(name, "worktrees") == 0)
        *level = LEVEL_WORKTREES;
    return true;
}

static bool walk_listing(const struct git_walker *walker, DIR *listing, const char *path,
                         enum level level, bool in_module, unsigned depth)
{
    bool ok = true;
    for (const struct dirent *item; ok && (item = reading_next(listing, path));)
        if (strcmp(item->d_name, ".") != 0 && strcmp(item->d_name, "..") != 0 &&
            item->d_type != DT_REG &&
            (!in_module || level_in_module(dirfd(listing), item->d_name, &level)))
            ok = walk(walker, path, item->d_name, level, depth + 1);
    return ok;
}

static bool walk(const struct git_walker *walker, const char *parent, const char *name,
                 enum level level, unsigned depth)
{
    AUTO_FREE char *path = reading_join(parent, name);
    struct git_entry entry = {.kind = GIT_ENTRY_STRAY, .path = path};
    struct stat info;
    if (!path)
        return false;
    const bool holder = level == LEVEL_WORKTREES || level == LEVEL_MODULES;
    if (holder)
        watch_entry(walker->watch, parent, name);
    if (!reading_stat(path, &info) ? errno == ENOENT : S_ISREG(info.st_mode))
        return true;
    resolve_identity(path, entry.identity);
    errno = 0;
    const int fd = depth > GIT_ENTRY_DEPTH_MAX || access(path, X_OK) != 0
                       ? -1
                       : open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = reading_adopt(fd, path);
    if (!listing)
        return walker->visit(walker->context, &entry) != GIT_WALK_STOP;
    bool ok = true;
    if (holder || (level == LEVEL_MODULE && !is_module(fd))) {
        watch_entry(walker->watch, path, WATCH_ANY_ENTRY);
        ok = walk_listing(walker, listing, path,
                          level == LEVEL_WORKTREES ? LEVEL_WORKTREE : LEVEL_MODULE, false, depth);
    } else {
        const bool module = level == LEVEL_MODULE;
        entry.kind = module ? GIT_ENTRY_MODULE : GIT_ENTRY_WORKTREE;
        const enum git_walk next = walker->visit(walker->context, &entry);
        if (module && next == GIT_WALK_ENTER) {
            watch_entry(walker->watch, path, "modules");
            watch_entry(walker->watch, path, "worktrees");
            ok = walk_listing(walker, listing, path, LEVEL_MODULE, true, depth);
        } else {
            ok = next == GIT_WALK_SKIP || (next == GIT_WALK_ENTER &&
                                           walk(walker, path, "modules", LEVEL_MODULES, depth + 1));
        }
    }
    closedir(listing);
    return ok;
}

bool git_is_submodule(const char *common)
{
    return strstr(common, "/modules/") && strcmp(path_name(common), ".git") != 0;
}

bool git_entries_walk(const struct git_walker *walker, const char *common, const char *data)
{
    if (strcmp(common, data) != 0 || !git_is_submodule(common))
        return walk(walker, common, "worktrees", LEVEL_WORKTREES, 0) &&
               walk(walker, data, "modules", LEVEL_MODULES, 0);
    watch_entry(walker->watch, data, "modules");
    watch_entry(walker->watch, data, "worktrees");
    DIR *listing = reading_open(data);
    const bool ok = listing && walk_listing(walker, listing, data, LEVEL_MODULE, true, 0);
    if (listing)
        closedir(listing);
    return ok;
}

struct search {
    const char *path;
    bool found;
};

static enum git_walk look_for(void *context, const struct git_entry *entry)
{
    struct search *search = context;
    search->found = entry->kind != GIT_ENTRY_STRAY && strcmp(entry->path, search->path) == 0;
    if (search->found)
        return GIT_WALK_STOP;
    return path_below(search->path, entry->path) ? GIT_WALK_ENTER : GIT_WALK_SKIP;
}

bool git_is_entry_of(const char *common, const char *path)
{
    struct search search = {.path = path};
    git_entries_walk(&(struct git_walker){.visit = look_for, .context = &search}, common, common);
    return search.found;
}

bool git_notice_post(struct git_notice *notice, const char *state_dir, const char *common,
                     const char *workspace, const struct strv *closed)
{
    char identity[RESOLVE_IDENTITY_SIZE];
    AUTO_BUF struct buf path = {0};
    AUTO_BUF struct buf text = {0};
    if (!resolve_identity(common, identity))
        return false;
    buf_printf(&path, NOTICES, state_dir, identity);
    if (path.failed || !file_make_directories(path.data))
        return false;
    buf_puts(&path, "/XXXXXX");
    buf_append(&text, workspace, strlen(workspace) + 1);
    for (size_t i = 0; i < closed->count; i++)
        buf_printf(&text, "\n%s\n", closed->items[i]);
    AUTO_CLOSE int fd = path.failed || text.failed ? -1 : mkostemp(path.data, O_CLOEXEC);
    if (fd < 0)
        return false;
    /* Until it is locked and whole, no command has run, and readers pass it over. */
    if (flock(fd, LOCK_EX) != 0 || !fd_write_all(fd, text.data, text.length)) {
        const int error = errno;
        unlink(path.data);
        errno = error;
        return false;
    }
    *notice = (struct git_notice){.path = buf_take(&path), .lock = fd_take(&fd)};
    return true;
}

void git_notice_remove(struct git_notice *notice)
{
    if (!notice->path)
        return;
    unlink(notice->path);
    fd_close(&notice->lock);
    free(notice->path);
    notice->path = NULL;
}

/* With a NULL `checkout`, only the notice of a running job counts. */
static bool notice_opens(const char *path, const char *line, const char *checkout)
{
    AUTO_BUF struct buf text = {0};
    if (!file_read(path, NOTICE_MAX, &text))
        return errno != ENOENT && checkout;
    const size_t length = strlen(buf_text(&text));
    if (length == text.length || strstr(text.data + length + 1, line))
        return false;
    if (checkout)
        return !path_within(checkout, text.data);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0;
}

static bool is_open(const char *state_dir, const char *path, const char *checkout)
{
    char identity[RESOLVE_IDENTITY_SIZE];
    AUTO_FREE char *above = strdup(path);
    AUTO_BUF struct buf line = {0};
    if (!state_dir)
        return false;
    if (!above || !resolve_identity(path, identity))
        return checkout != NULL;
    buf_printf(&line, "\n%s\n", identity);
    bool found = false;
    while (!found && path_climb(above) && resolve_identity(above, identity)) {
        AUTO_BUF struct buf notices = {0};
        buf_printf(&notices, NOTICES, state_dir, identity);
        DIR *listing = notices.failed || line.failed ? NULL : reading_open(notices.data);
        found = checkout && (listing ? !git_is_entry_of(above, path) : errno != ENOENT);
        for (const struct dirent *item;
             !found && listing && (item = reading_next(listing, notices.data));) {
            AUTO_FREE char *notice = reading_join(notices.data, item->d_name);
            found =
                item->d_name[0] != '.' && (!notice || notice_opens(notice, line.data, checkout));
        }
        if (listing)
            closedir(listing);
    }
    return found;
}

bool git_entry_is_pending(const char *state_dir, const char *path)
{
    return is_open(state_dir, path, NULL);
}

bool git_entry_is_unchecked(const char *state_dir, const char *path, const char *checkout)
{
    return is_open(state_dir, path, checkout);
}
