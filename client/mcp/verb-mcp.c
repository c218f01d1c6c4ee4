/* sbxctl mcp: the loop between an agent on stdio and the daemon. */
#include "client/ctl/ctl.h"
#include "client/ctl/options.h"
#include "client/ctl/verbs.h"
#include "client/lib/liveness.h"
#include "client/mcp/jobs.h"
#include "client/mcp/methods.h"
#include "proto/rpc.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define READ_SIZE (64 * KIB)

struct input {
    struct frame_reader frames;
    bool at_end;
};

/* Sets errno on failure. */
static bool read_input(struct input *input)
{
    char *room = frame_reserve(&input->frames, READ_SIZE);
    const ssize_t got = room ? read(STDIN_FILENO, room, READ_SIZE) : -1;
    if (got < 0)
        return errno == EINTR || errno == EAGAIN;
    frame_commit(&input->frames, (size_t)got);
    input->at_end = got == 0;
    return true;
}

static void handle_input(struct server *server, struct input *input)
{
    while (!server->writer.broken) {
        const char *frame;
        size_t length;
        struct error err;
        const enum frame_status status =
            frame_next(&input->frames, input->at_end, &frame, &length, &err);
        if (status == FRAME_INCOMPLETE)
            break;
        if (status == FRAME_READY)
            methods_handle(server, frame, length);
        else
            reply_error(&(struct reply){.writer = &server->writer}, &err);
    }
    frame_trim(&input->frames);
}

/* Sets errno on failure. */
static bool poll_once(struct server *server, struct input *input)
{
    const bool drained = connection_advance(&server->connection);
    const int64_t next_yield_ms = jobs_advance(server);
    const int timeout = calls_advance(server, drained ? next_yield_ms : 0);
    struct pollfd watched[2] = {{STDIN_FILENO, POLLIN, 0}, connection_watch(&server->connection)};
    if (poll(watched, COUNT_OF(watched),
             server->writer.broken ? 0 : liveness_timeout(server->connection.client, timeout)) < 0)
        return errno == EINTR;
    if (!watched[0].revents)
        return true;

    /* A daemon that has gone must be noticed before it is sent a call. */
    if (watched[1].revents)
        connection_advance(&server->connection);
    if (!read_input(input))
        return false;
    handle_input(server, input);
    return true;
}

static int run(const struct args *args)
{
    CLEANUP(shell_free) struct shell shell = {0};
    struct error err;
    if (!shell_configure(&shell, args, &err))
        return ctl_refuse(args, &err);

    signal(SIGPIPE, SIG_IGN);
    struct server server = {.shell = &shell,
                            .connection = {.args = args, .shell = &shell},
                            .refused = json_array(),
                            .checkpoints = json_object()};
    struct input input = {.frames.framing = FRAMING_LINES};
    bool readable = true;
    while (readable && !input.at_end && !server.writer.broken)
        readable = poll_once(&server, &input);
    if (!readable)
        ctl_say("cannot read from stdin: %s", strerror(errno));
    connection_close(&server.connection);
    jobs_free(&server);
    LIST_EACH (call, &server.calls, struct call, link)
        call_free(call);
    json_decref(server.refused);
    json_decref(server.checkpoints);
    frame_reader_free(&input.frames);
    return readable && !server.writer.broken ? EXIT_SUCCESS : EXIT_REFUSED;
}

const struct verb verb_mcp = {
    .name = "mcp",
    .summary = "Serve a sandboxed shell tool to an agent, over MCP on stdio",
    .details =
        "These flags and 'sbxctl allow' fix the sandbox. A tool call cannot widen it, or answer\n"
        "an approval. Closing stdin ends every command.\n",
    .flags = {options_sandbox_flags, shell_flags, ctl_socket_flags},
    .run = run,
};
