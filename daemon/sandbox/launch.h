/* The blocking steps of a supervisor's life, which run on workers: spawning it, and cleaning up. */
#pragma once

#include "daemon/sandbox/plan.h"
#include "proto/control.h"
#include "src/plan/limits.h"

#define LAUNCH_CREDENTIAL_SIZE 33

/* What a later generation of an open sandbox shares with the first. The launch owns all of it. */
struct launch_shared {
    const struct plan
        *plan;   /* the first's, borrowed; NULL, and nothing else set, if it is the first */
    int mounts;  /* its mount namespace, or -1 */
    int network; /* its network namespace if both have one; or -1 */
    char *cgroup, *temp_dir;
};

struct launch {
    /* Set by the caller. */
    const struct rules *rules;
    const struct plan *plan;
    bool shared; /* for an open sandbox: background processes outlive their command */
    struct launch_shared first;

    /* Set by launch_start. Descriptors start as -1, and stay so where there is none. */
    pid_t pid;
    int control;       /* our end of the control socket */
    int diagnostics;   /* reads bubblewrap's and sbx-init's stderr */
    int members;       /* the file that a process writes to join the cgroup */
    int lister;        /* a sock_diag socket, with which sbx-init lists the host's Unix sockets */
    struct buf config; /* the payload of CONTROL_CONFIGURE */
    struct limit_plan limits;
    uint64_t tasks; /* how many were running at the launch, for LIMIT_HEADROOM */
    char *cgroup;
    struct overlays *overlays;
    uint16_t proxy_port;
    uint16_t ports[CONTROL_PORTS_MAX]; /* to listen on, in the network namespace */
    size_t port_count;
    bool serves_names; /* sbx-init is the namespace's name server */

    /* Seatbelt shares the host's /tmp and loopback. */
    char *temp_dir;
    int proxy_listener;
    char credential[LAUNCH_CREDENTIAL_SIZE]; /* the caller may set it */
};

/* Which means of enforcing limits this host has, under that confinement. */
struct limit_host launch_limit_host(enum confinement confinement);

/* The port of the proxy inside a network namespace, or 0 for a network without one. */
uint16_t launch_proxy_port(const struct network *network);

/* Call launch_clean_up afterwards, whether or not it succeeds. */
bool launch_start(struct launch *launch, struct error *err);

/* Binds the name server's socket, as only the namespace's owner may. It does not block. */
bool launch_bind_names(int fd);

/* Mounts the first generation's /tmp and /dev/shm in `namespace`, if there is a first. */
bool launch_share(const struct launch *launch, int namespace, struct error *err);

/* Sets `err` for a supervisor that never became ready, from `cause` and what it printed. */
void launch_explain(const struct launch *launch, const char *cause, struct error *err);

void launch_clean_up(struct launch *launch);
