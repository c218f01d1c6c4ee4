#include "daemon/jobs/busy-ports.h"

#include "daemon/jobs/table.h"
#include "src/base/json.h"
#include "src/policy/remembered.h"

#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>

static struct {
    uint16_t port;
    bool claimed;
} search;

/* A job that is building its sandbox may not have bound the port yet. */
static void look_at(struct job *job)
{
    const struct network *network = &job->policy.rules.network;
    for (size_t i = 0; job->use.sandbox && i < network->publish_count; i++)
        search.claimed |= network->publish[i].outside == search.port;
}

static bool is_free(uint16_t port)
{
    search.port = port;
    search.claimed = false;
    table_each(look_at);
    const int on = 1;
    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    AUTO_CLOSE int fd = search.claimed ? -1 : fd_socket(AF_INET, SOCK_STREAM);
    return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
           bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0;
}

void busy_ports_drop(struct job *job)
{
    struct network *network = &job->policy.rules.network;
    if (network->publish_count == 0)
        return;
    AUTO_JSON json_t *remembered = grants_describe(&job->policy.remembered);
    size_t kept = 0;
    for (size_t i = 0; i < network->publish_count; i++) {
        const struct publication ports = network->publish[i];
        char text[sizeof("65535:65535")];
        snprintf(text, sizeof(text), "%u:%u", ports.outside, ports.inside);
        if (!remembered_has(remembered, (struct grant){GRANT_PUBLISH, text}) ||
            is_free(ports.outside))
            network->publish[kept++] = ports;
        else
            strv_addf(&job->policy.skipped,
                      "the remembered grant --publish %s is skipped: the host's port is taken",
                      text);
    }
    network->publish_count = kept;
}
