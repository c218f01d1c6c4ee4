/* Parses the params of the methods that start no command, such as cancel, write and approve. */
#include "proto/params.h"
#include "proto/params-shared.h"

#include "src/base/base64.h"
#include "src/policy/values.h"

#include <signal.h>
#include <string.h>
#include <strings.h>

static const struct {
    const char *name;
    int number;
} signals[] = {
    {"SIGHUP", SIGHUP},       {"SIGINT", SIGINT},       {"SIGQUIT", SIGQUIT}, {"SIGILL", SIGILL},
    {"SIGTRAP", SIGTRAP},     {"SIGABRT", SIGABRT},     {"SIGBUS", SIGBUS},   {"SIGFPE", SIGFPE},
    {"SIGKILL", SIGKILL},     {"SIGUSR1", SIGUSR1},     {"SIGSEGV", SIGSEGV}, {"SIGUSR2", SIGUSR2},
    {"SIGPIPE", SIGPIPE},     {"SIGALRM", SIGALRM},     {"SIGTERM", SIGTERM}, {"SIGCHLD", SIGCHLD},
    {"SIGCONT", SIGCONT},     {"SIGSTOP", SIGSTOP},     {"SIGTSTP", SIGTSTP}, {"SIGTTIN", SIGTTIN},
    {"SIGTTOU", SIGTTOU},     {"SIGURG", SIGURG},       {"SIGXCPU", SIGXCPU}, {"SIGXFSZ", SIGXFSZ},
    {"SIGVTALRM", SIGVTALRM}, {"SIGPROF", SIGPROF},     {"SIGIO", SIGIO},     {"SIGSYS", SIGSYS},
    {"SIGWINCH", SIGWINCH},
#ifdef __linux__
    {"SIGPWR", SIGPWR},       {"SIGSTKFLT", SIGSTKFLT},
#else
    {"SIGINFO", SIGINFO},     {"SIGEMT", SIGEMT},
#endif
};

const char *params_signal_name(int signal)
{
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (signals[i].number == signal)
            return signals[i].name;
    return NULL;
}

bool params_read_directory(const struct field *field, void *out)
{
    if (!field_text(field, out))
        return false;
    if (**(const char **)out != '/')
        return field_expected(field, "an absolute path");
    return values_path(field, out);
}

bool params_read_extent(const struct field *field, void *out)
{
    uint64_t extent = 0;
    if (!field_integer(field, 1, UINT16_MAX, &extent))
        return false;
    *(uint16_t *)out = (uint16_t)extent;
    return true;
}

bool params_require(const struct field *object, const char *key, const char *expected)
{
    const struct field member = field_member(object, key);
    return (member.value && !json_is_null(member.value)) || field_expected(&member, expected);
}

/* The union of these methods' params. Each method reads only its own. */
struct control {
    struct job_target target;
    int signal;
    struct terminal_size size;
    size_t decision;
    json_t *data;
    size_t encoding;
    bool close;
    const char *sandbox, *workspace;
    uint64_t older_than_ms;
};

enum { ENCODING_UTF8, ENCODING_BASE64 };

enum {
    FOR_NONE = 1U << 0,
    FOR_CANCEL = 1U << 1,
    FOR_SIGNAL = 1U << 2,
    FOR_RESIZE = 1U << 3,
    FOR_APPROVE = 1U << 4,
    FOR_WRITE = 1U << 5,
    FOR_CLOSE = 1U << 6,
    FOR_PRUNE = 1U << 7,
    FOR_TARGET = FOR_CANCEL | FOR_SIGNAL | FOR_RESIZE | FOR_APPROVE | FOR_WRITE,
};

static bool read_id(const struct field *field, void *out)
{
    *(json_t **)out = field->value;
    return json_is_string(field->value) || json_is_number(field->value) ||
           field_expected(field, "the string or number that the `exec` had as its id");
}

static bool read_signal(const struct field *field, void *out)
{
    if (json_is_number(field->value)) {
        uint64_t number = 0;
        if (!field_integer(field, 1, NSIG - 1, &number))
            return false;
        *(int *)out = (int)number;
        return true;
    }
    const char *name = "";
    if (json_is_string(field->value) && !field_text(field, (void *)&name))
        return false;
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (strcasecmp(name, signals[i].name) == 0 ||
            strcasecmp(name, signals[i].name + strlen("SIG")) == 0) {
            *(int *)out = signals[i].number;
            return true;
        }
    }
    return field_expected(field, "a signal's number, or its name as in \"SIGINT\" or \"INT\"");
}

static bool read_decision(const struct field *field, void *out)
{
    static const char *const names[] = {
        [ANSWER_ONCE] = "once", [ANSWER_ALWAYS] = "always", [ANSWER_DENY] = "deny", NULL};
    return field_choice(field, names, out);
}

/* Input for a command may hold NUL. */
static bool read_data(const struct field *field, void *out)
{
    *(json_t **)out = field->value;
    return json_is_string(field->value) || field_expected(field, "a string");
}

static bool read_encoding(const struct field *field, void *out)
{
    static const char *const names[] = {
        [ENCODING_UTF8] = "utf8", [ENCODING_BASE64] = "base64", NULL};
    return field_choice(field, names, out);
}

#define AT(member) offsetof(struct control, member)

