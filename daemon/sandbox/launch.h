/* The blocking part of a box's life, for workers: starting its supervisor, and clearing up. */
#pragma once

#include "daemon/init/control.h"
#include "daemon/sandbox/view.h"
#include "src/plan/limits.h"

#define LAUNCH_CREDENTIAL_SIZE 33

struct launch {
    /* Given. */
    const struct rules *rules;
    const struct view *view;
    bool shared;

    /* Made. Descriptors are -1 where there is none. */
    pid_t pid;
    int control, diagnostics;
    int members;       /* of the cgroup */
    int lister;        /* of the host's Unix sockets, for the broker */
    struct buf config; /* the payload of CONTROL_CONFIGURE */
    struct limit_plan limits;
    uint64_t tasks; /* that were running, for LIMIT_HEADROOM */
    char *cgroup;
    uint16_t proxy_port;
    uint16_t ports[CONTROL_PORTS_MAX]; /* to listen on, in the network namespace */
    size_t port_count;

    /* Seatbelt shares the host's /tmp and loopback. */
    char *temp_dir;
    int proxy_listener;
    char credential[LAUNCH_CREDENTIAL_SIZE];
};

struct limit_host launch_limit_host(enum confinement confinement);

/* The port of the proxy inside a network namespace, or 0 for a network without one. */
uint16_t launch_proxy_port(const struct network *network);

/* Call launch_clear afterwards, whether or not it succeeds. */
bool launch_start(struct launch *launch, struct error *err);

/* Words the error for a supervisor that never became ready, with what it printed. */
void launch_explain(const struct launch *launch, const char *cause, struct error *err);

void launch_clear(struct launch *launch);
