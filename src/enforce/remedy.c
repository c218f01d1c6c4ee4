#include "src/enforce/remedy.h"

#include "src/base/text.h"

#include <ctype.h>
#include <string.h>

#define MENTIONS(text, ...) mentions(text, (const char *const[]){__VA_ARGS__, NULL})

static bool mentions(const char *text, const char *const *phrases)
{
    for (; text && *phrases; phrases++)
        if (strstr(text, *phrases))
            return true;
    return false;
}

static bool kernel_is_old(const char *release)
{
    if (!release || !isdigit((unsigned char)release[0]))
        return false;
    char *rest;
    const unsigned long major = strtoul(release, &rest, 10);
    return major < 5 || (major == 5 && *rest == '.' && strtoul(rest + 1, NULL, 10) < 12);
}

/* Whether the ID or ID_LIKE line of os-release names `family`. */
static bool is_family(const char *os_release, const char *family)
{
    for (const char *line = os_release; line && *line;) {
        const size_t length = strcspn(line, "\n");
        const char *found = strstr(line, family);
        if (found && found < line + length &&
            (text_starts_with(line, "ID=") || text_starts_with(line, "ID_LIKE=")))
            return true;
        line += length + (line[length] == '\n');
    }
    return false;
}

static void install_bubblewrap(const struct remedy_host *host, struct buf *out)
{
    static const char *const installers[][2] = {
        {"debian", "apt install"}, {"ubuntu", "apt install"}, {"fedora", "dnf install"},
        {"rhel", "dnf install"},   {"arch", "pacman -S"},     {"suse", "zypper install"},
        {"alpine", "apk add"},
    };
    buf_puts(out, "Install bubblewrap");
    for (size_t i = 0; i < COUNT_OF(installers); i++) {
        if (is_family(host->os_release, installers[i][0])) {
            buf_printf(out, " with `sudo %s bubblewrap`", installers[i][1]);
            break;
        }
    }
    buf_puts(out, ", or name a copy with `sbxd --bwrap PATH`.");
}

static void load_profile(const struct remedy_host *host, const char *program, struct buf *out)
{
    buf_puts(out, "AppArmor restricts user namespaces on this host. Allow them for bubblewrap "
                  "with sbx's profile");
    if (!host->apparmor_profile)
        buf_puts(out, ", from sbx's source directory");
    buf_puts(out, ": `sudo install -m 644 ");
    text_quote(out, host->apparmor_profile ? host->apparmor_profile : "apparmor/sbx-bwrap");
    buf_puts(out, " /etc/apparmor.d/sbx-bwrap && sudo apparmor_parser -r "
                  "/etc/apparmor.d/sbx-bwrap`.");
    static const char *const covered[] = {"/usr/bin/bwrap", "/bin/bwrap", "/usr/local/bin/bwrap"};
    for (size_t i = 0; i < COUNT_OF(covered); i++)
        if (strcmp(program, covered[i]) == 0)
            return;
    buf_puts(out, " First change the path on its `profile` line to ");
    text_escape(out, program);
    buf_putc(out, '.');
}

static void set_sysctl(const char *group, const char *name, const char *value, struct buf *out)
{
    buf_printf(out,
               "Namespaces are switched off: %s.%s is 0. Run `sudo sysctl -w %s.%s=%s`, and put "
               "that setting in a file under /etc/sysctl.d to keep it.",
               group, name, group, name, value);
}

static void relax_container(struct buf *out)
{
    buf_puts(out, "This container forbids the namespaces or mounts that a sandbox needs. Start it "
                  "with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
                  "--security-opt systempaths=unconfined` (Docker) or `--security-opt unmask=ALL "
                  "--security-opt label=disable` (Podman).");
}

