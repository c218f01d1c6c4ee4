#include "src/os/inotify-linux.h"

#include "src/os/file.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>

size_t inotify_user_watches(void)
{
    AUTO_BUF struct buf text = {0};
    file_read("/proc/sys/fs/inotify/max_user_watches", 32, &text);
    const size_t allowance = strtoul(buf_text(&text), NULL, 10);
    return allowance ? allowance : 8192;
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
