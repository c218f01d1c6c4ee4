/* Commands can write the shared directory meanwhile, so this goes by descriptor and follows no
 * symlink. It is not left to bubblewrap, which would follow them with the host's files in reach. */
#include "src/enforce/share.h"

#include "src/os/fd.h"
#include "src/os/mount-linux.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct sharing {
    const char *path;
    int copy; /* of the earlier sandbox's, detached */
};

static bool take_copy(void *context)
{
    struct sharing *sharing = context;
    return (sharing->copy = mount_copy_alone(sharing->path)) >= 0;
}

/* Each entry of a new sandbox's directory leads to something of the host's that it shows. */
static bool carry_over(int own, int shared, const char *name)
{
    char text[PATH_MAX] = {0};
    struct stat info;
    if (fstatat(own, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (S_ISLNK(info.st_mode))
        return readlinkat(own, name, text, sizeof(text) - 1) > 0 &&
               (symlinkat(text, shared, name) == 0 || errno == EEXIST);
    if (S_ISDIR(info.st_mode))
        mkdirat(shared, name, 0755);
    else
        mknodat(shared, name, S_IFREG | 0444, 0);
    AUTO_CLOSE int target = mount_reach(shared, name);
    return target >= 0 && mount_attach(mount_copy(own, name), target);
}

static bool put_copy(void *context)
{
    const struct sharing *sharing = context;
    AUTO_CLOSE int own = open(sharing->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (own < 0 || !mount_attach_open(sharing->copy, own))
        return false;
    _Alignas(struct dirent64) char entries[4 * KIB];
    ssize_t got = 0;
    while ((got = getdents64(own, entries, sizeof(entries))) > 0) {
        for (ssize_t at = 0; at < got;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
                !carry_over(own, sharing->copy, entry->d_name))
                return false;
            at += entry->d_reclen;
        }
    }
    return got == 0;
}

bool share_directory(int from, int to, const char *path, struct error *err)
{
    struct sharing sharing = {path, -1};
    const bool done =
        mount_run_in(from, take_copy, &sharing) && mount_run_in(to, put_copy, &sharing);
    if (!done)
        error_format(err, ERROR_EXECUTION,
                     "the open sandbox's %s cannot be kept with its new grants (%s), so nothing "
                     "ran; if a command made a file there under a granted name, revoke that grant",
                     path, strerror(errno));
    fd_close(&sharing.copy);
    return done;
}
