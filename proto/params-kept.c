/* Parses the params of output and wait. */
#include "proto/params-kept.h"
#include "proto/params-shared.h"

enum { FOR_OUTPUT = 1U << 0, FOR_WAIT = 1U << 1 };

static bool read_view(const struct field *field, void *out)
{
    static const char *const names[] = {
        [VIEW_STDOUT] = "stdout", [VIEW_STDERR] = "stderr", [VIEW_BOTH] = "both", NULL};
    size_t choice = 0;
    const bool valid = field_choice(field, names, &choice);
    *(enum output_view *)out = (enum output_view)choice;
    return valid;
}

static bool read_offset(const struct field *field, void *out)
{
    return field_integer(field, 0, UINT64_C(1) << 53, out);
}

#define AT(member) offsetof(struct kept_params, member)

static bool read_params(json_t *params, unsigned use, struct kept_params *out, struct error *err)
{
    static const struct field_key keys[] = {
        {"job", field_text, AT(job), FOR_OUTPUT | FOR_WAIT},
        {"stream", read_view, AT(view), FOR_OUTPUT},
        {"offset", read_offset, AT(offset), FOR_OUTPUT},
        {"limit", field_size, AT(limit), FOR_OUTPUT},
        {"wait", field_duration, AT(wait_ms), FOR_OUTPUT},
        {"timeout", field_duration, AT(wait_ms), FOR_WAIT},
        {"with_exec", field_boolean, AT(with_exec), FOR_WAIT},
        {0},
    };
    const struct field_source source = {.err = err};
    const struct field top = {.value = params, .source = &source};
    return (!params || field_object_for(&top, keys, use, out)) &&
           params_require(&top, "job", "the name of a job with `detach` or `keep_output`");
}

bool params_output(json_t *params, struct kept_params *out, struct error *err)
{
    *out = (struct kept_params){.limit = OUTPUT_LIMIT_DEFAULT};
    return read_params(params, FOR_OUTPUT, out, err);
}

bool params_wait(json_t *params, struct kept_params *out, struct error *err)
{
    *out = (struct kept_params){.wait_ms = WAIT_FOREVER};
    return read_params(params, FOR_WAIT, out, err);
}
