/* sbxctl output: prints what is kept of a job's output. */
#include "client/ctl/kept.h"
#include "client/ctl/verbs.h"
#include "proto/params-kept.h"
#include "src/os/fd.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define STREAMS "stdout|stderr|both"

enum { FOLLOW_MS = 60000 };

static json_int_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* Writes `data` to stdout, except for the piece's `stderr_ranges`. */
static bool write_piece(const json_t *piece, const struct buf *data)
{
    const char *bytes = buf_text(data);
    size_t at = 0;
    size_t index = 0;
    const json_t *range = NULL;
    json_array_foreach (json_object_get(piece, "stderr_ranges"), index, range) {
        const size_t before =
            min_size((size_t)json_integer_value(json_array_get(range, 0)) - at, data->length - at);
        const size_t length = min_size((size_t)json_integer_value(json_array_get(range, 1)),
                                       data->length - at - before);
        if (!fd_write_all(STDOUT_FILENO, bytes + at, before) ||
            !fd_write_all(STDERR_FILENO, bytes + at + before, length))
            return false;
        at += before + length;
    }
    return fd_write_all(STDOUT_FILENO, bytes + at, data->length - at);
}

static int present(const struct args *args, const json_t *piece, const struct buf *data)
{
    if (args_has(args, "json"))
        return ctl_print_json(piece);
    if (number_at(piece, "lost") > 0)
        ctl_say("%lld bytes of output were lost here: the disk did not take them, or they were "
                "over the policy's `daemon.kept_job_size` or `daemon.kept_total_size`",
                (long long)number_at(piece, "lost"));
    if (write_piece(piece, data))
        return EXIT_SUCCESS;
    if (errno != EPIPE)
        ctl_say("cannot write the output: %s", strerror(errno));
    return EXIT_REFUSED;
}

/* The output of a job that has no result may be cut short. */
static void say_if_failed(struct sbx_client *client, const char *job)
{
    struct sbx_error error;
    AUTO_JSON json_t *params = json_pack("{s:s, s:i}", "job", job, "timeout", 0);
    AUTO_JSON json_t *result = ctl_call(client, "wait", params, &error);
    if (!result)
        ctl_say("%s", error.message);
}

static int print_from(const struct args *args, struct sbx_client *client, json_int_t offset)
{
    const bool follow = args_has(args, "follow");
    const char *stream = args_has(args, "stream") ? args_value(args, "stream") : "both";
    /* Without --follow it stops at the size that it saw first, however fast the job writes. */
    for (json_int_t size = -1; follow || size < 0 || offset < size;) {
        struct sbx_error error;
        AUTO_BUF struct buf data = {0};
        AUTO_JSON json_t *piece =
            kept_read(client,
                      json_pack("{s:o, s:s, s:I, s:I, s:i}", "job", json_text(args->operands[0]),
                                "stream", stream, "offset", offset, "limit",
                                (json_int_t)OUTPUT_LIMIT_MAX, "wait", follow ? FOLLOW_MS : 0),
                      &data, &error);
        if (!piece)
            return ctl_fail(args, &error);
        if (present(args, piece, &data) != EXIT_SUCCESS)
            return EXIT_REFUSED;
        if (json_is_true(json_object_get(piece, "ended"))) {
            say_if_failed(client, args->operands[0]);
            break;
        }
        offset = number_at(piece, "next");
        size = size < 0 ? number_at(piece, "size") : size;
    }
    return EXIT_SUCCESS;
}

static int run(const struct args *args)
{
    struct error err;
    uint64_t offset = 0;
    if (args->operand_count != 1)
        return ctl_usage(args, "name one job; 'sbxctl ps' lists them");
    if (!args_choice(args, "stream", STREAMS, &err) || !args_size(args, "offset", &offset, &err))
        return ctl_refuse(args, &err);
    struct sbx_error error;
    AUTO_CLIENT struct sbx_client *client = ctl_connect(args, true, &error);
    return client ? print_from(args, client, (json_int_t)(offset & INT64_MAX))
                  : ctl_fail(args, &error);
}

static const struct flag flags[] = {
    {"follow", 'f', NULL, "go on until the job ends"},
    {"stream", 0, STREAMS, "print only this one, on stdout (default: both)"},
    {"offset", 0, "SIZE", "skip this many bytes"},
    {0},
};

const struct verb verb_output = {
    .name = "output",
    .operands = "JOB",
    .summary = "Print a detached job's output",
    .details =
        "Its stdout goes to stdout and its stderr to stderr. Any loss is reported on stderr.\n",
    .flags = {flags, ctl_json_flags, ctl_socket_flags},
    .run = run,
};
