#include "src/enforce/git-copy.h"

#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/policy/git-config.h"
#include "src/policy/git-merge.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CAUTIOUSLY (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

#define LOCK_TRIES 100
#define LOCK_PAUSE_US 10000
#define NAMES_MAX 20 /* in one warning */

/* Fails unless it is a regular file with one name, no NUL and at most GIT_COPY_MAX bytes. */
static bool read_config(int fd, struct buf *text)
{
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0 || !S_ISREG(info.st_mode) || info.st_nlink > 1 ||
        info.st_size > (off_t)GIT_COPY_MAX)
        return false;
    const size_t size = (size_t)info.st_size;
    char *room = buf_reserve(text, size + 1);
    if (!room || pread(fd, room, size + 1, 0) != (ssize_t)size)
        return false;
    buf_commit(text, size);
    return strlen(buf_text(text)) == size;
}

static bool read_at(int directory, const char *name, struct buf *text)
{
    AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | CAUTIOUSLY);
    return read_config(fd, text);
}

static bool same_text(const struct buf *a, const struct buf *b)
{
    return strcmp(buf_text(a), buf_text(b)) == 0;
}

/* Writes in place: a rename would take the file's read-only mount off in every other sandbox, at a
 * moment of a command's choosing. The part that grows goes first, as blank lines, so that a full
 * disk leaves the old settings whole. */
static bool overwrite(int fd, const struct buf *old, const struct buf *text)
{
    AUTO_BUF struct buf padded = {0};
    const size_t size = old->length > text->length ? old->length : text->length;
    while (!padded.failed && padded.length < size)
        buf_putc(&padded, '\n');
    const size_t growth = size - old->length;
    if (padded.failed || pwrite(fd, padded.data, growth, (off_t)old->length) != (ssize_t)growth)
        return false;
    if (text->length > 0)
        memcpy(padded.data, text->data, text->length);
    return pwrite(fd, padded.data, size, 0) == (ssize_t)size &&
           ftruncate(fd, (off_t)text->length) == 0;
}

static void keep_as_base(struct git_copy *copy, struct buf *text)
{
    buf_free(&copy->base);
    copy->base = *text;
    *text = (struct buf){0};
}

bool git_copy_refresh(struct git_copy *copy, int directory)
{
    char lock_name[sizeof(copy->name) + sizeof(".lock")];
    AUTO_BUF struct buf real = {0};
    AUTO_BUF struct buf held = {0};
    AUTO_CLOSE int parent = file_open_parent(copy->path);
    if (!read_at(parent, path_name(copy->path), &real) ||
        (copy->written && same_text(&real, &copy->base)))
        return copy->written;
    snprintf(lock_name, sizeof(lock_name), "%s.lock", copy->name);
    if (!copy->written)
        unlinkat(directory, lock_name, 0);
    AUTO_CLOSE int lock =
        openat(directory, lock_name, O_WRONLY | O_CREAT | O_EXCL | CAUTIOUSLY, 0600);
    if (lock < 0)
        return copy->written;
    if ((copy->written && read_at(directory, copy->name, &held) &&
         !same_text(&held, &copy->base)) ||
        !fd_write_all(lock, buf_text(&real), real.length) ||
        renameat(directory, lock_name, directory, copy->name) != 0) {
        unlinkat(directory, lock_name, 0);
        return copy->written;
    }
    keep_as_base(copy, &real);
    return copy->written = true;
}

static void warn_of_dropped(struct findings *findings, const char *path, const struct strv *dropped)
{
    AUTO_BUF struct buf message = {0};
    if (dropped->count == 0)
        return;
    buf_printf(&message, "these settings were not saved in %s: ", path);
    for (size_t i = 0; i < min_size(dropped->count, NAMES_MAX); i++)
        buf_printf(&message, "%s%.200s", i ? ", " : "", dropped->items[i]);
    if (dropped->count > NAMES_MAX)
        buf_printf(&message, " and %zu more", dropped->count - NAMES_MAX);
    buf_puts(&message, ". A command can change only harmless ones, such as a branch's upstream, "
                       "that nobody else has changed meanwhile; set them outside the sandbox, or "
                       "for one command with `git -c`");
    findings_warn(findings, "git_config", buf_text(&message));
}

static int take_lock(int parent)
{
    for (int tries = 0;; tries++) {
        const int lock =
            openat(parent, "config.lock", O_WRONLY | O_CREAT | O_EXCL | CAUTIOUSLY, 0600);
        if (lock >= 0 || errno != EEXIST || tries == LOCK_TRIES)
            return lock;
        usleep(LOCK_PAUSE_US);
    }
}

/* Returns why nothing was saved, or NULL. */
static const char *save(const char *path, const struct buf *base, const struct buf *changed,
                        struct strv *dropped)
{
    AUTO_BUF struct buf current = {0};
    AUTO_BUF struct buf merged = {0};
    AUTO_CLOSE int parent = file_open_parent(path);
    AUTO_CLOSE int lock = parent < 0 ? -1 : take_lock(parent);
    if (lock < 0)
        return errno == EEXIST ? "config.lock exists; if no git is running, remove it"
                               : strerror(errno);
    const char *fault = NULL;
    AUTO_CLOSE int fd = openat(parent, "config", O_RDWR | CAUTIOUSLY);
    if (!read_config(fd, &current))
        fault = fd < 0 ? strerror(errno) : "it is no longer a plain file of at most 1 MiB";
    else if (!git_merge(buf_text(base), buf_text(changed), buf_text(&current), &merged, dropped))
        fault = "it or the command's copy is malformed";
    else if (!same_text(&merged, &current) && !overwrite(fd, &current, &merged))
        fault = strerror(errno);
    unlinkat(parent, "config.lock", 0);
    return fault;
}

void git_copy_merge(struct git_copy *copy, int directory, const char *path,
                    struct findings *findings)
{
    AUTO_BUF struct buf changed = {0};
    AUTO_BUF struct buf message = {0};
    AUTO_STRV struct strv dropped = {0};
    const char *fault = "the command's copy is not a text file of at most 1 MiB";
    if (!copy->written)
        return;
    if (read_at(directory, copy->name, &changed)) {
        fault =
            same_text(&changed, &copy->base) ? NULL : save(path, &copy->base, &changed, &dropped);
        keep_as_base(copy, &changed);
    } else {
        copy->written = false;
    }
    if (!fault) {
        warn_of_dropped(findings, path, &dropped);
        return;
    }
    buf_printf(&message, "no change to %s was saved: %s", path, fault);
    findings_warn(findings, "git_config", buf_text(&message));
}

bool git_copy_filter(const char *path, struct buf *worktree, struct findings *findings)
{
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf kept = {0};
    AUTO_STRV struct strv dropped = {0};
    AUTO_CLOSE int parent = file_open_parent(path);
    AUTO_CLOSE int fd = openat(parent, path_name(path), O_RDWR | CAUTIOUSLY);
    /* It is rewritten even if nothing is dropped, so that git reads only what was understood. */
    if (!read_config(fd, &text) || !git_filter_clone(buf_text(&text), &kept, &dropped) ||
        (!same_text(&text, &kept) && !overwrite(fd, &text, &kept)))
        return false;
    warn_of_dropped(findings, path, &dropped);
    git_config_get(buf_text(&kept), "core.worktree", worktree);
    return !worktree->failed;
}

#ifndef __linux__
int git_copy_mount(int namespace, const struct git_copy *copies, size_t count, bool *fresh)
{
    (void)namespace, (void)copies, (void)count;
    *fresh = false;
    errno = ENOSYS;
    return -1;
}
#endif
