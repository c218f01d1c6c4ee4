/* Passes Codex's `fs/` calls, one at a time, to a `codex exec-server` in the sandbox. A server
 * lasts for one run of calls, such as a patch. So each run has a checkpoint and the grants of the
 * moment. Commands can tamper with the server, so only its answer to the current call is passed
 * on. */
#include "client/agent/codex-relay.h"
#include "client/ctl/ctl.h"
#include "client/lib/clock.h"
#include "client/lib/failure.h"
#include "proto/rpc.h"

#include <ctype.h>
#include <string.h>

#define IDLE_MS 300
#define COMPLAINT_MAX (2 * KIB)

enum { FILE_NOT_FOUND = -32004 };

/* Any other call counts as a change. */
static const char *const reading_calls[] = {
    "fs/readFile",    "fs/open",         "fs/readBlock",     "fs/close",
    "fs/getMetadata", "fs/canonicalize", "fs/readDirectory", "fs/walk",
};

static const char greeting[] =
    "{\"id\":\"sbx\",\"method\":\"initialize\",\"params\":{\"clientName\":\"sbx\"}}\n"
    "{\"method\":\"initialized\",\"params\":{}}\n";

struct codex_files {
    struct codex_job job;
    struct frame_reader answers;
    struct buf complaint; /* the start of its stderr */
    json_t *request;      /* the current call, or NULL */
    json_t *failure;      /* its error, held until the job's denials are known */
    size_t handles;       /* files that Codex has open */
    bool changed, ending;
    int64_t idle_at_ms;
};

