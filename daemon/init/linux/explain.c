/* Reports writes that a read-only mount is about to deny, so that the result can name the path. It
 * enforces nothing: the call continues, and the kernel decides. */
#include "daemon/init/linux/broker.h"
#include "daemon/init/linux/memory.h"
#include "src/os/fd.h"
#include "src/os/write-calls-linux.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static bool is_read_only(int fd)
{
    struct statvfs mount;
    return fstatvfs(fd, &mount) == 0 && (mount.f_flag & ST_RDONLY);
}

static void check_existing(const struct intercepted *call, enum write_effect effect, int fd)
{
    struct stat info;
    char path[PATH_MAX];
    if (effect == WRITE_CREATES || fstat(fd, &info) != 0 || !is_read_only(fd))
        return;
    const bool special = !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode) && !S_ISLNK(info.st_mode);
    if (!(special && effect == WRITE_OPENS) && broker_path_of(fd, path, sizeof(path)))
        broker_denied(call,
                      effect == WRITE_OPENS || effect == WRITE_ALTERS ? DENIAL_WRITE : DENIAL_ENTRY,
                      path);
}

static void check_new(const struct intercepted *call, char *path)
{
    char *slash = strrchr(path, '/');
    *slash = '\0';
    AUTO_CLOSE int parent = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    char directory[PATH_MAX];
    char target[PATH_MAX + NAME_MAX + 2];
    if (parent < 0 || !is_read_only(parent) || !broker_path_of(parent, directory, PATH_MAX))
        return;
    snprintf(target, sizeof(target), "%s/%.255s", directory[1] ? directory : "", slash + 1);
    broker_denied(call, DENIAL_ENTRY, target);
}

static void check(const struct intercepted *call, const struct write_call *kind)
{
    const __u64 *args = call->notice.data.args;
    char name[PATH_MAX] = {0};
    char path[PATH_MAX + 64];
    if (memory_read((pid_t)call->notice.pid, args[kind->path], name, sizeof(name) - 1) <= 0)
        return;
    for (size_t length = strlen(name); length > 1 && name[length - 1] == '/';)
        name[--length] = '\0';
    if (!broker_path(call, kind->directory < 0 ? AT_FDCWD : (int)args[kind->directory], name, path,
                     sizeof(path)))
        return;

    const bool follows = kind->effect == WRITE_OPENS || kind->effect == WRITE_ALTERS;
    const bool creates =
        kind->effect == WRITE_CREATES || kind->effect == WRITE_REPLACES ||
        (kind->effect == WRITE_OPENS && (kind->flags < 0 || (args[kind->flags] & O_CREAT)));
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW));
    if (fd >= 0)
        check_existing(call, kind->effect, fd);
    else if (errno == ENOENT && creates)
        check_new(call, path);
}

void broker_explain(const struct intercepted *call)
{
    for (size_t i = 0; i < COUNT_OF(write_calls); i++)
        if (write_calls[i].number == call->notice.data.nr)
            check(call, &write_calls[i]);
}