/* The kernel refused a step of the set-up. Returns false when no setting accounts for it. */
static bool explain_refusal(const struct remedy_host *host, const char *program, const char *output,
                            struct buf *out)
{
    /* AppArmor lets the namespace be made, and then withholds its capabilities. A container's
     * filter stops it being made at all. */
    const bool creating = MENTIONS(output, "new namespace");
    if (creating && host->clone_disabled)
        set_sysctl("kernel", "unprivileged_userns_clone", "1", out);
    else if (host->container)
        relax_container(out);
    else if (creating && host->seccomp)
        buf_puts(out, "sbxd runs under a seccomp filter that forbids new namespaces. Start it "
                      "outside any other sandbox, and without systemd's RestrictNamespaces or "
                      "SystemCallFilter.");
    else if (host->apparmor_restricts)
        load_profile(host, program, out);
    else
        return false;
    if (host->container && host->apparmor_restricts)
        buf_puts(out, " The container's host also restricts user namespaces through AppArmor: "
                      "load sbx's profile, sbx-bwrap, there.");
    return true;
}

static bool explain_output(const struct remedy_host *host, const char *program, const char *output,
                           struct buf *out)
{
    const bool refused =
        MENTIONS(output, "Operation not permitted", "Permission denied", "No permissions to creat");
    if (MENTIONS(output, "Unknown option"))
        buf_puts(out, "This bubblewrap is too old: sbx needs 0.6 or later. Upgrade the package, "
                      "or name a newer copy with `sbxd --bwrap PATH`.");
    else if (MENTIONS(output, "max_*_namespaces", "namespace failed: No space"))
        buf_puts(out, "This user has as many namespaces as the kernel allows. Close idle "
                      "sandboxes (`sbxctl ps`), or raise the user.max_*_namespaces settings that "
                      "`sysctl user` lists.");
    else if (MENTIONS(output, "kernel does not support user namespaces"))
        buf_puts(out, "This kernel has no user namespaces. Boot one built with CONFIG_USER_NS.");
    else if (refused && MENTIONS(output, "mount proc"))
        buf_puts(out, "Parts of /proc are covered, as in a container, so the kernel refuses a "
                      "fresh /proc. Start the container with `--security-opt "
                      "systempaths=unconfined` (Docker), `--security-opt unmask=ALL` (Podman) or "
                      "`procMount: Unmasked` (Kubernetes).");
    else
        return refused &&
               MENTIONS(output, "new namespace", "uid map", "gid map", "setgroups", "loopback",
                        "make / slave", "mount tmpfs", "pivot_root") &&
               explain_refusal(host, program, output, out);
    return true;
}

static void explain_darwin(const char *output, struct buf *out)
{
    if (MENTIONS(output, "sandbox_apply"))
        buf_puts(out, "macOS does not nest sandboxes. Start sbxd outside any other sandbox, for "
                      "example with `sbxctl service install`.");
    else
        buf_puts(out, "Check that `/usr/bin/sandbox-exec -p '(version 1) (allow default)' "
                      "/usr/bin/true` works for this user; `sbxctl plan` shows the profile that "
                      "sbx uses.");
}

void remedy_choose(const struct remedy_host *host, const char *program, const char *output,
                   struct buf *out)
{
    /* What no package can mend comes first. WSL 2 spells its vendor in lower case. */
    if (host->darwin) {
        explain_darwin(output, out);
    } else if (MENTIONS(host->kernel, "-Microsoft")) {
        buf_puts(out, "WSL 1 has no user namespaces. Convert this distribution to WSL 2: in "
                      "Windows, run `wsl --set-version NAME 2` (`wsl --list` gives the name).");
    } else if (kernel_is_old(host->kernel)) {
        buf_puts(out, "sbx needs Linux 5.12 or later, and this is ");
        text_escape(out, host->kernel);
        buf_puts(out, ". Boot a newer kernel.");
    } else if (!program) {
        install_bubblewrap(host, out);
    } else if (host->zero_limit) {
        set_sysctl("user", host->zero_limit, "16384", out);
    } else if (!explain_output(host, program, output, out)) {
        buf_puts(out, "Check that `");
        text_quote(out, program);
        buf_puts(out, " --unshare-all --ro-bind / / --proc /proc --dev /dev true` works for this "
                      "user and that it is bubblewrap 0.6 or later; `sbxctl plan` shows the whole "
                      "set-up.");
    }
}
