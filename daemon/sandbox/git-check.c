#include "daemon/sandbox/git-check.h"

#include "daemon/core/host.h"
#include "src/base/path.h"
#include "src/enforce/evict.h"
#include "src/enforce/git-copy.h"
#include "src/os/file.h"
#include "src/os/reading.h"
#include "src/plan/layout.h"
#include "src/survey/git-entries.h"
#include "src/survey/made.h"
#include "src/survey/written.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SWEEP_DEPTH_MAX 64

struct check {
    const struct strv *closed;
    const struct facts *facts;
    struct findings *findings;
};

static enum git_walk evict(const struct check *check, const char *path)
{
    evict_setting(path, this_host->own.state_dir, check->findings);
    return GIT_WALK_SKIP;
}

/* Reads a regular file that has no other name, without its line end. */
static bool read_line(const char *directory, const char *name, struct buf *text)
{
    AUTO_FREE char *path = reading_join(directory, name);
    struct stat info;
    if (!path || !reading_stat(path, &info) || !S_ISREG(info.st_mode) || info.st_nlink > 1 ||
        !file_read(path, PATH_MAX, text) || strlen(buf_text(text)) != text->length)
        return false;
    while (text->length > 0 && strchr("\r\n", text->data[text->length - 1]))
        buf_truncate(text, text->length - 1);
    return true;
}

static bool is_missing(const char *directory, const char *name)
{
    AUTO_FREE char *path = reading_join(directory, name);
    struct stat info;
    return path && !reading_stat(path, &info) && errno == ENOENT;
}

/* Whether it is a real directory with at most the hooks that git never runs. */
static bool holds_only_samples(const char *path)
{
    struct stat info;
    DIR *listing = reading_stat(path, &info) && S_ISDIR(info.st_mode) ? reading_open(path) : NULL;
    bool only = listing != NULL;
    for (const struct dirent *item; only && (item = reading_next(listing, path));) {
        const char *extension = strrchr(item->d_name, '.');
        only = extension && (!extension[1] || strcmp(extension, ".sample") == 0);
    }
    if (listing)
        closedir(listing);
    return only;
}

/* Leaves alone what means the same as its absence, as another job's placeholders do. */
static void evict_settings(const struct check *check, const struct git_entry *entry)
{
    static const char *const names[] = {"config.worktree", "hooks", ".git", "commondir"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = reading_join(entry->path, names[i]);
        AUTO_BUF struct buf text = {0};
        const bool common = strcmp(names[i], "commondir") == 0;
        const bool harmless = read_line(entry->path, names[i], &text)
                                  ? strcmp(buf_text(&text), common ? "." : "") == 0
                                  : path && holds_only_samples(path);
        if (path && !harmless && !(common && entry->kind == GIT_ENTRY_WORKTREE))
            evict(check, path);
    }
}

/* Whether a job could commit in `checkout` already, and it is no protected part of the workspace.
 */
static bool is_in_workspace(const struct check *check, const struct found *checkout)
{
    const struct fact *decider = layout_decider(check->facts, checkout->path);
    return checkout->hops.count == 0 && path_below(checkout->path, check->facts->workspace) &&
           decider && decider->role == FACT_WRITABLE;
}

static bool follow(const struct git_entry *entry, const struct buf *pointer, struct found *found)
{
    struct error err;
    AUTO_FREE char *path = reading_join(entry->path, buf_text(pointer));
    return path && resolve_path(NULL, NULL, path, found, &err);
}

static bool record_as_written(const struct git_entry *entry)
{
    AUTO_FOUND struct found found = {0};
    struct error err;
    return resolve_path(NULL, NULL, entry->path, &found, &err) &&
           written_record(this_host->own.state_dir,
                          &(struct fact){.path = found.path,
                                         .device = found.device,
                                         .inode = found.inode,
                                         .born = found.born},
                          WRITTEN_AS_ENTRY);
}

static enum git_walk check_worktree(const struct check *check, const struct git_entry *entry)
{
    AUTO_BUF struct buf common = {0};
    AUTO_BUF struct buf pointer = {0};
    AUTO_FOUND struct found checkout = {0};
    /* Git locks an entry while it fills it. Without a HEAD it is no repository yet. */
    if (is_missing(entry->path, "commondir") && is_missing(entry->path, "HEAD") &&
        !is_missing(entry->path, "locked"))
        return record_as_written(entry) ? GIT_WALK_ENTER : evict(check, entry->path);
    if (!read_line(entry->path, "commondir", &common) || strcmp(buf_text(&common), "../..") != 0 ||
        !read_line(entry->path, "gitdir", &pointer) ||
        strcmp(path_name(buf_text(&pointer)), ".git") != 0)
        return evict(check, entry->path);
    buf_truncate(&pointer, pointer.length - strlen(".git"));
    if (!follow(entry, &pointer, &checkout))
        return evict(check, entry->path);
    const bool inside = is_in_workspace(check, &checkout);
    if (!inside && !record_as_written(entry))
        return evict(check, entry->path);
    /* One in the sandbox's own /tmp is gone, and a later command may prune it. */
    if (inside || checkout.kind == FILE_MISSING)
        made_record(this_host->own.state_dir, entry->path);
    return GIT_WALK_ENTER;
}

