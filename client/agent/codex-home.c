/* Codex reads environments.toml only from CODEX_HOME. So it is given a second home, which has that
 * file and a link to everything else in the user's. Codex writes its login, configuration and
 * history through links. The second home is kept, because Codex records paths in it. */
#include "client/agent/codex.h"
#include "src/base/path.h"
#include "src/base/strv.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* Not linked. An app server that runs from the user's home is not confined, and CODEX_SQLITE_HOME
 * leads to the databases. */
static const char *const unshared[] = {
    ".", "..", "environments.toml", "app-server-*", "*.sqlite*", "draft.*", "sbx-*",
};

/* Linked even before they exist, so that Codex makes them in the user's home. */
static const char *const expected_files[] = {
    "auth.json",   ".credentials.json", "auth.lock",           "installation_id",
    "config.toml", "history.jsonl",     "session_index.jsonl", NULL,
};
static const char *const expected_directories[] = {
    "sessions", "archived_sessions", "skills", "rules", "tmp", "thread-writer-locks", NULL,
};

static bool is_shared(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(unshared); i++)
        if (fnmatch(unshared[i], name, 0) == 0)
            return false;
    return true;
}

static bool add_names(const char *directory, struct strv *names)
{
    DIR *list = opendir(directory);
    if (!list)
        return false;
    for (const struct dirent *entry; (entry = readdir(list));)
        if (is_shared(entry->d_name))
            strv_add_unique(names, entry->d_name);
    closedir(list);
    return !names->failed;
}

/* What Codex made in the mirror, or renamed over a link, goes where it would have gone without
 * sbx. False if it has to stay in the mirror, where Codex goes on using it. */
static bool hand_over(const char *mirrored, const struct stat *made, const char *own)
{
    struct stat existing;
    if (lstat(own, &existing) != 0)
        return errno == ENOENT && rename(mirrored, own) == 0;
    if (!S_ISREG(made->st_mode) || !S_ISREG(existing.st_mode))
        return false;
    return made->st_mtime > existing.st_mtime ? rename(mirrored, own) == 0 : unlink(mirrored) == 0;
}

static bool link_entry(const char *home, const char *mirror, const char *name, bool expected)
{
    AUTO_FREE char *own = path_join(home, name);
    AUTO_FREE char *mirrored = path_join(mirror, name);
    struct stat info;
    if (!own || !mirrored)
        return false;
    if (lstat(mirrored, &info) == 0 && !S_ISLNK(info.st_mode) && !hand_over(mirrored, &info, own))
        return true;
    if (!expected && lstat(own, &info) != 0)
        return unlink(mirrored) == 0 || errno == ENOENT;
    return symlink(own, mirrored) == 0 || errno == EEXIST;
}

static bool link_all(const char *home, const char *mirror)
{
    for (const char *const *name = expected_directories; *name; name++) {
        AUTO_FREE char *path = path_join(home, *name);
        if (!path || !file_make_directories(path))
            return false;
    }
    AUTO_STRV struct strv names = {0};
    strv_add_array(&names, expected_files);
    const size_t expected = names.count;
    if (!add_names(home, &names) || !add_names(mirror, &names))
        return false;
    for (size_t i = 0; i < names.count; i++)
        if (!link_entry(home, mirror, names.items[i], i < expected))
            return false;
    return true;
}

bool codex_home_mirror(const char *home, const char *mirror, struct error *err)
{
    AUTO_CLOSE int lock =
        file_make_directories(mirror) ? open(mirror, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    return (lock >= 0 && flock(lock, LOCK_EX) == 0 && link_all(home, mirror)) ||
           error_set(err, ERROR_EXECUTION,
                     "cannot link the contents of %s into %s: %s; check that both are writable",
                     home, mirror, strerror(errno));
}
