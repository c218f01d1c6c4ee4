/* The filter comes from the daemon; src/enforce/seccomp-linux.c lists what it allows. */
#include "daemon/proxy/internal.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

bool proxy_confine(void *filter, size_t size)
{
    const struct sock_fprog program = {(unsigned short)(size / sizeof(struct sock_filter)), filter};
    return syscall(SYS_close_range, CONTROL_FD + 1, ~0U, 0) == 0 && chdir("/") == 0 &&
           prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}
