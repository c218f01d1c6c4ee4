/* Reads the settings that remedy_choose decides on. One that cannot be read is no obstacle. */
#include "src/enforce/remedy.h"

#include "src/os/dirs.h"
#include "src/os/file.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SETTING_MAX (64 * KIB)

static bool file_is(const char *path, const char *value)
{
    AUTO_BUF struct buf text = {0};
    return file_read(path, SETTING_MAX, &text) && strcmp(buf_text(&text), value) == 0;
}

static bool file_has(const char *path, const char *part)
{
    AUTO_BUF struct buf text = {0};
    return file_read(path, SETTING_MAX, &text) && strstr(buf_text(&text), part);
}

static const char *zero_limit(void)
{
    static const char *const limits[] = {
        "max_user_namespaces", "max_mnt_namespaces", "max_pid_namespaces",
        "max_net_namespaces",  "max_ipc_namespaces", "max_uts_namespaces",
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        char path[64];
        snprintf(path, sizeof(path), "/proc/sys/user/%s", limits[i]);
        if (file_is(path, "0\n"))
            return limits[i];
    }
    return NULL;
}

/* Engines that leave no marker file still cover parts of /proc. */
static bool in_container(void)
{
    return access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
           access("/run/systemd/container", F_OK) == 0 ||
           file_has("/proc/self/mountinfo", " /proc/kcore ");
}

void remedy_explain(const char *program, const char *output, struct buf *out)
{
    struct utsname system = {0};
    uname(&system);
    AUTO_BUF struct buf os_release = {0};
    file_read("/etc/os-release", SETTING_MAX, &os_release);
    AUTO_FREE char *profile = dirs_companion(SBX_DATADIR "/sbx", "sbx-bwrap");
    const bool user = geteuid() != 0;

    const struct remedy_host host = {
        .kernel = strcmp(system.sysname, "Linux") == 0 ? system.release : NULL,
        .darwin = strcmp(system.sysname, "Darwin") == 0,
        .os_release = buf_text(&os_release),
        .apparmor_profile = profile,
        .zero_limit = zero_limit(),
        .clone_disabled = user && file_is("/proc/sys/kernel/unprivileged_userns_clone", "0\n"),
        .apparmor_restricts =
            user && file_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n"),
        .container = in_container(),
        .seccomp = file_has("/proc/self/status", "\nSeccomp:\t2"),
    };
    remedy_choose(&host, program, output, out);
}
