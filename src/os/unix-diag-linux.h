/* Asks the kernel to list the Unix sockets of a network namespace. */
#pragma once

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* It lists the caller's namespace, wherever it is used later. */
static inline int unix_diag_open(void)
{
    return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

/* Each message of the answer carries `sequence`. */
static inline bool unix_diag_ask(int diag, uint32_t sequence, uint32_t states, uint32_t show)
{
    const struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {{.nlmsg_len = sizeof(request),
                  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                  .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP,
                  .nlmsg_seq = sequence},
                 {.sdiag_family = AF_UNIX, .udiag_states = states, .udiag_show = show}};
    return diag >= 0 && send(diag, &request, sizeof(request), 0) > 0;
}
