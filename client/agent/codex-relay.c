/* The loop between Codex on stdio and the daemon. */
#include "client/agent/codex-relay.h"

#include "client/agent/agent.h"
#include "client/agent/codex.h"
#include "client/agent/state.h"
#include "client/ctl/ctl.h"
#include "client/ctl/options.h"
#include "client/ctl/verbs.h"
#include "client/lib/liveness.h"
#include "proto/rpc.h"
#include "src/base/path.h"
#include "src/os/dirs.h"

#include <errno.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define READ_SIZE (64 * KIB)
#define EVENTS_PER_POLL 64 /* so that a flood of output does not keep an interrupt waiting */

/* Stdin is not read while this many calls, or this many bytes of them, wait. */
#define WAITING_MAX 256
#define WAITING_BYTES_MAX CODEX_FRAME_MAX

struct loop {
    struct codex_relay *relay;
    struct frame_reader input;
    json_t *waiting;      /* file calls and starts, in the order of their arrival */
    size_t waiting_bytes; /* queued since `waiting` was last empty */
    bool at_end;
};

void codex_send(struct codex_relay *relay, json_t *message)
{
    AUTO_BUF struct buf line = {0};
    rpc_write(&line, FRAMING_LINES, message);
    json_decref(message);
    relay->broken = relay->broken || ctl_print(&line) != EXIT_SUCCESS;
}

void codex_answer(struct codex_relay *relay, const json_t *id, json_t *result)
{
    codex_send(relay, json_pack("{s:O, s:o}", "id", id, "result", result));
}

void codex_refuse(struct codex_relay *relay, const json_t *id, int code, const char *message)
{
    codex_send(relay, json_pack("{s:O, s:{s:i, s:o}}", "id", id, "error", "code", code, "message",
                                json_text(message)));
}

static json_t *path_uri(const char *path)
{
    AUTO_BUF struct buf uri = {0};
    buf_puts(&uri, "file://");
    for (const char *at = path; at && *at; at++)
        buf_printf(&uri, *at == '/' ? "%c" : "%%%02X", (unsigned char)*at);
    return path && !uri.failed ? json_string(buf_text(&uri)) : NULL;
}

/* The shell is chosen as Codex does it: the user's, if Codex knows that one. No capability is
 * named, so Codex keeps to the plain process and file calls. */
static json_t *describe_environment(void)
{
    const struct passwd *user = getpwuid(getuid());
    const char *shell = user && user->pw_shell ? user->pw_shell : "";
    if (strcmp(path_name(shell), "bash") != 0 && strcmp(path_name(shell), "zsh") != 0)
        shell = "/bin/bash";
    AUTO_FREE char *cwd = dirs_absolute(".");
    AUTO_FREE char *home = dirs_home();
    return json_pack("{s:{s:s, s:s}, s:o*, s:o*}", "shell", "name", path_name(shell), "path", shell,
                     "cwd", path_uri(cwd), "userHomeDir", path_uri(home));
}

static void handle(struct loop *loop, json_t *request, size_t size)
{
    struct codex_relay *relay = loop->relay;
    const json_t *id = json_object_get(request, "id");
    const char *method = ctl_text(request, "method");
    if (!id || !*method)
        return; /* `initialized` is the only notification */
    if (text_starts_with(method, "fs/") || strcmp(method, "process/start") == 0) {
        relay->broken |= json_array_append(loop->waiting, request) != 0;
        loop->waiting_bytes += size;
    } else if (text_starts_with(method, "process/")) {
        codex_process_call(relay, request);
    } else if (strcmp(method, "initialize") == 0) {
        codex_answer(relay, id,
                     json_pack("{s:s, s:o}", "sessionId", ctl_text(relay->base, "sandbox"),
                               "environmentInfo", describe_environment()));
    } else if (strcmp(method, "environment/info") == 0) {
        codex_answer(relay, id, describe_environment());
    } else if (strcmp(method, "environment/status") == 0) {
        codex_answer(relay, id, json_pack("{s:s}", "status", "ready"));
    } else {
        codex_refuse(relay, id, CODEX_UNKNOWN_METHOD, "sbx serves only process and file calls");
    }
}

static void start_waiting(struct loop *loop)
{
    for (const json_t *request; (request = json_array_get(loop->waiting, 0));) {
        if (text_starts_with(ctl_text(request, "method"), "fs/")) {
            if (!codex_files_call(loop->relay, request))
                return;
        } else {
            if (!codex_files_settle(loop->relay))
                return;
            codex_process_call(loop->relay, request);
        }
        json_array_remove(loop->waiting, 0);
    }
    loop->waiting_bytes = 0;
}

/* A message that cannot be read cannot be answered, so the relay ends rather than leave Codex
 * waiting. */
static void read_input(struct loop *loop)
{
    char *room = frame_reserve(&loop->input, READ_SIZE);
    const ssize_t got = room ? read(STDIN_FILENO, room, READ_SIZE) : -1;
    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return;
    loop->at_end = got <= 0;
    if (got > 0)
        frame_commit(&loop->input, (size_t)got);
    while (!loop->relay->broken) {
        const char *frame;
        size_t length;
        struct error err;
        const enum frame_status status = frame_next(&loop->input, false, &frame, &length, &err);
        if (status == FRAME_INCOMPLETE)
            break;
        AUTO_JSON json_t *request = status == FRAME_READY ? rpc_parse(frame, length, &err) : NULL;
        if (request) {
            handle(loop, request, length);
            start_waiting(loop);
        } else {
            ctl_say("cannot read a message from Codex: %s", err.text);
            loop->relay->broken = true;
        }
    }
    frame_trim(&loop->input);
}

