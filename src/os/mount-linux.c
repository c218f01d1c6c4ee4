/* Wraps Linux's descriptor-based mount system calls. */
#include "src/os/mount-linux.h"

#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <linux/nsfs.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_STACK (256 * KIB)

struct visit {
    int namespace;
    bool (*run)(void *context);
    void *context;
    bool succeeded;
    int error;
};

static int run_child(void *context)
{
    struct visit *visit = context;
    AUTO_CLOSE int owner = ioctl(visit->namespace, NS_GET_USERNS);
    umask(0);
    visit->succeeded = owner >= 0 && setns(owner, CLONE_NEWUSER) == 0 &&
                       setns(visit->namespace, CLONE_NEWNS) == 0 && visit->run(visit->context);
    visit->error = errno;
    return 0;
}

bool mount_run_in(int namespace, bool (*run)(void *context), void *context)
{
    struct visit visit = {namespace, run, context, .error = EINTR};
    _Alignas(16) char stack[CHILD_STACK];
    /* It sends no SIGCHLD, so the daemon's reaper never sees it. */
    const pid_t child =
        clone(run_child, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | CLONE_FILES, &visit);
    if (child < 0)
        return false;
    waitpid(child, NULL, (int)__WCLONE);
    errno = visit.error;
    return visit.succeeded;
}

int mount_reach(int directory, const char *path)
{
    const struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
                                 .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));
}

int mount_copy(int directory, const char *path)
{
    return (int)syscall(SYS_open_tree, directory, path,
                        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE |
                            AT_SYMLINK_NOFOLLOW);
}

int mount_copy_alone(const char *path)
{
    return (int)syscall(SYS_open_tree, AT_FDCWD, path,
                        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW);
}

bool mount_attach_open(int tree, int target)
{
    return tree >= 0 && syscall(SYS_move_mount, tree, "", target, "",
                                MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

bool mount_attach(int tree, int target)
{
    AUTO_CLOSE int owned = tree;
    return mount_attach_open(owned, target);
}

bool mount_detach(const char *path)
{
    return syscall(SYS_umount2, path, 2 /* MNT_DETACH */) == 0;
}

static bool change(int directory, const char *path, bool recursive, struct mount_attr attributes)
{
    return syscall(SYS_mount_setattr, directory, path,
                   AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0), &attributes,
                   sizeof(attributes)) == 0;
}

bool mount_make_read_only(int mount, bool recursive)
{
    return mount >= 0 &&
           change(mount, "", recursive, (struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY});
}

bool mount_make_writable(int mount)
{
    return mount >= 0 &&
           change(mount, "", false, (struct mount_attr){.attr_clr = MOUNT_ATTR_RDONLY});
}

bool mount_make_private(const char *path)
{
    return change(AT_FDCWD, path, true, (struct mount_attr){.propagation = MS_PRIVATE});
}

bool mount_is_read_only(int fd)
{
    struct statvfs mount;
    return fstatvfs(fd, &mount) == 0 && (mount.f_flag & ST_RDONLY);
}

bool mount_is_root(int fd)
{
    struct statx info;
    return statx(fd, "", AT_EMPTY_PATH, 0, &info) == 0 &&
           (info.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static bool configure(int context, const char *name, const char *value)
{
    return syscall(SYS_fsconfig, context, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, name,
                   value, 0) == 0;
}

int mount_create(const char *type, const char *const *options)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    bool ok = context >= 0;
    for (; ok && *options; options += 2)
        ok = configure(context, options[0], options[1]);
    if (!ok || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC,
                        MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

bool mount_reconfigure(int mount, const char *name, const char *value)
{
    AUTO_CLOSE int context =
        (int)syscall(SYS_fspick, mount, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
    return context >= 0 && (!name || configure(context, name, value)) &&
           syscall(SYS_fsconfig, context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) == 0;
}
