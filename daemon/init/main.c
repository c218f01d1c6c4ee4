/* sbx-init: starts and supervises commands for sbxd, and kills them all when the control socket
 * closes. */
#include "daemon/init/commands.h"
#include "daemon/init/platform.h"
#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define DISCARDS_MAX 512

enum { POLL_CONTROL, POLL_WAKE, POLL_DISCARDS };

static struct pollfd polled[POLL_DISCARDS + DISCARDS_MAX];
static nfds_t polled_count = POLL_DISCARDS;
static int wake[2];
static volatile sig_atomic_t told_to_stop;

static void on_signal(int signal)
{
    const int saved = errno;
    if (signal != SIGCHLD)
        told_to_stop = true;
    /* A full pipe wakes the loop just as well. */
    const ssize_t written = write(wake[1], "", 1);
    (void)written;
    errno = saved;
}

static void catch_signals(const struct settings *settings)
{
    const struct sigaction action = {.sa_handler = on_signal,
                                     .sa_flags = SA_RESTART | SA_NOCLDSTOP};
    if (!fd_pipe(wake) || !fd_set_nonblocking(wake[0]) || !fd_set_nonblocking(wake[1]))
        fail_setup("cannot make a pipe");
    sigaction(SIGCHLD, &action, NULL);
    /* Pid 1 is immune to the signals that it does not catch. */
    if (!(settings->config.flags & CONTROL_CONFINED)) {
        sigaction(SIGTERM, &action, NULL);
        sigaction(SIGINT, &action, NULL);
        sigaction(SIGHUP, &action, NULL);
    }
}

/* The settings point into `message`. */
static bool read_settings(struct message *message, struct settings *settings)
{
    struct control_config *config = &settings->config;
    if (message->header.type != CONTROL_CONFIGURE ||
        !message_take(message, config, sizeof(*config)) || config->version != CONTROL_VERSION ||
        config->flags >= CONTROL_FLAGS_END || config->port_count > CONTROL_PORTS_MAX)
        return false;
    const bool brokered = config->flags & CONTROL_BROKER;
    settings->lister = brokered ? message->fds[0] : -1;
    settings->cgroup = message->fds[brokered];
    settings->filter = malloc((size_t)config->filter_size + 1);
    return settings->filter && message_take(message, settings->filter, config->filter_size) &&
           (settings->roots = message_take_strings(message, config->root_count)) &&
           (settings->sockets = message_take_strings(message, config->socket_count)) &&
           (settings->overlays = message_take_strings(message, config->overlay_count));
}

static void become_ready(const struct settings *settings)
{
    int fds[CONTROL_READY_FDS_MAX];
    size_t count = platform_prepare(settings, fds);
    for (size_t i = 0; i < settings->config.port_count; i++) {
        if ((fds[count++] = fd_socket(AF_INET, SOCK_STREAM)) < 0)
            fail_setup("cannot make a socket for a granted port");
        if ((fds[count] = fd_socket(AF_INET6, SOCK_STREAM)) >= 0)
            count++;
    }
    const uint32_t version = CONTROL_VERSION;
    control_send(CONTROL_READY, 0, &version, sizeof(version), fds, count);
    while (count > 0)
        close(fds[--count]);
}

static void supply_socket(struct message *message)
{
    int32_t family = 0;
    AUTO_CLOSE int fd =
        message_take(message, &family, sizeof(family)) ? fd_socket(family, SOCK_STREAM) : -1;
    control_send(CONTROL_SOCKET, 0, NULL, 0, &fd, fd >= 0);
}

static bool handle_message(const struct settings *settings)
{
    CLEANUP(message_free) struct message message;
    if (!control_receive(&message))
        return false;
    platform_finish(settings);
    if (message.header.type == CONTROL_MOUNTED)
        return true;
    uint16_t port = 0;
    if (message.header.type == CONTROL_PROXY && message_take(&message, &port, sizeof(port)))
        platform_set_proxy(port);
    else if (message.header.type == CONTROL_NEED_SOCKET)
        supply_socket(&message);
    else if (message.header.type != CONTROL_DISCARD)
        commands_handle(settings, &message);
    else if (message.fds[0] >= 0 && polled_count < COUNT_OF(polled))
        polled[polled_count++] = (struct pollfd){.fd = fd_take(&message.fds[0]), .events = POLLIN};
    return true;
}

/* Empties the wake-up pipe, and the output pipes of commands that have ended, so that a background
 * process neither blocks nor dies of SIGPIPE. */
static void discard(void)
{
    static char sink[64 * KIB];
    for (nfds_t i = polled_count; i-- > POLL_WAKE;) {
        if (!polled[i].revents)
            continue;
        const ssize_t got = read(polled[i].fd, sink, sizeof(sink));
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
            close(polled[i].fd);
            polled[i] = polled[--polled_count];
        }
    }
}

static void serve(const struct settings *settings)
{
    polled[POLL_CONTROL] = (struct pollfd){.fd = CONTROL_FD, .events = POLLIN};
    polled[POLL_WAKE] = (struct pollfd){.fd = wake[0], .events = POLLIN};
    while (!told_to_stop) {
        const int ready = poll(polled, polled_count, commands_advance(settings));
        if (ready < 0 && errno != EINTR)
            return;
        if (ready <= 0)
            continue;
        discard();
        if (polled[POLL_CONTROL].revents && !handle_message(settings))
            return;
    }
}

int main(int argc, char **argv)
{
    static struct settings settings;
    static struct message configuration;
    if (argc > 2 && strcmp(argv[1], CONTROL_JOIN_FLAG) == 0)
        platform_join(argv + 2);
    signal(SIGPIPE, SIG_IGN);
    if (fcntl(CONTROL_FD, F_SETFD, FD_CLOEXEC) != 0 || !control_receive(&configuration)) {
        fputs("sbx-init is started by sbxd; to run a command, use `sbxctl exec`\n", stderr);
        return 2;
    }
    errno = EPROTO;
    if (!read_settings(&configuration, &settings))
        fail_setup("sbxd is another version; restart it with `sbxctl stop`");
    catch_signals(&settings);
    become_ready(&settings);
    serve(&settings);
    commands_destroy(&settings);
    /* Skips exit handlers: a leak checker cannot trace a process that is not dumpable. */
    _exit(0);
}