char *codex_uri_path(const char *uri)
{
    if (!text_starts_with(uri, "file:///"))
        return NULL;
    AUTO_BUF struct buf path = {0};
    for (const char *at = uri + strlen("file://"); *at; at++) {
        char byte = *at;
        if (byte == '%') {
            if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
                return NULL;
            byte = (char)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        if (byte == '\0')
            return NULL;
        buf_putc(&path, byte);
    }
    return buf_take(&path);
}

static bool is_reading(const json_t *request)
{
    for (size_t i = 0; i < COUNT_OF(reading_calls); i++)
        if (strcmp(ctl_text(request, "method"), reading_calls[i]) == 0)
            return true;
    return false;
}

static void end_server(struct codex_files *files)
{
    if (!files->ending && !codex_job_write(&files->job, "", 0, true))
        codex_job_cancel(&files->job);
    files->ending = true;
}

/* Words the failure as a command would, for the diagnosis to read. */
static void hold_failure(struct codex_files *files, json_t *failure)
{
    const json_t *params = json_object_get(files->request, "params");
    const char *key = json_object_get(params, "path") ? "path" : "destinationPath";
    AUTO_FREE char *path = codex_uri_path(ctl_text(params, key));
    AUTO_BUF struct buf line = {0};
    buf_printf(&line, "codex: cannot %s '%s': %s\n", is_reading(files->request) ? "open" : "create",
               path ? path : "", ctl_text(failure, "message"));
    capture_add(&files->job.streams[STREAM_STDERR], buf_text(&line), line.length);
    files->failure = json_incref(failure);
    files->job.has_failed = true;
    end_server(files);
}

static void on_answer(struct codex_files *files, json_t *answer)
{
    if (files->failure || json_object_get(answer, "method") ||
        !json_equal(json_object_get(answer, "id"), json_object_get(files->request, "id")))
        return;
    json_t *failure = json_object_get(answer, "error");
    if (failure && files->handles == 0 &&
        json_integer_value(json_object_get(failure, "code")) != FILE_NOT_FOUND) {
        hold_failure(files, failure);
        return;
    }
    const char *method = ctl_text(files->request, "method");
    if (!failure && strcmp(method, "fs/open") == 0)
        files->handles++;
    else if (files->handles > 0 && strcmp(method, "fs/close") == 0)
        files->handles--;
    if (!failure && !is_reading(files->request))
        buf_free(&files->job.relay->patch_notes);
    codex_send(files->job.relay, json_incref(answer));
    json_decref(files->request);
    files->request = NULL;
    files->idle_at_ms = clock_now_ms() + IDLE_MS;
}

static void give_up(struct codex_files *files, const char *why)
{
    buf_truncate(&files->complaint, 0);
    buf_printf(&files->complaint, "%s\n", why);
    files->ending = true;
    codex_job_cancel(&files->job);
}

static void on_output(struct codex_job *job, enum stream stream, const char *data, size_t length)
{
    struct codex_files *files = CONTAINER_OF(job, struct codex_files, job);
    if (stream == STREAM_STDERR) {
        if (files->complaint.length < COMPLAINT_MAX)
            buf_append(&files->complaint, data, min_size(length, COMPLAINT_MAX));
        return;
    }
    char *room = frame_reserve(&files->answers, length);
    if (!room) {
        give_up(files, "out of memory");
        return;
    }
    memcpy(room, data, length);
    frame_commit(&files->answers, length);
    const char *frame;
    size_t size;
    struct error err;
    enum frame_status status;
    while ((status = frame_next(&files->answers, false, &frame, &size, &err)) != FRAME_INCOMPLETE) {
        AUTO_JSON json_t *answer = status == FRAME_READY ? rpc_parse(frame, size, &err) : NULL;
        if (answer)
            on_answer(files, answer);
        else
            give_up(files, err.text);
    }
}

static void on_ended(struct codex_job *job, int status, const struct buf *notes)
{
    struct codex_files *files = CONTAINER_OF(job, struct codex_files, job);
    AUTO_BUF struct buf message = {0};
    if (files->failure)
        buf_printf(&message, "%s\n", ctl_text(files->failure, "message"));
    else
        buf_printf(&message, "`%s exec-server` ended with status %d in the sandbox\n%s",
                   job->relay->program, status, buf_text(&files->complaint));
    buf_puts(&message, buf_text(notes));
    /* The patch tool keeps the message from the model, so the next command repeats it. */
    if (files->request && !is_reading(files->request) && notes->length > 0) {
        buf_free(&job->relay->patch_notes);
        buf_printf(&job->relay->patch_notes, "sbx: about the patch that failed earlier:\n%s",
                   buf_text(notes));
    }
    const json_t *code = json_object_get(files->failure, "code");
    if (files->request)
        codex_refuse(job->relay, json_object_get(files->request, "id"),
                     json_is_integer(code) ? (int)json_integer_value(code) : CODEX_FAILED,
                     buf_text(&message));
    job->relay->files = NULL;
    frame_reader_free(&files->answers);
    buf_free(&files->complaint);
    json_decref(files->request);
    json_decref(files->failure);
    free(files);
}

static void greet(struct codex_files *files)
{
    if (!codex_job_write(&files->job, greeting, strlen(greeting), false))
        give_up(files, "it could not be written to");
}

static void send_request(struct codex_files *files)
{
    AUTO_BUF struct buf line = {0};
    rpc_write(&line, FRAMING_LINES, files->request);
    if (line.failed || !codex_job_write(&files->job, line.data, line.length, false))
        give_up(files, "the call could not be sent to it");
}

static void on_restarted(struct codex_job *job)
{
    struct codex_files *files = CONTAINER_OF(job, struct codex_files, job);
    greet(files);
    send_request(files);
}

static bool start_server(struct codex_relay *relay, struct sbx_error *error)
{
    struct codex_files *files = malloc(sizeof(*files));
    if (!files) {
        failure_no_memory(error);
        return false;
    }
    *files = (struct codex_files){
        .job = {.output = on_output, .ended = on_ended, .restarted = on_restarted},
        .answers = {.framing = FRAMING_LINES, .limit = CODEX_FRAME_MAX}};
    /* The server needs no configuration, and "/" has none. */
    AUTO_JSON json_t *params =
        json_pack("{s:[s, s, s, s], s:b, s:i, s:{s:s}}", "command", relay->program, "exec-server",
                  "--listen", "stdio", "stdin", true, "timeout", 0, "env", "CODEX_HOME", "/");
    if (!codex_job_start(relay, &files->job, params, error)) {
        free(files);
        return false;
    }
    relay->files = files;
    greet(files);
    return true;
}

bool codex_files_call(struct codex_relay *relay, const json_t *request)
{
    struct sbx_error error;
    if (!relay->files && !start_server(relay, &error)) {
        codex_refuse(relay, json_object_get(request, "id"), CODEX_FAILED, error.message);
        return true;
    }
    struct codex_files *files = relay->files;
    if (files->request || files->ending)
        return false;
    files->request = json_deep_copy(request);
    files->changed |= !is_reading(request);
    relay->broken |= !files->request;
    send_request(files);
    return true;
}

bool codex_files_settle(struct codex_relay *relay)
{
    struct codex_files *files = relay->files;
    if (!files || files->handles > 0)
        return true;
    if (!files->request)
        end_server(files);
    return !files->ending && !files->changed;
}

int codex_files_advance(struct codex_relay *relay)
{
    struct codex_files *files = relay->files;
    if (!files || files->request || files->ending || files->handles > 0)
        return -1;
    const int wait = clock_until(files->idle_at_ms);
    if (wait == 0)
        end_server(files);
    return wait > 0 ? wait : -1;
}
