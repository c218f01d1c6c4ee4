/* Reads and writes a session's directory, and replaces the session's sandbox. */
#include "client/agent/state.h"

#include "client/ctl/ctl.h"
#include "client/ctl/secret-flags.h"
#include "client/lib/connect.h"
#include "client/lib/failure.h"
#include "src/base/path.h"
#include "src/base/sha256.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define STATE_FILE_MAX (16 * MIB)
#define WORKTREE_PREFIX "worktree-"
#define NOT_YET_OPEN "none" /* no sandbox has this name */

/* A replacement belongs to no connection. This bounds its life if `sbxctl agent` is killed. */
#define RENEWED_IDLE_TIMEOUT "24h"

int state_hold(const char *directory)
{
    AUTO_FREE char *path = path_join(directory, STATE_RUNNING);
    AUTO_CLOSE int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd >= 0 && flock(fd, LOCK_EX) != 0) {
        unlink(path);
        return -1;
    }
    return fd_take(&fd);
}

bool state_write(const char *directory, const char *name, const char *text, struct error *err)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_FREE char *draft = path_join(directory, "draft.XXXXXX");
    if (!path || !draft)
        return error_no_memory(err);
    AUTO_CLOSE int fd = mkstemp(draft);
    return (fd >= 0 && fd_write_all(fd, text, strlen(text)) && rename(draft, path) == 0) ||
           error_set(err, ERROR_EXECUTION, "cannot write %s: %s", path, strerror(errno));
}

char *state_read(const char *directory, const char *name, struct error *err)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_BUF struct buf text = {0};
    char *copy = path && file_read(path, STATE_FILE_MAX, &text) ? strdup(buf_text(&text)) : NULL;
    if (!copy)
        error_format(err, ERROR_EXECUTION, "cannot read %s/%s: %s; start the agent again",
                     directory, name, strerror(errno));
    return copy;
}

json_t *state_load(const char *directory, struct error *err)
{
    AUTO_FREE char *text = state_read(directory, STATE_SESSION, err);
    AUTO_JSON json_t *session = text ? json_loads(text, 0, NULL) : NULL;
    if (json_integer_value(json_object_get(session, "version")) == STATE_VERSION)
        return json_incref(session);
    if (text)
        error_format(err, ERROR_EXECUTION,
                     "%s/%s is damaged, or from another version of sbx; start the agent again",
                     directory, STATE_SESSION);
    return NULL;
}

static void close_sandbox(struct sbx_client *client, const char *name)
{
    AUTO_JSON json_t *params = json_pack("{s:s}", "sandbox", name);
    struct sbx_error ignored;
    json_decref(params ? ctl_call(client, "sandbox.close", params, &ignored) : NULL);
}

static char *refuse(const struct error *err, struct sbx_error *error)
{
    failure_format(error, error_name(err->code), "%s", err->text);
    return NULL;
}

/* The descriptor holds the lock. */
static int lock_directory(const char *directory, struct error *err)
{
    AUTO_CLOSE int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX) == 0)
        return fd_take(&lock);
    error_format(err, ERROR_EXECUTION, "cannot lock %s: %s", directory, strerror(errno));
    return -1;
}

/* The worktree's sandbox has the session's grants, and hides all that the session's does. Published
 * ports stay with the session's. */
static bool move_to_worktree(json_t *session, const char *worktree)
{
    json_t *params = json_object_get(session, "open");
    json_object_del(json_object_get(params, "network"), "publish");
    if (!json_object_get(params, "deny_read"))
        json_object_set_new(params, "deny_read", json_array());
    size_t index = 0;
    json_t *path = NULL;
    json_array_foreach (json_object_get(session, "hidden"), index, path)
        if (json_array_append(json_object_get(params, "deny_read"), path) != 0)
            return false;
    return json_object_set_new(params, "cwd", json_string(worktree)) == 0 &&
           json_object_set_new(params, "workspace", json_string(worktree)) == 0;
}

char *state_worktree(const char *directory, const char *worktree, struct error *err)
{
    char hash[SHA256_HEX_SIZE];
    sha256_hex(worktree, strlen(worktree), hash);
    AUTO_BUF struct buf path = {0};
    buf_printf(&path, "%s/" WORKTREE_PREFIX "%s", directory, hash);
    AUTO_CLOSE int lock = lock_directory(directory, err);
    AUTO_JSON json_t *session = lock >= 0 ? state_load(directory, err) : NULL;
    if (!session)
        return NULL;
    if (access(buf_text(&path), F_OK) == 0)
        return buf_take(&path);
    AUTO_FREE char *text = move_to_worktree(session, worktree) ? json_dumps(session, 0) : NULL;
    if (!text || path.failed || !file_make_directories(path.data)) {
        error_format(err, ERROR_EXECUTION, "cannot set up a sandbox for %s: %s", worktree,
                     strerror(errno));
        return NULL;
    }
    return state_write(path.data, STATE_SESSION, text, err) &&
                   state_write(path.data, STATE_SANDBOX, NOT_YET_OPEN, err)
               ? buf_take(&path)
               : NULL;
}

char *state_renew(const char *directory, const char *stale, struct sbx_client *client,
                  struct sbx_error *error)
{
    struct error err;
    AUTO_CLOSE int lock = lock_directory(directory, &err);
    AUTO_JSON json_t *session = lock >= 0 ? state_load(directory, &err) : NULL;
    AUTO_FREE char *current = session ? state_read(directory, STATE_SANDBOX, &err) : NULL;
    if (!current)
        return refuse(&err, error);
    if (strcmp(current, stale) == 0) {
        close_sandbox(client, stale);
        json_t *params = json_object_get(session, "open");
        if (!secret_flags_restore(params, &err))
            return refuse(&err, error);
        json_object_set_new(params, "detached", json_true());
        json_object_set_new(params, "idle_timeout", json_string(RENEWED_IDLE_TIMEOUT));
        AUTO_JSON json_t *opened = ctl_call(client, "sandbox.open", params, error);
        if (!opened)
            return NULL;
        if (!state_write(directory, STATE_SANDBOX, ctl_text(opened, "sandbox"), &err)) {
            close_sandbox(client, ctl_text(opened, "sandbox"));
            return refuse(&err, error);
        }
        if (strcmp(stale, NOT_YET_OPEN) != 0)
            ctl_say("the session's sandbox was outdated or gone, so this command has a new one; "
                    "background processes have ended, and /tmp is empty");
    }
    char *name = state_read(directory, STATE_SANDBOX, &err);
    return name ? name : refuse(&err, error);
}

static void close_current(const char *directory)
{
    struct error ignored;
    AUTO_JSON json_t *session = state_load(directory, &ignored);
    AUTO_FREE char *name = session ? state_read(directory, STATE_SANDBOX, &ignored) : NULL;
    AUTO_CLIENT struct sbx_client *client =
        name ? connect_watched(ctl_text(session, "socket"), false, NULL) : NULL;
    if (client)
        close_sandbox(client, name);
}

void state_end(const char *directory)
{
    close_current(directory);
    DIR *entries = opendir(directory);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        AUTO_FREE char *path = path_join(directory, entry->d_name);
        if (path && text_starts_with(entry->d_name, WORKTREE_PREFIX))
            close_current(path);
    }
    if (entries)
        closedir(entries);
    if (!file_remove_tree(directory))
        ctl_say("cannot remove %s: %s", directory, strerror(errno));
}
