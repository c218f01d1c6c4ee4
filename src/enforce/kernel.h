/* What this kernel offers a sandbox. All false outside Linux. */
#pragma once

#include "src/base/buf.h"
#include "src/base/error.h"

#include <stdint.h>

struct kernel {
    bool seccomp;
    bool broker;             /* sbx-init can make a command's connections for it */
    bool datagrams;          /* besides, Landlock can keep Unix datagrams from the host */
    bool counts_per_sandbox; /* RLIMIT_NPROC counts within a user namespace */
    bool pid_max;            /* each pid namespace has its own */
    unsigned landlock;       /* the ABI version, or 0 when it is missing or too old to use */
};

struct kernel kernel_probe(void);

/* An upper bound on what counts against this user's RLIMIT_NPROC now, or 0 if unknown. */
uint64_t kernel_task_count(void);

/* A descriptor through which sbx-init can list the host's Unix sockets, or -1 with errno set. */
int kernel_socket_lister(void);

/* Appends the seccomp program for sbx-proxy, which allows only the use of open descriptors. Outside
 * Linux it appends nothing. Here and below, a failure leaves `out` empty and fit for another try.
 */
bool kernel_proxy_filter(struct buf *out, struct error *err);

/* Appends the seccomp program for commands. `proxied` says that their sandbox has a proxy. */
bool kernel_filter(const struct kernel *kernel, bool nested_userns, bool explain, bool proxied,
                   struct buf *out, struct error *err);