static enum git_walk check_module(const struct check *check, const struct git_entry *entry)
{
    AUTO_FREE char *config = reading_join(entry->path, "config");
    AUTO_BUF struct buf pointer = {0};
    AUTO_FOUND struct found checkout = {0};
    if (!config || !git_copy_filter(config, &pointer, check->findings)) {
        evict(check, config ? config : entry->path);
        return GIT_WALK_ENTER;
    }
    /* A later checkout writes wherever core.worktree says. */
    if (pointer.length > 0 &&
        (!follow(entry, &pointer, &checkout) || !is_in_workspace(check, &checkout) ||
         path_in_repository(checkout.path)))
        evict(check, config);
    return GIT_WALK_ENTER;
}

static enum git_walk visit(void *context, const struct git_entry *entry)
{
    const struct check *check = context;
    /* The survey has closed what lies in another worktree's entry. */
    if (strv_contains(check->closed, entry->identity))
        return entry->kind == GIT_ENTRY_MODULE ? GIT_WALK_ENTER : GIT_WALK_SKIP;
    if (entry->kind == GIT_ENTRY_STRAY)
        return evict(check, entry->path);
    evict_settings(check, entry);
    return entry->kind == GIT_ENTRY_MODULE ? check_module(check, entry)
                                           : check_worktree(check, entry);
}

static bool could_write(const struct check *check, const char *path)
{
    char identity[RESOLVE_IDENTITY_SIZE];
    const struct fact *decider = layout_decider(check->facts, path);
    return decider && decider->role == FACT_WRITABLE && resolve_identity(path, identity) &&
           !strv_contains(check->closed, identity);
}

static bool is_repository(const char *path)
{
    return !is_missing(path, "HEAD") &&
           (!is_missing(path, "commondir") ||
            (!is_missing(path, "objects") && !is_missing(path, "refs")));
}

/* `.gitmodules` can name any directory below `modules` as a submodule's, even one among another's
 * objects. So no repository may lie there but the entries, which have been checked. */
static void sweep(const struct check *check, const char *common, const char *parent,
                  const char *name, unsigned depth)
{
    AUTO_FREE char *path = reading_join(parent, name);
    struct stat info;
    if (!path || !reading_stat(path, &info))
        return;
    if (S_ISLNK(info.st_mode) && could_write(check, path)) {
        AUTO_BUF struct buf message = {0};
        buf_printf(&message,
                   "git may take what the symlink %s leads to for a submodule, and run its hooks; "
                   "remove it unless it is yours",
                   path);
        findings_warn(check->findings, "unprotected", buf_text(&message));
    }
    if (!S_ISDIR(info.st_mode))
        return;
    DIR *listing = depth > SWEEP_DEPTH_MAX || access(path, X_OK) != 0 ? NULL : reading_open(path);
    if ((!listing || (depth > 0 && is_repository(path) && !git_is_entry_of(common, path))) &&
        could_write(check, path))
        evict(check, path);
    else
        for (const struct dirent *item; listing && (item = reading_next(listing, path));)
            if (item->d_type != DT_REG && strcmp(item->d_name, ".") != 0 &&
                strcmp(item->d_name, "..") != 0)
                sweep(check, common, path, item->d_name, depth + 1);
    if (listing)
        closedir(listing);
}

/* A command may have closed the repository in order to keep what it planted there. */
static void open_up(const char *directory)
{
    struct stat info;
    if (reading_stat(directory, &info) && S_ISDIR(info.st_mode) && (~info.st_mode & S_IRWXU))
        file_open_to_owner(AT_FDCWD, directory, info.st_mode);
}

void git_check_entries(const char *common, const char *data, const struct strv *closed,
                       const struct facts *facts, struct findings *findings)
{
    struct check check = {.closed = closed, .facts = facts, .findings = findings};
    open_up(common);
    if (!git_entries_walk(&(struct git_walker){.visit = visit, .context = &check}, common, data))
        findings_warn(findings, "unprotected",
                      "the repository's new worktrees and submodules could not be checked; look "
                      "at their config and hooks before you run git there");
    if (git_is_submodule(common)) {
        sweep(&check, common, "/", common, 0);
    } else {
        sweep(&check, common, common, "modules", 0);
        sweep(&check, common, common, "worktrees", 0);
    }
}

void git_check_clone(const char *path, const struct strv *closed, const struct facts *facts,
                     struct findings *findings)
{
    struct check check = {.closed = closed, .facts = facts, .findings = findings};
    open_up(path);
    visit(&check, &(struct git_entry){.kind = GIT_ENTRY_MODULE, .path = path});
    git_check_entries(path, path, closed, facts, findings);
}
