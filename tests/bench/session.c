/* A bare connection: the measurements decide when it reads, stalls and hangs up. */
#include "tests/bench/fixture.h"

#include "src/os/dirs.h"
#include "src/os/fd.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_SIZE (256 * KIB)
#define PATIENCE_S 120

void session_open(struct session *session)
{
    struct sockaddr_un address;
    struct error err;
    if (!dirs_socket_address(fixture.socket, &address, &err))
        fixture_fail("%s", err.text);
    *session = (struct session){.fd = fd_socket(AF_UNIX, SOCK_STREAM)};
    const double deadline = clock_ms() + 10000;
    while (connect(session->fd, (const struct sockaddr *)&address, sizeof(address)) != 0) {
        if (clock_ms() > deadline)
            fixture_fail("cannot connect to sbxd: %s", strerror(errno));
        clock_pause(5);
    }
    const struct timeval patience = {.tv_sec = PATIENCE_S};
    setsockopt(session->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
}

void session_close(struct session *session)
{
    fd_close(&session->fd);
    frame_reader_free(&session->reader);
}

void session_send(struct session *session, long long id, const char *method, json_t *params)
{
    AUTO_JSON json_t *request = json_pack("{s:s,s:s,s:o,s:o*}", "jsonrpc", "2.0", "method", method,
                                          "params", params, "id", id ? json_integer(id) : NULL);
    AUTO_FREE char *text = json_dumps(request, JSON_COMPACT);
    if (!text)
        fixture_fail("cannot encode %s", method);
    AUTO_FREE char *line = fixture_format("%s\n", text);
    if (!fd_write_all(session->fd, line, strlen(line)))
        fixture_fail("cannot send %s: %s", method, strerror(errno));
}

static void next_frame(struct session *session, const char **frame, size_t *length)
{
    struct error err;
    enum frame_status status;
    while ((status = frame_next(&session->reader, false, frame, length, &err)) != FRAME_READY) {
        if (status != FRAME_INCOMPLETE)
            fixture_fail("bad frame from sbxd: %s", err.text);
        char *room = frame_reserve(&session->reader, READ_SIZE);
        const ssize_t got = room ? read(session->fd, room, READ_SIZE) : -1;
        if (got <= 0)
            fixture_fail("no answer from sbxd: %s", got ? strerror(errno) : "it hung up");
        frame_commit(&session->reader, (size_t)got);
    }
}

void session_next(struct session *session, struct event *event)
{
    const char *frame;
    size_t length;
    next_frame(session, &frame, &length);
    json_decref(event->message);
    event->message = NULL;
    buf_truncate(&event->output, 0);
    if (output_read(frame, length, &event->id, &event->stream, &event->output))
        return;
    event->message = json_loadb(frame, length, 0, NULL);
    if (!event->message)
        fixture_fail("sbxd sent a frame that is not JSON");
    const json_t *params = json_object_get(event->message, "params");
    event->id = json_integer_value(json_object_get(params ? params : event->message, "id"));
}

void event_free(struct event *event)
{
    json_decref(event->message);
    buf_free(&event->output);
}

json_t *event_result(const struct event *event)
{
    if (json_object_get(event->message, "error"))
        fixture_fail("sbxd refused: %s", json_dumps(event->message, 0));
    return json_object_get(event->message, "result");
}

json_t *session_call(struct session *session, const char *method, json_t *params)
{
    CLEANUP(event_free) struct event event = {0};
    session_send(session, 1, method, params);
    do
        session_next(session, &event);
    while (!event_result(&event));
    return json_incref(event_result(&event));
}

json_t *exec_params(const char *cwd, json_t *command)
{
    return json_pack("{s:s,s:s,s:o,s:i}", "mode", "workspace_write", "cwd", cwd, "command", command,
                     "timeout", 600000);
}

void exec_check(const json_t *result)
{
    const json_t *code = json_object_get(result, "exit_code");
    if (!json_is_integer(code) || json_integer_value(code) != 0)
        fixture_fail("a command failed: %s", json_dumps(result, 0));
}

bool exec_warns(const json_t *result, const char *code)
{
    const json_t *warnings = json_object_get(result, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *given = json_string_value(json_object_get(json_array_get(warnings, i), "code"));
        if (given && strcmp(given, code) == 0)
            return true;
    }
    return false;
}
