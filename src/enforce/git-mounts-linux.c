#include "src/enforce/git-mounts-linux.h"

#include "src/enforce/git-copy.h"
#include "src/os/fd.h"
#include "src/os/mount-linux.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_STACK (64 * KIB)

bool git_mount_scratch(int target, const char *place, const char *size)
{
    char upper[64];
    char work[64];
    snprintf(upper, sizeof(upper), "%s/upper", place);
    snprintf(work, sizeof(work), "%s/work", place);
    AUTO_CLOSE int top = mount_reach(AT_FDCWD, place);
    AUTO_CLOSE int layer =
        mount_create("tmpfs", (const char *const[]){"mode", "755", "size", size, NULL});
    if (layer < 0 || mkdirat(layer, "upper", 0755) != 0 || mkdirat(layer, "work", 0700) != 0 ||
        !mount_attach_open(layer, top) || fchdir(target) != 0)
        return false;
    const char *const options[] = {"lowerdir", ".", "upperdir", upper, "workdir", work, NULL};
    return mount_attach(mount_create("overlay", options), target);
}

struct linking {
    int namespace;
    const struct git_copy *copies;
    size_t count;
    int directory, error;
    bool fresh;
};

/* Anything but the read-only file is left alone: it is the symlink already, or was replaced. */
static bool link_copy(int directory, const struct git_copy *copy)
{
    char text[sizeof(GIT_COPY_DIRECTORY) + sizeof(copy->name)];
    char name[sizeof(copy->name) + sizeof(".link")];
    struct stat info;
    AUTO_CLOSE int target = mount_reach(AT_FDCWD, copy->path);
    if (target < 0 || fstat(target, &info) != 0 || !S_ISREG(info.st_mode) ||
        !mount_is_read_only(target))
        return true;
    snprintf(text, sizeof(text), GIT_COPY_DIRECTORY "/%s", copy->name);
    snprintf(name, sizeof(name), "%s.link", copy->name);
    if (symlinkat(text, directory, name) != 0 && errno != EEXIST)
        return false;
    AUTO_CLOSE int link = mount_copy(directory, name);
    return mount_make_read_only(link, false) &&
           (mount_attach_open(link, target) || errno == ENOENT);
}

static bool link_copies(struct linking *linking)
{
    const char *const options[] = {"mode", "700", "size", GIT_COPY_SPACE, NULL};
    AUTO_CLOSE int owner = ioctl(linking->namespace, NS_GET_USERNS);
    if (owner < 0 || setns(owner, CLONE_NEWUSER) != 0 ||
        setns(linking->namespace, CLONE_NEWNS) != 0)
        return false;
    AUTO_CLOSE int place = mount_reach(AT_FDCWD, GIT_COPY_DIRECTORY);
    linking->fresh = !mount_is_root(place);
    if (place < 0 || (linking->fresh && !mount_attach(mount_create("tmpfs", options), place)))
        return false;
    AUTO_CLOSE int directory = mount_reach(AT_FDCWD, GIT_COPY_DIRECTORY);
    for (size_t i = 0; i < linking->count; i++)
        if (!link_copy(directory, &linking->copies[i]))
            return false;
    linking->directory = fd_take(&directory);
    return true;
}

static int run_child(void *context)
{
    struct linking *linking = context;
    linking->error = link_copies(linking) ? 0 : errno;
    return 0;
}

/* As in apply-linux.c, only a child with one thread can enter the namespaces. */
int git_copy_mount(int namespace, const struct git_copy *copies, size_t count, bool *fresh)
{
    struct linking linking = {
        .namespace = namespace, .copies = copies, .count = count, .directory = -1, .error = EINTR};
    _Alignas(16) char stack[CHILD_STACK];
    const pid_t child =
        clone(run_child, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | CLONE_FILES, &linking);
    if (child < 0)
        return -1;
    waitpid(child, NULL, (int)__WCLONE);
    *fresh = linking.fresh;
    errno = linking.error;
    return linking.directory;
}
