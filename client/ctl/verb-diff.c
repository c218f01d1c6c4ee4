/* sbxctl diff: fetches a checkpoint's patch part by part, and prints it. */
#include "client/ctl/options.h"
#include "client/ctl/pager.h"
#include "client/ctl/progress.h"
#include "client/ctl/show-files.h"
#include "client/ctl/show.h"
#include "client/ctl/style.h"
#include "client/ctl/verbs.h"
#include "client/lib/failure.h"
#include "src/base/base64.h"

#include <string.h>
#include <unistd.h>

enum { OMITTED_SHOWN = 20 };

struct diff {
    json_t *params;   /* for the next part */
    json_t *files;    /* of the parts so far */
    struct buf patch; /* what has not been printed */
    bool complete;
    bool in_hunk;
    struct pager pager;
};

static void diff_free(struct diff *diff)
{
    json_decref(diff->params);
    json_decref(diff->files);
    buf_free(&diff->patch);
}

static bool fetch_part(struct sbx_client *client, struct diff *diff, struct sbx_error *error)
{
    /* Once output has begun, a progress line would be drawn over it. */
    const char *activity = diff->pager.started ? NULL : "comparing files";
    AUTO_JSON json_t *part = progress_call(client, "diff", diff->params, activity, error);
    if (!part)
        return false;
    const char *text = ctl_text(part, "patch");
    const size_t length = json_string_length(json_object_get(part, "patch"));
    if (*ctl_text(part, "patch_encoding"))
        diff->patch.failed |= !base64_decode(&diff->patch, text, length);
    else
        buf_append(&diff->patch, text, length);

    /* The id is passed on because another command may become the latest between two parts. */
    json_t *next = json_object_get(part, "next");
    diff->complete = !json_is_integer(next);
    return (!diff->patch.failed &&
            json_array_extend(diff->files, json_object_get(part, "files")) == 0 &&
            json_object_set(diff->params, "id", json_object_get(part, "id")) == 0 &&
            (diff->complete || json_object_set(diff->params, "offset", next) == 0)) ||
           failure_no_memory(error);
}

/* False when nothing more can be written. */
static bool print_part(struct diff *diff)
{
    AUTO_BUF struct buf escaped = {0};
    const bool terminal = isatty(STDOUT_FILENO);
    if (terminal)
        show_patch(&escaped, &diff->patch, &diff->in_hunk, style_wanted());
    const bool written = pager_write(&diff->pager, terminal ? &escaped : &diff->patch);
    buf_truncate(&diff->patch, 0);
    return written;
}

static void say_omitted(const json_t *files)
{
    size_t count = 0;
    size_t index = 0;
    const json_t *file = NULL;
    json_array_foreach (files, index, file) {
        if (!*ctl_text(file, "omitted") || ++count > OMITTED_SHOWN)
            continue;
        AUTO_BUF struct buf line = {0};
        show_word(&line, ctl_text(file, "path"));
        buf_puts(&line, " (");
        show_reason(&line, ctl_text(file, "omitted"));
        ctl_say("not in the patch: %s)", buf_text(&line));
    }
    if (count > OMITTED_SHOWN)
        ctl_say("not in the patch: %zu more, which --stat lists", count - OMITTED_SHOWN);
}

/* All the parts as one result. */
static int print_json(const struct args *args, const struct diff *diff)
{
    const char *bytes = buf_text(&diff->patch);
    json_t *patch = strlen(bytes) == diff->patch.length ? json_string(bytes) : NULL;
    const char *encoding = patch ? NULL : "base64";
    if (!patch) {
        AUTO_BUF struct buf encoded = {0};
        base64_encode(&encoded, bytes, diff->patch.length);
        patch = encoded.failed ? NULL : json_string(buf_text(&encoded));
    }
    AUTO_JSON json_t *result =
        json_pack("{s:O, s:O, s:o, s:s*, s:n}", "id", json_object_get(diff->params, "id"), "files",
                  diff->files, "patch", patch, "patch_encoding", encoding, "next");
    if (result)
        return ctl_print_json(result);
    struct sbx_error error;
    failure_no_memory(&error);
    return ctl_fail(args, &error);
}

static int run(const struct args *args)
{
    struct error err;
    CLEANUP(diff_free)
    struct diff diff = {.params = options_checkpoint(args, &err), .files = json_array()};
    if (!diff.params)
        return ctl_refuse(args, &err);
    struct sbx_error error;
    AUTO_CLIENT struct sbx_client *client = ctl_connect(args, true, &error);
    const bool streamed = !args_has(args, "json") && !args_has(args, "stat");
    bool fetched = client != NULL;
    for (bool wanted = true; fetched && wanted && !diff.complete;) {
        fetched = fetch_part(client, &diff, &error);
        wanted = !fetched || !streamed || print_part(&diff);
    }
    if (fetched && args_has(args, "json"))
        return print_json(args, &diff);
    if (fetched && !streamed) {
        AUTO_BUF struct buf out = {0};
        show_stat(&out, diff.files, style_wanted());
        pager_write(&diff.pager, &out);
    }
    const int status = pager_finish(&diff.pager);
    if (fetched && streamed)
        say_omitted(diff.files);
    return fetched ? status : ctl_fail(args, &error);
}

static const struct flag flags[] = {
    {"stat", 0, NULL, "list the files and their line counts, in place of the patch"},
    {0},
};

const struct verb verb_diff = {
    .name = "diff",
    .operands = "[ID]",
    .summary = "Show what a command changed, as a patch",
    .details = "Without an ID from 'sbxctl history', it shows the latest change. To a pipe or a\n"
               "file the patch is exact, and 'git apply' accepts it.\n",
    .flags = {flags, options_checkpoint_flags, ctl_json_flags, ctl_socket_flags},
    .run = run,
};
