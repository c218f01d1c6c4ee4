/* Serves Codex's `process/` calls. Each process is a job of its own. */
#include "client/agent/codex-relay.h"
#include "client/ctl/ctl.h"
#include "client/lib/clock.h"
#include "src/base/base64.h"

#include <string.h>

#define PROCESSES_MAX 256       /* the oldest that has ended makes room */
#define RETAINED_MAX MIB        /* of each one's latest output, for `process/read` */
#define RETAINED_CHUNK_COST 256 /* counted for each chunk beside its bytes */
#define READ_WAIT_MAX_MS 60000
#define PROCESS_ID_MAX 256

enum { TERMINAL_ROWS = 24, TERMINAL_COLUMNS = 80 };

struct process {
    struct codex_job job;
    struct link link;
    json_t *id;
    bool tty, has_stdin, mid_line, closed;
    int status;
    json_int_t sequence; /* of its latest notification */
    json_t *chunks;
    size_t retained;
    json_t *read; /* a `process/read` that waits for output */
    int64_t read_deadline_ms;
};

static size_t chunk_cost(const json_t *chunk)
{
    return json_string_length(json_object_get(chunk, "chunk")) + RETAINED_CHUNK_COST;
}

static json_int_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void answer_read(struct process *process)
{
    AUTO_JSON json_t *request = process->read;
    process->read = NULL;
    if (!request)
        return;
    const json_t *params = json_object_get(request, "params");
    const json_int_t most = number(params, "maxBytes");
    json_int_t next = process->sequence + 1;
    json_int_t size = 0;
    json_t *chunks = json_array();
    size_t i = 0;
    json_t *chunk = NULL;
    json_array_foreach (process->chunks, i, chunk) {
        if (number(chunk, "seq") <= number(params, "afterSeq"))
            continue;
        size += (json_int_t)(json_string_length(json_object_get(chunk, "chunk")) / 4 * 3);
        if (most > 0 && size > most && json_array_size(chunks) > 0) {
            next = number(chunk, "seq");
            break;
        }
        json_array_append(chunks, chunk);
    }
    const bool done = process->closed && next > process->sequence;
    codex_answer(process->job.relay, json_object_get(request, "id"),
                 json_pack("{s:o, s:I, s:b, s:o, s:b, s:n}", "chunks", chunks, "nextSeq", next,
                           "exited", done, "exitCode",
                           done ? json_integer(process->status) : json_null(), "closed", done,
                           "failure"));
}

/* Takes ownership of `params`. */
static void notify(struct process *process, const char *method, json_t *params)
{
    json_object_set(params, "processId", process->id);
    json_object_set_new(params, "seq", json_integer(++process->sequence));
    codex_send(process->job.relay, json_pack("{s:s, s:o}", "method", method, "params", params));
}

static void send_output(struct process *process, enum stream stream, const char *data,
                        size_t length)
{
    if (length == 0)
        return;
    AUTO_BUF struct buf text = {0};
    base64_encode(&text, data, length);
    const char *name = stream == STREAM_STDOUT ? "stdout" : "stderr";
    json_t *chunk = text.failed ? NULL
                                : json_pack("{s:s, s:s}", "stream", process->tty ? "pty" : name,
                                            "chunk", buf_text(&text));
    process->mid_line = data[length - 1] != '\n';
    if (json_array_append(process->chunks, chunk) == 0)
        process->retained += chunk_cost(chunk);
    notify(process, "process/output", chunk);
    while (process->retained > RETAINED_MAX) {
        process->retained -= chunk_cost(json_array_get(process->chunks, 0));
        json_array_remove(process->chunks, 0);
    }
    answer_read(process);
}

static void on_output(struct codex_job *job, enum stream stream, const char *data, size_t length)
{
    capture_add(&job->streams[stream], data, length);
    send_output(CONTAINER_OF(job, struct process, job), stream, data, length);
}