static const struct field_key keys[] = {
    {"id", read_id, AT(target.id), FOR_TARGET},
    {"job", field_text, AT(target.job), FOR_TARGET},
    {"signal", read_signal, AT(signal), FOR_SIGNAL},
    {"rows", params_read_extent, AT(size.rows), FOR_RESIZE},
    {"cols", params_read_extent, AT(size.cols), FOR_RESIZE},
    {"decision", read_decision, AT(decision), FOR_APPROVE},
    {"data", read_data, AT(data), FOR_WRITE},
    {"encoding", read_encoding, AT(encoding), FOR_WRITE},
    {"close", field_boolean, AT(close), FOR_WRITE},
    {"sandbox", field_text, AT(sandbox), FOR_CLOSE},
    {"workspace", params_read_directory, AT(workspace), FOR_PRUNE},
    {"older_than", field_duration, AT(older_than_ms), FOR_PRUNE},
    {0},
};

static bool check_required(const struct field *top, unsigned use, const struct control *control)
{
    if ((use & FOR_TARGET) && !control->target.id == !control->target.job)
        return field_fail(top, "need exactly one of `id`, for this connection's `exec`, and "
                               "`job`, for any job");
    switch (use) {
    case FOR_SIGNAL:
        return params_require(top, "signal", "a name such as \"SIGINT\", or a number");
    case FOR_RESIZE:
        return params_require(top, "rows", "a number") && params_require(top, "cols", "a number");
    case FOR_WRITE:
        return control->close || params_require(top, "data", "a string, or set `close`");
    case FOR_CLOSE:
        return params_require(top, "sandbox", "an id from sandbox.open");
    default:
        return true;
    }
}

static bool read_control(json_t *params, unsigned use, struct control *control, struct error *err)
{
    const struct field_source source = {.err = err};
    const struct field top = {.value = params, .source = &source};
    const bool empty = !params || (json_is_array(params) && json_array_size(params) == 0);
    *control = (struct control){0};
    return (empty || field_object_for(&top, keys, use, control)) &&
           check_required(&top, use, control);
}

bool params_cancel(json_t *params, struct job_target *target, struct error *err)
{
    struct control control;
    const bool valid = read_control(params, FOR_CANCEL, &control, err);
    *target = control.target;
    return valid;
}

bool params_signal(json_t *params, struct job_target *target, int *signal, struct error *err)
{
    struct control control;
    const bool valid = read_control(params, FOR_SIGNAL, &control, err);
    *target = control.target;
    *signal = control.signal;
    return valid;
}

bool params_resize(json_t *params, struct job_target *target, struct terminal_size *size,
                   struct error *err)
{
    struct control control;
    const bool valid = read_control(params, FOR_RESIZE, &control, err);
    *target = control.target;
    *size = control.size;
    return valid;
}

bool params_approve(json_t *params, struct job_target *target, enum approval_answer *answer,
                    struct error *err)
{
    struct control control;
    const bool valid = read_control(params, FOR_APPROVE, &control, err);
    *target = control.target;
    *answer = valid ? (enum approval_answer)control.decision : ANSWER_DENY;
    return valid;
}

bool params_write(json_t *params, struct job_target *target, struct buf *data, bool *close,
                  struct error *err)
{
    struct control control;
    const bool valid = read_control(params, FOR_WRITE, &control, err);
    *target = control.target;
    *close = control.close;
    if (!valid || !control.data)
        return valid;
    const char *text = json_string_value(control.data);
    const size_t length = json_string_length(control.data);
    if (control.encoding == ENCODING_UTF8)
        buf_append(data, text, length);
    else if (!base64_decode(data, text, length) && !data->failed)
        return error_set(err, ERROR_INVALID_PARAMS,
                         "`data` is not base64; use the standard alphabet, without line breaks");
    return !data->failed || error_no_memory(err);
}

bool params_close(json_t *params, const char **sandbox, struct error *err)
{
    struct control control;
    const bool valid = read_control(params, FOR_CLOSE, &control, err);
    *sandbox = control.sandbox;
    return valid;
}

static bool read_object(const struct field *field, void *out)
{
    *(json_t **)out = field->value;
    return json_is_object(field->value) ||
           field_expected(field,
                          "an object, as `exec` takes or with the `denials` that it returns");
}

bool params_diagnose(json_t *params, struct diagnose_params *out, struct error *err)
{
    static const struct field_key members[] = {
        {"exec", read_object, offsetof(struct diagnose_params, exec), 0},
        {"result", read_object, offsetof(struct diagnose_params, result), 0},
        {"output", field_text, offsetof(struct diagnose_params, output), 0},
        {"all", field_boolean, offsetof(struct diagnose_params, all), 0},
        {0},
    };
    const struct field_source source = {.err = err};
    const struct field top = {.value = params, .source = &source};
    *out = (struct diagnose_params){.output = ""};
    return (!params || field_object(&top, members, out)) &&
           params_require(&top, "exec", "the params of an `exec`") &&
           params_require(&top, "result", "what `exec` returned");
}

bool params_prune(json_t *params, const char **workspace, uint64_t *older_than_ms,
                  struct error *err)
{
    struct control control;
    const bool valid = read_control(params, FOR_PRUNE, &control, err);
    *workspace = control.workspace;
    *older_than_ms = control.older_than_ms;
    return valid;
}

bool params_none(json_t *params, struct error *err)
{
    struct control control;
    return read_control(params, FOR_NONE, &control, err);
}
