#include "src/enforce/placeholder.h"

#include "src/base/path.h"
#include "src/base/sha256.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A record is empty, or says "LENGTH PATH": sbx made PATH, and its parents from that length on.
 * A file's text follows, after a NUL. */

#define TEXT_MAX 16

/* Where no record can be written, as on a full disk, the placeholder itself is marked: its mtime is
 * this second, and the length in microseconds. Filling it wipes the mark. */
#define MARK_V1_SECONDS 1000000001
#define NS_PER_US 1000
#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

static int open_record(const char *path)
{
    for (;;) {
        struct stat info;
        AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (fd < 0 || flock(fd, LOCK_SH) != 0 || fstat(fd, &info) != 0)
            return -1;
        if (info.st_nlink > 0)
            return fd_take(&fd);
    }
}

static void remove_made(char *path, const char *text, size_t made)
{
    if (made > 0 && text && file_is_placeholder(path, text))
        unlink(path);
    while (made > 0 && strlen(path) >= made && (rmdir(path) == 0 || errno == ENOENT))
        *strrchr(path, '/') = '\0';
}

/* Returns whether it was unused. */
static bool clear_if_unused(int record, const char *record_path)
{
    char text[PATH_MAX + TEXT_MAX + 32] = {0};
    struct stat info;
    if (flock(record, LOCK_EX | LOCK_NB) != 0 || fstat(record, &info) != 0 || info.st_nlink == 0)
        return false;
    char *path = NULL;
    const ssize_t length = pread(record, text, sizeof(text) - 1, 0);
    const size_t made = length > 0 ? strtoul(text, &path, 10) : 0;
    const size_t line = strlen(text);
    if (made && path[0] == ' ' && path[1] == '/')
        remove_made(path + 1, line < (size_t)length ? text + line + 1 : NULL, made);
    unlink(record_path);
    return true;
}

/* Of two lengths of what was made, the one that reaches further up. 0 stands for nothing. */
static size_t outermost(size_t a, size_t b)
{
    return a == 0 || (b != 0 && b < a) ? b : a;
}

static size_t recorded_length(int record)
{
    char head[16] = {0};
    return record >= 0 && pread(record, head, sizeof(head) - 1, 0) > 0 ? strtoul(head, NULL, 10)
                                                                       : 0;
}

/* A record only ever widens: a parent that is there already may be another user's work. */
static void write_record(struct placeholder *placeholder, size_t length)
{
    const size_t made =
        outermost(length, outermost(placeholder->made, recorded_length(placeholder->record)));
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%04zu %s", made, placeholder->path);
    if (placeholder->text) {
        buf_putc(&text, '\0');
        buf_puts(&text, placeholder->text);
    }
    placeholder->made = made;
    placeholder->unrecorded =
        placeholder->record < 0 || text.failed ||
        pwrite(placeholder->record, text.data, text.length, 0) != (ssize_t)text.length;
}

static void mark(const struct placeholder *placeholder)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {MARK_V1_SECONDS, (long)placeholder->made * NS_PER_US}};
    utimensat(AT_FDCWD, placeholder->path, times, AT_SYMLINK_NOFOLLOW);
}

/* A command can forge a mark, so one that reaches up to the root is ignored. */
static void adopt_if_marked(struct placeholder *placeholder)
{
    struct stat info;
    if (lstat(placeholder->path, &info) == 0 && info.st_mtim.tv_sec == MARK_V1_SECONDS &&
        (size_t)info.st_mtim.tv_nsec / NS_PER_US > placeholder->root)
        write_record(placeholder, (size_t)info.st_mtim.tv_nsec / NS_PER_US);
}

