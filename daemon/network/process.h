/* One sandbox's sbx-proxy process, and the clients that it has been handed.
 *
 *   UNSTARTED -> SPAWNING -> RUNNING -> ENDING -> ENDED
 *                    '--------------------^
 */
#pragma once

#include "daemon/loop/control-socket.h"
#include "daemon/loop/reaper.h"
#include "daemon/loop/worker.h"
#include "proto/proxy.h"

enum process_phase {
    PROCESS_UNSTARTED, /* many commands never connect */
    PROCESS_SPAWNING,  /* on a worker; messages wait for it */
    PROCESS_RUNNING,
    PROCESS_ENDING, /* it has been killed, and is awaited */
    PROCESS_ENDED,
};

/* Zeroed, it is unstarted. */
struct proxy_process {
    enum process_phase phase;
    struct control_socket control;
    struct work work;
    struct child child;
    int its_end; /* of the socket, while SPAWNING */
    struct link clients;
    uint32_t last_client;
    struct timer *drain_timeout;
};

struct proxy_monitor;

/* Does nothing once it has been started. A failure shows as a lost process. */
void process_start(struct proxy_monitor *proxy);

/* Sends the monitor's `settings`, unless it is unstarted. */
void process_configure(struct proxy_monitor *proxy);

/* Takes over an accepted socket. */
void process_add_client(struct proxy_monitor *proxy, int fd, enum listener_kind listener_kind,
                        uint16_t port);

/* Takes in the denials that it has sent, and has it deliver what is left and exit. */
void process_drain(struct proxy_monitor *proxy);