static void on_ended(struct codex_job *job, int status, const struct buf *notes)
{
    struct process *process = CONTAINER_OF(job, struct process, job);
    struct buf *earlier = &job->relay->patch_notes;
    if (notes->length + earlier->length > 0 && process->mid_line)
        send_output(process, STREAM_STDERR, "\n", 1);
    send_output(process, STREAM_STDERR, buf_text(notes), notes->length);
    send_output(process, STREAM_STDERR, buf_text(earlier), earlier->length);
    buf_free(earlier);
    process->closed = true;
    process->status = status;
    /* With `sandboxDenied`, Codex would offer to run the command again outside its own sandbox. */
    notify(process, "process/exited",
           json_pack("{s:i, s:b}", "exitCode", status, "sandboxDenied", false));
    notify(process, "process/closed", json_object());
    answer_read(process);
}

static void process_free(struct codex_relay *relay, struct process *process)
{
    list_remove(&process->link);
    relay->process_count--;
    json_decref(process->id);
    json_decref(process->chunks);
    json_decref(process->read);
    free(process);
}

static bool make_room(struct codex_relay *relay)
{
    LIST_EACH (process, &relay->processes, struct process, link)
        if (process->closed && relay->process_count >= PROCESSES_MAX)
            process_free(relay, process);
    return relay->process_count < PROCESSES_MAX;
}

/* Codex asks for a login shell to get the user's environment. The job has that already, and
 * /etc/profile would reset its PATH. As a script, a command is one that the classifier can read. */
static json_t *make_command(const json_t *argv)
{
    const char *shell = json_string_value(json_array_get(argv, 0));
    const char *option = json_string_value(json_array_get(argv, 1));
    json_t *script = json_array_get(argv, 2);
    if (json_array_size(argv) != 3 || !shell || !option ||
        (strcmp(option, "-lc") != 0 && strcmp(option, "-c") != 0))
        return json_deep_copy(argv);
    return strcmp(shell, "/bin/bash") == 0 || strcmp(shell, "/usr/bin/bash") == 0
               ? json_incref(script)
               : json_pack("[s, s, O]", shell, "-c", script);
}

/* Codex sends only what it adds for commands, and what the user's `shell_environment_policy` sets.
 * The rest is sbx's allowlist, so nothing else of Codex's environment gets in. */
static json_t *exec_params(const json_t *params, const char *cwd, bool has_stdin, bool tty)
{
    json_t *env = json_object();
    json_object_update(env, json_object_get(json_object_get(params, "envPolicy"), "set"));
    json_object_update(env, json_object_get(params, "env"));
    json_t *size =
        tty ? json_pack("{s:i, s:i}", "rows", TERMINAL_ROWS, "cols", TERMINAL_COLUMNS) : NULL;
    if (tty && !size) {
        json_decref(env);
        return NULL;
    }
    return json_pack("{s:o, s:s, s:o, s:b, s:o*}", "command",
                     make_command(json_object_get(params, "argv")), "cwd", cwd, "env", env, "stdin",
                     has_stdin, "tty", size);
}

static const char *check_start(struct codex_relay *relay, const json_t *params, const char *cwd)
{
    const json_t *id = json_object_get(params, "processId");
    if (!json_is_string(id) || json_string_length(id) > PROCESS_ID_MAX || !cwd ||
        !json_is_array(json_object_get(params, "argv")))
        return "process/start needs `processId`, `argv`, and a file:// URI in UTF-8 as `cwd`";
    if (json_is_object(json_object_get(params, "sandbox")) ||
        json_is_true(json_object_get(params, "enforceManagedNetwork")))
        return "Codex's own sandbox is on, and cannot run inside sbx; the user must choose Full "
               "Access in /permissions, and restrict commands with the flags of `sbxctl agent`";
    if (!make_room(relay))
        return "too many commands are running; stop one first";
    return NULL;
}

