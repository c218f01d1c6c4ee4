/* Connects verbs to the daemon, and prints their results and errors. */
#include "client/ctl/ctl.h"

#include "client/lib/connect.h"
#include "client/lib/failure.h"
#include "src/os/fd.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PEEK_MS = 1000 };

const struct flag ctl_socket_flags[] = {
    {"socket", 0, "PATH", "the daemon's socket (default: $SBX_SOCKET)"},
    {"no-autostart", 0, NULL, "never start the daemon"},
    {0},
};

const struct flag ctl_json_flags[] = {
    {"json", 0, NULL, "print the result as JSON"},
    {0},
};

struct sbx_client *ctl_connect(const struct args *args, bool autostart, struct sbx_error *error)
{
    const bool start = autostart && !args_has(args, "no-autostart");
    return connect_watched(args_value(args, "socket"), start, error);
}

static bool encode(const json_t *params, char **text, struct sbx_error *error)
{
    *text = params ? json_dumps(params, JSON_COMPACT) : NULL;
    return !params || *text || failure_no_memory(error);
}

int64_t ctl_send(struct sbx_client *client, const char *method, const json_t *params,
                 struct sbx_error *error)
{
    AUTO_FREE char *text = NULL;
    return encode(params, &text, error) ? sbx_send(client, method, text, error) : -1;
}

json_t *ctl_call(struct sbx_client *client, const char *method, const json_t *params,
                 struct sbx_error *error)
{
    AUTO_FREE char *text = NULL;
    AUTO_FREE char *answer =
        encode(params, &text, error) ? sbx_call(client, method, text, error) : NULL;
    json_t *result = answer ? json_loads(answer, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL) : NULL;
    if (answer && !result)
        failure_no_memory(error);
    return result;
}

int ctl_present(const struct args *args, const json_t *result,
                void (*show)(struct buf *out, const json_t *result))
{
    if (args_has(args, "json"))
        return ctl_print_json(result);
    AUTO_BUF struct buf out = {0};
    show(&out, result);
    return ctl_print(&out);
}

int ctl_query(const struct args *args, bool autostart, const char *method, const json_t *params,
              void (*show)(struct buf *out, const json_t *result))
{
    struct sbx_error error;
    AUTO_CLIENT struct sbx_client *client = ctl_connect(args, autostart, &error);
    AUTO_JSON json_t *result = client ? ctl_call(client, method, params, &error) : NULL;
    return result ? ctl_present(args, result, show) : ctl_fail(args, &error);
}

int ctl_call_each(const struct args *args, const char *method, const char *key, json_t *params)
{
    struct sbx_error error;
    AUTO_CLIENT struct sbx_client *client = ctl_connect(args, false, &error);
    if (!client)
        return ctl_fail(args, &error);
    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < args->operand_count; i++) {
        const bool ready = json_object_set_new(params, key, json_text(args->operands[i])) == 0 ||
                           failure_no_memory(&error);
        AUTO_JSON json_t *result = ready ? ctl_call(client, method, params, &error) : NULL;
        if (!result)
            status = ctl_fail(args, &error);
        else if (args_has(args, "json") && ctl_print_json(result) != EXIT_SUCCESS)
            status = EXIT_REFUSED;
    }
    return status;
}

json_t *ctl_peek(const char *socket, const char *method, const json_t *params)
{
    AUTO_CLIENT struct sbx_client *client = sbx_connect(socket, 0, NULL);
    const struct sbx_event *event = NULL;
    if (!client || ctl_send(client, method, params, NULL) < 0 ||
        sbx_next(client, PEEK_MS, &event, NULL) <= 0 || event->kind != SBX_EVENT_RESULT)
        return NULL;
    return json_loads(event->json, 0, NULL);
}

static void say_line(const char *prefix, const char *line)
{
    AUTO_BUF struct buf out = {0};
    buf_puts(&out, prefix);
    text_escape(&out, line);
    buf_putc(&out, '\n');
    const char *text = out.failed ? "sbxctl: out of memory\n" : out.data;
    fd_write_all(STDERR_FILENO, text, strlen(text));
}

void ctl_say(const char *format, ...)
{
    char line[8 * KIB];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    say_line("sbxctl: ", line);
}

int ctl_fail(const struct args *args, const struct sbx_error *error)
{
    /* A message can have several lines. They are indented so that they cannot be mistaken for other
     * output. */
    struct sbx_error copy = *error;
    char *rest = copy.message;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (*line)
            say_line(line == copy.message ? "sbxctl: " : "  ", line);
    if (args_has(args, "json")) {
        AUTO_JSON json_t *report =
            json_pack("{s:{s:o, s:o}}", "error", "code", json_text(error->code), "message",
                      json_text(error->message));
        ctl_print_json(report);
    }
    return EXIT_REFUSED;
}

int ctl_refuse(const struct args *args, const struct error *err)
{
    struct sbx_error error;
    failure_format(&error, error_name(err->code), "%s", err->text);
    return ctl_fail(args, &error);
}

int ctl_usage(const struct args *args, const char *format, ...)
{
    struct error err = {.code = ERROR_INVALID_PARAMS};
    va_list values;
    va_start(values, format);
    vsnprintf(err.text, sizeof(err.text), format, values);
    va_end(values);
    return ctl_refuse(args, &err);
}

int ctl_print(const struct buf *text)
{
    if (!text->failed && fd_write_all(STDOUT_FILENO, text->data, text->length))
        return EXIT_SUCCESS;
    if (text->failed || errno != EPIPE)
        ctl_say("cannot write to stdout: %s", strerror(text->failed ? ENOMEM : errno));
    return EXIT_REFUSED;
}

int ctl_print_json(const json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    AUTO_BUF struct buf out = {.failed = !text};
    buf_puts(&out, text ? text : "");
    buf_putc(&out, '\n');
    return ctl_print(&out);
}

const char *ctl_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}