/* The file appears whole, since a reader could take an empty one for damage. */
static bool make_file(const char *path, const char *text)
{
    AUTO_BUF struct buf draft = {0};
    buf_printf(&draft, "%s.XXXXXX", path);
    AUTO_CLOSE int fd = draft.failed ? -1 : mkostemp(draft.data, O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool made =
        fchmod(fd, 0644) == 0 && fd_write_all(fd, text, strlen(text)) &&
        (link(draft.data, path) == 0 || (errno == EPERM && rename(draft.data, path) == 0));
    const int error = errno;
    unlink(draft.data);
    errno = error;
    return made;
}

/* Returns 0 or an errno. `path` is cut and mended in place. */
static int make(struct placeholder *placeholder, char *path, bool *recorded)
{
    struct stat info;
    if (lstat(path, &info) == 0)
        return 0;
    char *slash = strrchr(path, '/');
    if (errno != ENOENT || slash == path)
        return errno;
    *slash = '\0';
    const int error = make(placeholder, path, recorded);
    const bool theirs = lstat(path, &info) == 0 && info.st_uid != geteuid();
    *slash = '/';
    if (error)
        return error;
    if (!*recorded)
        write_record(placeholder, strlen(path));
    *recorded = true;
    const bool file = placeholder->text && strcmp(path, placeholder->path) == 0;
    if ((file ? make_file(path, placeholder->text) : mkdir(path, 0755) == 0) || errno == EEXIST)
        return 0;
    /* What sbxd cannot create, a command cannot either, unless it may chmod the parent. */
    return errno == EROFS || (errno == EACCES && theirs) ? 0 : errno;
}

bool placeholder_renew(struct placeholder *placeholder, struct error *err)
{
    AUTO_FREE char *path = strdup(placeholder->path);
    bool recorded = false;
    const int error = path ? make(placeholder, path, &recorded) : ENOMEM;
    if (!error && !recorded)
        adopt_if_marked(placeholder);
    else if (!error && placeholder->unrecorded)
        mark(placeholder);
    return !error || error_set(err, ERROR_EXECUTION,
                               "cannot create the placeholder that keeps %s from being "
                               "planted: %s; mend that, or use read_only",
                               placeholder->path, strerror(error));
}

bool placeholder_take(const char *state_dir, const char *path, size_t root, const char *text,
                      struct placeholder *placeholder, struct error *err)
{
    char hash[SHA256_HEX_SIZE];
    sha256_hex(path, strlen(path), hash);
    *placeholder = (struct placeholder){
        .path = strdup(path), .text = text ? strdup(text) : NULL, .record = -1, .root = root};
    if (!placeholder->path || (text && !placeholder->text)) {
        placeholder_release(placeholder);
        return error_no_memory(err);
    }
    AUTO_FREE char *records = state_dir ? path_join(state_dir, "guards") : NULL;
    placeholder->record_path =
        records && file_make_directories(records) ? path_join(records, hash) : NULL;
    if (placeholder->record_path)
        placeholder->record = open_record(placeholder->record_path);
    if (placeholder_renew(placeholder, err))
        return true;
    placeholder_release(placeholder);
    return false;
}

void placeholder_release(struct placeholder *placeholder)
{
    if (placeholder->record >= 0 && placeholder->record_path) {
        flock(placeholder->record, LOCK_UN);
        if (clear_if_unused(placeholder->record, placeholder->record_path) &&
            placeholder->unrecorded)
            remove_made(placeholder->path, placeholder->text, placeholder->made);
        /* A child that is being spawned may hold a copy of the descriptor for a moment. */
        flock(placeholder->record, LOCK_UN);
    } else {
        remove_made(placeholder->path, placeholder->text, placeholder->made);
    }
    fd_close(&placeholder->record);
    free(placeholder->path);
    free(placeholder->text);
    free(placeholder->record_path);
    *placeholder = (struct placeholder){.record = -1};
}

void placeholder_sweep(const char *state_dir)
{
    AUTO_FREE char *records = path_join(state_dir, "guards");
    DIR *listing = records ? opendir(records) : NULL;
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        AUTO_FREE char *path = entry->d_name[0] == '.' ? NULL : path_join(records, entry->d_name);
        AUTO_CLOSE int record = path ? open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC) : -1;
        if (record >= 0) {
            clear_if_unused(record, path);
            flock(record, LOCK_UN);
        }
    }
    closedir(listing);
}
