/* usage: client WORKSPACE
 * A client that is compiled against the released header and runs with today's library. It calls
 * every function, and reads every field and every kind of event that a daemon sends. */
#include "tests/released/0.1.0/sbx.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)

static struct sbx_client *client;
static struct sbx_error error;
static const char *workspace;

static void expect(bool condition, const char *text, int line)
{
    if (condition)
        return;
    fprintf(stderr, "line %d: %s is false; last error: %s\n", line, text, error.message);
    exit(EXIT_FAILURE);
}

static int64_t start(const char *script, const char *options)
{
    const char *const argv[] = {"sh", "-c", script, NULL};
    const int64_t id = sbx_exec(client, "workspace_write", workspace, argv, options, &error);
    EXPECT(id > 0);
    return id;
}

/* Passes over other events, but not over the request's last. */
static const struct sbx_event *await(int64_t id, enum sbx_event_kind kind)
{
    for (;;) {
        const struct sbx_event *event = NULL;
        EXPECT(sbx_next(client, -1, &event, &error) == 1);
        if (event->id != id)
            continue;
        if (event->kind == kind)
            return event;
        EXPECT(event->kind != SBX_EVENT_RESULT && event->kind != SBX_EVENT_ERROR);
    }
}

static void use_streams(void)
{
    const int64_t id =
        start("head -c 2; read -r line; printf e >&2; exit 3", "{\"stdin\":\"on_demand\"}");
    const struct sbx_event *event = await(id, SBX_EVENT_INPUT);
    EXPECT(event->job && event->pipes[0] == -1 && event->exit_status == -1 && !event->error);
    EXPECT(sbx_write(client, id, "\xff", 2, false, &error) > id);
    event = await(id, SBX_EVENT_STDOUT);
    EXPECT(event->length == 2 && memcmp(event->data, "\xff", 2) == 0 && !event->json);
    EXPECT(sbx_write(client, id, "\n", 1, true, &error) > id);
    EXPECT(await(id, SBX_EVENT_STDERR)->data[0] == 'e');
    event = await(id, SBX_EVENT_RESULT);
    EXPECT(event->exit_status == 3 && strstr(event->json, "\"exited\""));
}

static void use_pipes(void)
{
    const int64_t id = start("cat; printf e >&2", "{\"pipes\":true,\"stdin\":\"pipe\"}");
    const int *pipes = await(id, SBX_EVENT_STARTED)->pipes;
    const int out = pipes[0], err = pipes[1], in = pipes[2];
    char byte = 0;
    EXPECT(write(in, "o", 1) == 1 && close(in) == 0);
    EXPECT(read(out, &byte, 1) == 1 && byte == 'o' && close(out) == 0);
    EXPECT(read(err, &byte, 1) == 1 && byte == 'e' && close(err) == 0);
    EXPECT(await(id, SBX_EVENT_RESULT)->exit_status == 0);
}

static void end_early(void)
{
    const int64_t id = start("touch a", "{\"approval\":\"unsafe\"}");
    EXPECT(await(id, SBX_EVENT_APPROVAL)->job != NULL);
    EXPECT(sbx_cancel(client, id, &error) > id);
    EXPECT(await(id, SBX_EVENT_RESULT)->exit_status > 0);
    EXPECT(await(start("sleep 100", "{\"timeout\":\"100ms\"}"), SBX_EVENT_RESULT)->exit_status ==
           124);
}

static void call_methods(void)
{
    char *status = sbx_call(client, "status", NULL, &error);
    EXPECT(status && strstr(status, sbx_version()));
    free(status);
    EXPECT(!sbx_call(client, "cancel", "{\"job\":\"j999\"}", &error));
    EXPECT(strcmp(error.code, "NOT_FOUND") == 0 && strstr(error.message, "j999"));

    const int64_t id = sbx_send(client, "no.such.method", "{}", &error);
    EXPECT(sbx_flush(client) == 0 && sbx_unsent(client) == 0 && sbx_fd(client) >= 0);
    EXPECT(strcmp(await(id, SBX_EVENT_ERROR)->error->code, "METHOD_NOT_FOUND") == 0);
}

int main(int argc, char **argv)
{
    EXPECT(argc == 2);
    workspace = argv[1];
    EXPECT(!sbx_connect("absent.sock", 0, &error) && strcmp(error.code, "NOT_RUNNING") == 0);
    client = sbx_connect(NULL, SBX_AUTOSTART, &error);
    EXPECT(client != NULL);
    call_methods();
    use_streams();
    use_pipes();
    end_early();
    sbx_close(client);
    return puts("done") < 0;
}
