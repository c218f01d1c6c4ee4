#include "daemon/core/grants-file.h"

#include "daemon/core/host.h"
#include "src/base/json.h"
#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/policy/remembered.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define STAMP_OF_NO_FILE 1
#define LOCK_TRIES 500
#define LOCK_PAUSE_NS 10000000

static char *in_state(const char *name)
{
    return this_host->own.state_dir ? path_join(this_host->own.state_dir, name) : NULL;
}

char *grants_file_path(void)
{
    return in_state("grants.json");
}

static uint64_t stamp_of(const char *path)
{
    struct stat info;
    if (!path || lstat(path, &info) != 0)
        return !path || errno == ENOENT || errno == ENOTDIR ? STAMP_OF_NO_FILE : 0;
    return file_changed_just_now(&info) ? 0 : file_stamp(&info);
}

/* Only the state directory is kept from sandboxes, so the file may have no other name. */
static json_t *load(const char *path, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    struct stat info;
    if (!path || stamp_of(path) == STAMP_OF_NO_FILE)
        return json_object();
    const bool linked = lstat(path, &info) == 0 &&
                        (S_ISLNK(info.st_mode) || (S_ISREG(info.st_mode) && info.st_nlink > 1));
    if (linked || !file_read(path, REMEMBERED_FILE_MAX, &text)) {
        error_format(err, ERROR_EXECUTION, "%s: %s; it must be a plain file of at most 1 MiB", path,
                     linked ? "it is a link, which a command might write through"
                            : strerror(errno));
        return NULL;
    }
    const unsigned failures = json_failures();
    AUTO_JSON json_t *workspaces = remembered_parse(&(struct field_source){
        .err = err, .file = path, .text = buf_text(&text), .length = text.length});
    return json_failures() == failures || error_no_memory(err) ? json_incref(workspaces) : NULL;
}

void grants_file_read(struct grants_reading *out)
{
    static pthread_mutex_t order = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t serial;
    AUTO_FREE char *path = grants_file_path();
    if (out->stamp && out->stamp == stamp_of(path))
        return;
    pthread_mutex_lock(&order);
    out->serial = ++serial;
    out->stamp = stamp_of(path);
    out->workspaces = load(path, &out->err);
    /* The cause may pass while the file stays the same. */
    if (!out->workspaces)
        out->stamp = 0;
    pthread_mutex_unlock(&order);
}

static int take_lock(void)
{
    AUTO_FREE char *path = in_state("grants.lock");
    AUTO_CLOSE int fd = path && file_make_directories(this_host->own.state_dir)
                            ? open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)
                            : -1;
    for (int tries = 0; fd >= 0 && tries < LOCK_TRIES; tries++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0)
            return fd_take(&fd);
        if (errno != EWOULDBLOCK)
            break;
        nanosleep(&(struct timespec){.tv_nsec = LOCK_PAUSE_NS}, NULL);
    }
    return -1;
}

static bool fail_to_write(const char *path, struct error *err)
{
    return error_set(err, ERROR_EXECUTION,
                     "cannot write %s: %s; nothing was changed. Make room there, or mend its "
                     "directory's permissions",
                     path,
                     errno == EWOULDBLOCK ? "another process holds its lock" : strerror(errno));
}

static bool save(const char *path, json_t *workspaces, struct error *err)
{
    AUTO_JSON json_t *document =
        json_pack("{s:i, s:O}", "version", REMEMBERED_VERSION, "workspaces", workspaces);
    AUTO_FREE char *text = json_dump_whole(document, JSON_INDENT(2));
    AUTO_FREE char *draft = in_state("grants.json.new");
    if (!text || !draft)
        return error_no_memory(err);
    if (strlen(text) >= REMEMBERED_FILE_MAX)
        return error_set(err, ERROR_LIMIT, "%s would pass its limit of 1 MiB; revoke some grants",
                         path);
    unlink(draft);
    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || !fd_write_all(fd, text, strlen(text)) || !fd_write_all(fd, "\n", 1) ||
        fsync(fd) != 0 || rename(draft, path) != 0)
        return fail_to_write(path, err);
    /* So that a revoked grant does not come back after a crash. */
    AUTO_CLOSE int directory = open(this_host->own.state_dir, O_RDONLY | O_CLOEXEC);
    if (directory >= 0)
        fsync(directory);
    return true;
}

bool grants_file_edit(bool (*edit)(json_t *workspaces, void *context, struct error *err),
                      void *context, struct error *err)
{
    AUTO_FREE char *path = grants_file_path();
    if (!path)
        return error_set(err, ERROR_EXECUTION,
                         "sbxd has no state directory; set HOME or XDG_STATE_HOME for it");
    AUTO_CLOSE int lock = take_lock();
    if (lock < 0)
        return fail_to_write(path, err);
    AUTO_JSON json_t *workspaces = load(path, err);
    if (!workspaces && err->code != ERROR_LIMIT)
        error_format(err, ERROR_EXECUTION, "%s (nothing was changed; mend or remove that file)",
                     err->text);
    const unsigned failures = json_failures();
    const bool ok = workspaces && edit(workspaces, context, err) &&
                    (json_failures() == failures || error_no_memory(err)) &&
                    save(path, workspaces, err);
    /* A child that was forked meanwhile may still have the descriptor. */
    flock(lock, LOCK_UN);
    return ok;
}
