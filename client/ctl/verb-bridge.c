/* sbxctl bridge: relays stdin and stdout to the daemon's socket. It does not parse the bytes, so
 * the client may use either framing. */
#include "client/ctl/ctl.h"
#include "client/ctl/relay.h"
#include "client/ctl/system.h"
#include "client/ctl/verbs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static bool is_finished(const struct relay *relay)
{
    return relay_watch(relay).fd < 0;
}

/* Returns the errno that ended it, or 0 when the daemon did. */
static int relay_both_ways(struct relay *requests, struct relay *answers)
{
    for (bool shut = false; !is_finished(answers);) {
        /* The third entry notices that stdout's reader has gone, even when there is nothing to
         * write. */
        struct pollfd watched[] = {
            relay_watch(requests), relay_watch(answers), {.fd = STDOUT_FILENO}};
        if (system_poll(watched, COUNT_OF(watched), -1) < 0 && errno != EINTR)
            return errno;
        if (watched[2].revents & (POLLERR | POLLHUP))
            return EPIPE;
        if (watched[0].revents)
            relay_advance(requests);
        if (watched[1].revents)
            relay_advance(answers);
        if (!shut && is_finished(requests)) {
            shutdown(requests->to, SHUT_WR);
            shut = true;
        }
    }
    return answers->error;
}

static int run(const struct args *args)
{
    struct sbx_error error;
    AUTO_CLIENT struct sbx_client *client = ctl_connect(args, true, &error);
    if (client) {
        /* A connection's first request fixes its framing, so the peer needs an unused one. */
        sbx_close(client);
        client = sbx_connect(args_value(args, "socket"), 0, &error);
    }
    if (!client)
        return ctl_fail(args, &error);
    signal(SIGPIPE, SIG_IGN);
    CLEANUP(relay_free) struct relay requests = relay_to(sbx_fd(client));
    CLEANUP(relay_free) struct relay answers = relay_to(STDOUT_FILENO);
    relay_attach(&requests, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    relay_attach(&answers, fcntl(sbx_fd(client), F_DUPFD_CLOEXEC, 0));
    const int failure =
        requests.from < 0 || answers.from < 0 ? errno : relay_both_ways(&requests, &answers);
    if (failure != 0 && failure != EPIPE)
        ctl_say("cannot pass on the daemon's answers: %s", strerror(failure));
    return failure == 0 ? EXIT_SUCCESS : EXIT_REFUSED;
}

const struct verb verb_bridge = {
    .name = "bridge",
    .summary = "Join stdin and stdout to the daemon's socket",
    .details =
        "'ssh HOST sbxctl bridge' drives a remote daemon. After the end of stdin, the\n"
        "answers still arrive. When nothing reads stdout any more, the jobs are cancelled.\n",
    .flags = {ctl_socket_flags},
    .run = run,
};
