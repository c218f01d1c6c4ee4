/* Asks the kernel to list the Unix sockets of this network namespace. */
#pragma once

#include "src/base/fd.h"

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <stdint.h>
#include <sys/socket.h>

/* Returns the socket on which the answer comes, or -1. */
static inline int unix_diag_ask(uint32_t states, uint32_t show)
{
    const struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {{.nlmsg_len = sizeof(request),
                  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                  .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
                 {.sdiag_family = AF_UNIX, .udiag_states = states, .udiag_show = show}};
    AUTO_CLOSE int diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    return diag >= 0 && send(diag, &request, sizeof(request), 0) > 0 ? fd_take(&diag) : -1;
}
