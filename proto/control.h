/* The messages between sbxd and sbx-init, on a stream socket. Both ends come from one build, so
 * payloads are plain structs. The daemon checks every length and trusts no value. */
#pragma once

#include "src/base/macro.h"
#include "src/base/process.h"

#include <stdint.h>

#define CONTROL_FD 3
/* `sbx-init --join PROGRAM ARG...` runs that in the network namespace on this descriptor. */
#define CONTROL_JOIN_FLAG "--join"
#define CONTROL_JOIN_FD 4
/* Raise it with any change here: an upgrade can put another sbx-init under a running daemon. */
#define CONTROL_VERSION 7
#define CONTROL_PORTS_MAX 33
#define CONTROL_READY_FDS_MAX (3 + 2 * CONTROL_PORTS_MAX)
#define CONTROL_MESSAGE_MAX (16 * MIB) /* a payload from the daemon */
#define CONTROL_REPORT_MAX 4352        /* a payload from sbx-init */

enum control_type {
    /* From the daemon. */
    CONTROL_CONFIGURE, /* control_config; a broker's socket lister; perhaps a cgroup's members */
    CONTROL_RUN,       /* control_run; without a terminal: stdout, stderr and perhaps stdin */
    CONTROL_SIGNAL,    /* int32_t signal */
    CONTROL_TERMINATE,
    CONTROL_KILL,
    CONTROL_DISCARD,     /* a descriptor to read to its end */
    CONTROL_NEED_SOCKET, /* int32_t family */
    CONTROL_MOUNTED,     /* with CONTROL_LATE_MOUNTS: they are in place */
    CONTROL_PROXY,       /* uint16_t port: a later generation has brought a proxy */
    /* From sbx-init. */
    CONTROL_READY, /* uint32_t version; when confined: its mount and network namespaces, sockets */
    CONTROL_STARTED, /* int32_t session; with a terminal, its master */
    CONTROL_FAILED,  /* control_failure */
    CONTROL_EXITED,  /* control_exit */
    CONTROL_INPUT,
    CONTROL_DENIED,  /* control_denial, then the target */
    CONTROL_ALLOWED, /* the same, taking a denial back */
    CONTROL_SOCKET,  /* the socket, if one could be made */
};

/* Descriptors travel with the header's first byte. */
struct control_header {
    uint32_t type, command, length;
};

enum control_flag {
    CONTROL_CONFINED = 1 << 0,     /* pid 1 under bubblewrap */
    CONTROL_PORTABLE = 1 << 1,     /* supervise by process group alone, as on macOS */
    CONTROL_SHARED = 1 << 2,       /* background processes outlive their command */
    CONTROL_HOST_NETWORK = 1 << 3, /* the network namespace is the host's */
    CONTROL_BROKER = 1 << 4,       /* the filter sends notifications */
    CONTROL_DATAGRAMS = 1 << 5,    /* it leaves Unix datagrams to Landlock */
    CONTROL_LATE_MOUNTS = 1 << 6,  /* the daemon will mount over directories that take writes */
    CONTROL_NAME_SERVER = 1 << 7, /* it answers look-ups, on the first of CONTROL_READY's sockets */
    CONTROL_PORT_53_USED = 1 << 8, /* that TCP port of the loopback is granted or published */
    CONTROL_FLAGS_END = 1 << 9,
};

/* Followed by the seccomp program, then the writable roots and the granted sockets, each ending
 * in NUL. */
struct control_config {
    uint32_t version, flags;
    uint32_t landlock; /* the ABI version to use, or 0 */
    uint32_t pid_max;  /* for the pid namespace, or 0 */
    uint32_t filter_size, root_count, socket_count;
    uint32_t overlay_count; /* then this many paths of tools' overlays */
    uint32_t port_count;    /* each needs an IPv4 socket, then an IPv6 one if there can be any */
    uint32_t proxy_port;    /* or 0 */
};

/* Followed by the directory, the program, the arguments, the environment, and the path and the text
 * of each file to write first, all ending in NUL. A limit of 0 is none. */
struct control_run {
    struct process_state process; /* what the limits below then lower */
    uint64_t memory, processes, cpu_seconds, file_size;
    uint32_t argument_count, variable_count, file_count;
    uint16_t rows, cols; /* rows is 0 for no terminal */
    uint16_t watch_input, merge_stderr;
};

enum control_stage { STAGE_PROCESS, STAGE_TERMINAL, STAGE_DIRECTORY, STAGE_LIMITS, STAGE_PROGRAM };

struct control_failure {
    int32_t stage, number;
};

struct control_exit {
    uint64_t cpu_ms, peak_memory;
    int32_t code, signal; /* `signal` is 0 when it exited */
    uint64_t remains;     /* nonzero while the sandbox holds other processes */
};

enum denial_kind {
    DENIAL_HOST_SOCKET,
    DENIAL_ABSTRACT_SOCKET,
    DENIAL_ADDRESS,  /* for a look-up, a space and the name may follow */
    DENIAL_DATAGRAM, /* to an address, by another protocol than TCP */
    DENIAL_LOOPBACK,
    DENIAL_WRITE, /* to a file that exists */
    DENIAL_ENTRY, /* creating, removing or renaming one */
    DENIAL_COUNT,
};

struct control_denial {
    int32_t kind, session;
};