static void disconnect(struct codex_relay *relay, const char *cause)
{
    sbx_close(relay->client);
    relay->client = NULL;
    LIST_EACH (job, &relay->jobs, struct codex_job, link)
        codex_job_fail(job, cause);
}

/* False when more may be waiting. */
static bool drain_events(struct codex_relay *relay)
{
    for (int turn = 0; turn < EVENTS_PER_POLL; turn++) {
        const struct sbx_event *event;
        struct sbx_error error;
        const int got = relay->client ? sbx_next(relay->client, 0, &event, &error) : 0;
        if (got < 0)
            disconnect(relay, error.message);
        if (got <= 0)
            return true;
        codex_job_dispatch(relay, event);
    }
    return false;
}

static int sooner(int a, int b)
{
    return a < 0 || (b >= 0 && b < a) ? b : a;
}

static void turn(struct loop *loop)
{
    struct codex_relay *relay = loop->relay;
    int timeout = drain_events(relay) ? -1 : 0;
    start_waiting(loop);
    timeout = sooner(timeout, sooner(codex_files_advance(relay), codex_process_advance(relay)));
    const bool full =
        json_array_size(loop->waiting) >= WAITING_MAX || loop->waiting_bytes >= WAITING_BYTES_MAX;
    struct pollfd watched[2] = {{full ? -1 : STDIN_FILENO, POLLIN, 0}, {.fd = -1}};
    if (relay->client)
        watched[1] = (struct pollfd){sbx_fd(relay->client),
                                     sbx_unsent(relay->client) ? POLLIN | POLLOUT : POLLIN, 0};
    if (poll(watched, COUNT_OF(watched),
             relay->broken ? 0 : liveness_timeout(relay->client, timeout)) < 0)
        relay->broken |= errno != EINTR;
    else if (watched[0].revents)
        read_input(loop);
}

static int serve(struct codex_relay *relay)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, SIG_IGN); /* the terminal's is meant for Codex */
    struct loop loop = {.relay = relay,
                        .input = {.framing = FRAMING_LINES, .limit = CODEX_FRAME_MAX},
                        .waiting = json_array()};
    while (!loop.at_end && !relay->broken)
        turn(&loop);
    const int status = relay->broken ? EXIT_REFUSED : EXIT_SUCCESS;
    relay->broken = true; /* nobody reads the answers */
    disconnect(relay, "Codex has gone");
    codex_process_free_all(relay);
    buf_free(&relay->patch_notes);
    frame_reader_free(&loop.input);
    json_decref(loop.waiting);
    return status;
}

/* The params that `sbxctl exec` would make of the session's flags. */
static json_t *read_flags(const struct codex_relay *relay, struct strv *words, struct args *args,
                          struct error *err)
{
    AUTO_FREE char *sandbox = state_read(relay->directory, STATE_SANDBOX, err);
    if (!sandbox)
        return NULL;
    size_t index = 0;
    const json_t *flag = NULL;
    json_array_foreach (json_object_get(relay->session, "flags"), index, flag)
        strv_add(words, json_is_string(flag) ? json_string_value(flag) : "");
    STRV_ADD(words, "--in", sandbox, "--", "true");
    const bool parsed =
        words->failed ? error_no_memory(err) : args_parse(&verb_exec, words->items, args, err);
    return parsed ? options_job(args, err) : NULL;
}

/* Codex has put the directories of its `apply_patch` and `rg` on PATH. The first is in its home,
 * which commands see only under the user's own name for it. */
static json_t *search_path(void)
{
    const char *home = getenv("CODEX_HOME");
    const char *own = getenv("PATH");
    AUTO_FREE char *search = own ? launch_restore_path(own) : NULL;
    if (!home || !search || !text_starts_with(search, home))
        return json_string(search);
    AUTO_FREE char *first = strndup(search, strcspn(search, ":"));
    AUTO_FREE char *real = first ? realpath(first, NULL) : NULL;
    return real ? json_sprintf("%s%s", real, search + strlen(first)) : json_string(search);
}

bool codex_relay_is_called(const char *argv0)
{
    return strcmp(path_name(argv0), CODEX_RELAY_NAME) == 0;
}

int codex_relay_main(char *const *argv)
{
    struct error err;
    AUTO_STRV struct strv words = {0};
    CLEANUP(args_free) struct args args = {0};
    AUTO_FREE char *directory = argv[0][0] == '/' && argv[1] ? path_parent(argv[0]) : NULL;
    if (!directory) {
        ctl_say(CODEX_RELAY_NAME " is started by Codex; run `sbxctl agent codex`");
        return EXIT_REFUSED;
    }
    AUTO_JSON json_t *session = state_load(directory, &err);
    struct codex_relay relay = {
        .directory = directory, .session = session, .args = &args, .program = argv[1]};
    AUTO_JSON json_t *base = relay.base = session ? read_flags(&relay, &words, &args, &err) : NULL;
    if (!base)
        return ctl_refuse(&args, &err);
    json_object_set_new(json_object_get(base, "env"), "PATH", search_path());
    return serve(&relay);
}
