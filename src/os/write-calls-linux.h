/* The Linux system calls that `explain` observes, and where their arguments are. */
#pragma once

#include <sys/syscall.h>

enum write_effect { WRITE_OPENS, WRITE_CREATES, WRITE_REMOVES, WRITE_REPLACES, WRITE_ALTERS };

/* Positions are -1 where the call has no such argument. A call with two paths has two rows. */
static const struct write_call {
    int number;
    enum write_effect effect;
    int directory, path, flags;
} write_calls[] = {
    {SYS_openat, WRITE_OPENS, 0, 1, 2},       {SYS_mkdirat, WRITE_CREATES, 0, 1, -1},
    {SYS_mknodat, WRITE_CREATES, 0, 1, -1},   {SYS_symlinkat, WRITE_CREATES, 1, 2, -1},
    {SYS_linkat, WRITE_CREATES, 2, 3, -1},    {SYS_unlinkat, WRITE_REMOVES, 0, 1, -1},
    {SYS_renameat, WRITE_REMOVES, 0, 1, -1},  {SYS_renameat, WRITE_REPLACES, 2, 3, -1},
    {SYS_renameat2, WRITE_REMOVES, 0, 1, -1}, {SYS_renameat2, WRITE_REPLACES, 2, 3, -1},
    {SYS_truncate, WRITE_ALTERS, -1, 0, -1},  {SYS_fchmodat, WRITE_ALTERS, 0, 1, -1},
    {SYS_fchownat, WRITE_ALTERS, 0, 1, -1},
#ifdef SYS_open
    {SYS_open, WRITE_OPENS, -1, 0, 1},        {SYS_creat, WRITE_OPENS, -1, 0, -1},
    {SYS_mkdir, WRITE_CREATES, -1, 0, -1},    {SYS_symlink, WRITE_CREATES, -1, 1, -1},
    {SYS_link, WRITE_CREATES, -1, 1, -1},     {SYS_unlink, WRITE_REMOVES, -1, 0, -1},
    {SYS_rmdir, WRITE_REMOVES, -1, 0, -1},    {SYS_rename, WRITE_REMOVES, -1, 0, -1},
    {SYS_rename, WRITE_REPLACES, -1, 1, -1},  {SYS_chmod, WRITE_ALTERS, -1, 0, -1},
    {SYS_chown, WRITE_ALTERS, -1, 0, -1},
#endif
};
