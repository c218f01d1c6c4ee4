/* sbxctl mcp: the loop between an agent on stdio and the daemon. */
#include "client/ctl/ctl.h"
#include "client/ctl/options.h"
#include "client/ctl/verbs.h"
#include "client/mcp/methods.h"
#include "proto/rpc.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define READ_SIZE (64 * KIB)

struct server {
    struct frame_reader input;
    struct writer writer;
    struct calls calls;
    bool at_end;
};

/* Sets errno on failure. */
static bool read_input(struct server *server)
{
    char *room = frame_reserve(&server->input, READ_SIZE);
    const ssize_t got = room ? read(STDIN_FILENO, room, READ_SIZE) : -1;
    if (got < 0)
        return errno == EINTR || errno == EAGAIN;
    frame_commit(&server->input, (size_t)got);
    server->at_end = got == 0;
    return true;
}

static void handle_input(struct server *server)
{
    while (!server->writer.broken) {
        const char *frame;
        size_t length;
        struct error err;
        const enum frame_status status =
            frame_next(&server->input, server->at_end, &frame, &length, &err);
        if (status == FRAME_INCOMPLETE)
            break;
        if (status == FRAME_READY)
            methods_handle(&server->calls, &server->writer, frame, length);
        else
            writer_send(&server->writer, rpc_error(NULL, &err));
    }
    frame_trim(&server->input);
}

/* Sets errno on failure. */
static bool poll_once(struct server *server)
{
    struct pollfd watched[2] = {{STDIN_FILENO, POLLIN, 0}};
    const int timeout = calls_advance(&server->calls, &watched[1]);
    if (poll(watched, COUNT_OF(watched), server->writer.broken ? 0 : timeout) < 0)
        return errno == EINTR;
    if (!watched[0].revents)
        return true;

    /* A daemon that has gone must be noticed before it is sent a call. */
    if (watched[1].revents)
        calls_advance(&server->calls, &watched[1]);
    if (!read_input(server))
        return false;
    handle_input(server);
    return true;
}

static int run(const struct args *args)
{
    CLEANUP(shell_free) struct shell shell = {0};
    struct error err;
    if (!shell_configure(&shell, args, &err))
        return ctl_refuse(args, &err);

    signal(SIGPIPE, SIG_IGN);
    struct server server = {.input.framing = FRAMING_LINES,
                            .calls = {.args = args, .shell = &shell}};
    bool readable = true;
    while (readable && !server.at_end && !server.writer.broken)
        readable = poll_once(&server);
    if (!readable)
        ctl_say("cannot read from stdin: %s", strerror(errno));
    calls_free(&server.calls);
    frame_reader_free(&server.input);
    return readable && !server.writer.broken ? EXIT_SUCCESS : EXIT_REFUSED;
}

const struct verb verb_mcp = {
    .name = "mcp",
    .summary = "Serve a sandboxed shell tool to an agent, over MCP on stdio",
    .details =
        "These flags fix the sandbox. A tool call chooses only its command, its directory and\n"
        "its timeout, and cannot answer an approval. Closing stdin ends every command.\n",
    .flags = {options_sandbox_flags, shell_flags, ctl_socket_flags},
    .run = run,
};
