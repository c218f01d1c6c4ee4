#include "tests/integration/harness/run.h"

#include <string.h>

const char *describe(struct run run)
{
    return fmt("`%.600s`: exit code %d, signal %d\n  stdout: %.1500s\n  stderr: %.2500s\n"
               "  answer: %.2000s",
               run.command, run.exit_code, run.signal, run.out, run.err,
               dump(run.error ? run.error : run.result));
}

void assert_exit_at(const char *file, int line, struct run run, int code, const char *text)
{
    const bool ended_itself = !run.result || matches(run.result, js("{'status':'exited'}"));
    REQUIRE_AT(file, line, run.exit_code == code && ended_itself, "wanted exit code %d from %s",
               code, describe(run));
    REQUIRE_AT(file, line, !text || (strlen(text) == run.out_length && strcmp(text, run.out) == 0),
               "wanted stdout \"%.1000s\" from %s", text, describe(run));
}

void assert_bytes_at(const char *file, int line, struct run run, const char *data, size_t length)
{
    size_t same = 0;
    while (same < min_size(length, run.out_length) && run.out[same] == data[same])
        same++;
    REQUIRE_AT(file, line, same == length && same == run.out_length,
               "wanted %zu bytes and got %zu, of which the first %zu agree, from %s", length,
               run.out_length, same, describe(run));
}

void assert_refused_at(const char *file, int line, struct run run, const char *code,
                       const char *part)
{
    const bool refused = matches(run.error, js("{'data':{'code':'%s'}}", code));
    REQUIRE_AT(file, line, refused && strstr(text_at(run.error, "message"), part),
               "wanted %s naming \"%s\" from %s", code, part, describe(run));
}

/* Independent of the product's decoder, so that a shared mistake cannot hide. */
static void decode_base64(struct buf *out, const char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const size_t length = strlen(text), used = strspn(text, digits);
    REQUIRE(length % 4 == 0 && length - used <= 2 && strspn(text + used, "=") == length - used,
            "not base64: %.200s", text);
    uint32_t bits = 0;
    for (size_t i = 0; i < used; i++) {
        bits = bits << 6 | (uint32_t)(strchr(digits, text[i]) - digits);
        if (i % 4 > 0)
            buf_putc(out, (char)(bits >> (6 - 2 * (i % 4))));
    }
}

void run_decode(struct buf *out, const json_t *data, const json_t *encoding)
{
    const char *text = json_string_value(data), *name = json_string_value(encoding);
    REQUIRE(text && strlen(text) == json_string_length(data), "bad output: %.200s", dump(data));
    if (name && strcmp(name, "base64") == 0)
        decode_base64(out, text);
    else
        buf_puts(out, text);
}

static const char *captured(const json_t *result, const char *stream, size_t *length)
{
    if (!at(result, stream))
        return "";
    struct buf bytes = {0};
    run_decode(&bytes, at(result, stream), at(result, fmt("%s_encoding", stream)));
    *length = bytes.length;
    return keep(buf_take(&bytes));
}

struct run run_from_response(const json_t *response)
{
    const json_t *code = at(response, "result.exit_code");
    struct run run = {.command = "the request",
                      .exit_code = json_is_integer(code) ? (int)json_integer_value(code) : -1,
                      .signal = (int)json_integer_value(at(response, "result.signal")),
                      .result = at(response, "result"),
                      .error = at(response, "error")};
    run.out = captured(run.result, "stdout", &run.out_length);
    run.err = captured(run.result, "stderr", &run.err_length);
    return run;
}
