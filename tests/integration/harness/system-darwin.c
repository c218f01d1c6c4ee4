#include "tests/integration/harness/system.h"

#include "src/base/path.h"
#include "tests/integration/harness/value.h"

#include <libproc.h>
#include <string.h>
#include <sys/proc.h>
#include <sys/sysctl.h>

const pid_t *system_processes(void)
{
    const size_t room = (size_t)proc_listallpids(NULL, 0) + 256;
    pid_t *pids = keep(calloc(room + 1, sizeof(*pids)));
    const int count = proc_listallpids(pids, (int)(room * sizeof(*pids)));
    size_t used = 0;
    for (int i = 0; i < count; i++)
        if (pids[i] > 0)
            pids[used++] = pids[i];
    pids[used] = 0;
    return pids;
}

static bool describe_process(pid_t pid, struct proc_bsdinfo *info)
{
    return proc_pidinfo(pid, PROC_PIDTBSDINFO, 0, info, sizeof(*info)) == sizeof(*info);
}

pid_t system_parent(pid_t pid)
{
    struct proc_bsdinfo info;
    return describe_process(pid, &info) ? (pid_t)info.pbi_ppid : 0;
}

bool system_alive(pid_t pid)
{
    struct proc_bsdinfo info;
    return describe_process(pid, &info) && info.pbi_status != SZOMB;
}

/* KERN_PROCARGS2 gives argc, the program's path, padding, the arguments and the environment. */
const char *system_command_line(pid_t pid)
{
    static char area[MIB];
    int name[] = {CTL_KERN, KERN_PROCARGS2, pid}, count = 0;
    size_t size = sizeof(area) - 1;
    if (sysctl(name, COUNT_OF(name), area, &size, NULL, 0) != 0 || size < sizeof(count))
        return "";
    area[size] = '\0';
    memcpy(&count, area, sizeof(count));
    size_t next = sizeof(count) + strlen(area + sizeof(count));
    while (next < size && area[next] == '\0')
        next++;
    AUTO_BUF struct buf line = {0};
    for (int i = 0; i < count && next < size; i++, next += strlen(area + next) + 1)
        buf_printf(&line, "%s%s", i > 0 ? " " : "", area + next);
    return fmt("%s", buf_text(&line));
}

size_t system_descriptor_count(pid_t pid)
{
    static struct proc_fdinfo list[16384];
    const int size = proc_pidinfo(pid, PROC_PIDLISTFDS, 0, list, sizeof(list));
    REQUIRE(size > 0, "cannot list the descriptors of process %d", pid);
    return (size_t)size / sizeof(list[0]);
}

void system_adopt_orphans(void)
{
    /* Orphans always go to launchd. */
}

bool system_orphan_in(pid_t pid, const char *root)
{
    struct proc_vnodepathinfo info;
    return system_parent(pid) == 1 &&
           proc_pidinfo(pid, PROC_PIDVNODEPATHINFO, 0, &info, sizeof(info)) == sizeof(info) &&
           path_within(info.pvi_cdir.vip_path, root);
}
