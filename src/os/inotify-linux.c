#include "src/os/inotify-linux.h"

#include "src/os/file.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <sys/vfs.h>

static atomic_size_t budget, used;

size_t inotify_budget(void)
{
    if (budget == 0) {
        AUTO_BUF struct buf host = {0};
        AUTO_BUF struct buf own = {0};
        file_read("/proc/sys/fs/inotify/max_user_watches", 32, &host);
        file_read("/proc/sys/user/max_inotify_watches", 32, &own);
        /* In a user namespace, the lower of the two holds. */
        const size_t allowance =
            min_size(strtoul(buf_text(&host), NULL, 10), strtoul(buf_text(&own), NULL, 10));
        budget = (allowance >= 4 ? allowance : 8192) / 4;
    }
    return budget;
}

size_t inotify_used(void)
{
    return used;
}

size_t inotify_room(enum inotify_purpose purpose)
{
    const size_t most = inotify_budget() - (purpose == INOTIFY_TREE ? inotify_budget() / 16 : 0);
    return most - min_size(most, used);
}

bool inotify_charge(enum inotify_purpose purpose)
{
    const bool room = inotify_room(purpose) > 0;
    used += room;
    return room;
}

void inotify_refund(size_t watches)
{
    used -= watches;
}

bool inotify_sees_all_changes(const char *path)
{
    static const unsigned long types[] = {
        EXT4_SUPER_MAGIC,       XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
        F2FS_SUPER_MAGIC,       OVERLAYFS_SUPER_MAGIC, RAMFS_MAGIC,       SQUASHFS_MAGIC,
        0xe0f5e1e2 /* erofs */, 0x2fc12fc1 /* zfs */,  0xca451a4e /* bcachefs */};
    struct statfs system;
    if (statfs(path, &system) != 0)
        return errno == ENOENT;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (((unsigned long)system.f_type & 0xffffffff) == types[i])
            return true;
    return false;
}