static void start(struct codex_relay *relay, const json_t *id, const json_t *params)
{
    AUTO_FREE char *cwd = codex_uri_path(ctl_text(params, "cwd"));
    const char *problem = check_start(relay, params, cwd);
    struct process *process = problem ? NULL : calloc(1, sizeof(*process));
    if (!process) {
        codex_refuse(relay, id, CODEX_INVALID_REQUEST, problem ? problem : "out of memory");
        return;
    }
    process->job = (struct codex_job){.output = on_output, .ended = on_ended};
    process->id = json_incref(json_object_get(params, "processId"));
    process->tty = json_is_true(json_object_get(params, "tty"));
    process->has_stdin = process->tty || json_is_true(json_object_get(params, "pipeStdin"));
    process->chunks = json_array();
    list_append(&relay->processes, &process->link);
    relay->process_count++;

    struct sbx_error error;
    AUTO_JSON json_t *exec = exec_params(params, cwd, process->has_stdin, process->tty);
    if (codex_job_start(relay, &process->job, exec, &error)) {
        codex_answer(relay, id,
                     json_pack("{s:O, s:s}", "processId", process->id, "sandboxType", "none"));
        return;
    }
    codex_refuse(relay, id, CODEX_FAILED, error.message);
    process_free(relay, process);
}

static const char *write_input(struct process *process, const json_t *params)
{
    AUTO_BUF struct buf data = {0};
    const char *text = ctl_text(params, "chunk");
    if (!process)
        return "unknownProcess";
    return process->has_stdin && base64_decode(&data, text, strlen(text)) &&
                   codex_job_write(&process->job, buf_text(&data), data.length, false)
               ? "accepted"
               : "stdinClosed";
}

static void read_output(struct process *process, const json_t *request)
{
    const json_t *params = json_object_get(request, "params");
    const json_int_t wait = number(params, "waitMs");
    answer_read(process);
    process->read = json_deep_copy(request);
    process->job.relay->broken |= !process->read;
    if (wait <= 0 || process->closed || process->sequence > number(params, "afterSeq"))
        answer_read(process);
    else
        process->read_deadline_ms =
            clock_now_ms() + (wait < READ_WAIT_MAX_MS ? wait : READ_WAIT_MAX_MS);
}

static struct process *find(const struct codex_relay *relay, const json_t *id)
{
    LIST_EACH (process, &relay->processes, struct process, link)
        if (json_equal(process->id, id))
            return process;
    return NULL;
}

void codex_process_call(struct codex_relay *relay, const json_t *request)
{
    const json_t *id = json_object_get(request, "id");
    const json_t *params = json_object_get(request, "params");
    const char *method = ctl_text(request, "method");
    struct process *process = find(relay, json_object_get(params, "processId"));
    if (strcmp(method, "process/start") == 0) {
        if (process)
            codex_refuse(relay, id, CODEX_INVALID_REQUEST, "that `processId` is in use");
        else
            start(relay, id, params);
    } else if (strcmp(method, "process/write") == 0) {
        codex_answer(relay, id, json_pack("{s:s}", "status", write_input(process, params)));
    } else if (strcmp(method, "process/read") == 0) {
        if (process)
            read_output(process, request);
        else
            codex_refuse(relay, id, CODEX_INVALID_REQUEST, "no process has that `processId`");
    } else if (strcmp(method, "process/signal") == 0 &&
               strcmp(ctl_text(params, "signal"), "interrupt") == 0) {
        if (process)
            codex_job_signal(&process->job, "SIGINT");
        codex_answer(relay, id, json_object());
    } else if (strcmp(method, "process/terminate") == 0) {
        codex_answer(relay, id, json_pack("{s:b}", "running", process && !process->closed));
        if (process)
            codex_job_cancel(&process->job);
    } else {
        codex_refuse(relay, id, CODEX_UNKNOWN_METHOD, "sbx does not serve this process call");
    }
}

int codex_process_advance(struct codex_relay *relay)
{
    int timeout = -1;
    LIST_EACH (process, &relay->processes, struct process, link) {
        const int wait = process->read ? clock_until(process->read_deadline_ms) : -1;
        if (wait == 0)
            answer_read(process);
        else if (wait > 0 && (timeout < 0 || wait < timeout))
            timeout = wait;
    }
    return timeout;
}

void codex_process_free_all(struct codex_relay *relay)
{
    LIST_EACH (process, &relay->processes, struct process, link)
        process_free(relay, process);
}
