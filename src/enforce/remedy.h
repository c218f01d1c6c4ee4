/* What to do about a sandbox that would not start. */
#pragma once

#include "src/base/buf.h"

/* The settings that decide whether a sandbox can start. Zeroed, it is a host with no obstacle. */
struct remedy_host {
    const char *kernel;           /* the Linux release, or NULL */
    const char *os_release;       /* the text of /etc/os-release, or NULL */
    const char *apparmor_profile; /* where sbx's profile is installed, or NULL */
    const char *zero_limit;       /* a user.max_*_namespaces setting that is 0, or NULL */
    bool darwin;
    bool clone_disabled;     /* kernel.unprivileged_userns_clone is 0, and applies to this user */
    bool apparmor_restricts; /* likewise, kernel.apparmor_restrict_unprivileged_userns is 1 */
    bool container;
    bool seccomp; /* this process runs under a filter */
};

/* Appends the remedy, as full sentences, after looking at this host's settings. `program` is
 * bubblewrap's path, or NULL when none was found; `output` is what it printed. May read files,
 * so call it off the loop. */
void remedy_explain(const char *program, const char *output, struct buf *out);

/* The same for a given host. Pure. */
void remedy_choose(const struct remedy_host *host, const char *program, const char *output,
                   struct buf *out);
