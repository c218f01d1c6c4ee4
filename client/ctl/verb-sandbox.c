/* sbxctl open, close and cache: manage open sandboxes and tool caches. */
#include "client/ctl/ctl.h"
#include "client/ctl/options.h"
#include "client/ctl/show.h"
#include "client/ctl/verbs.h"

#include <string.h>

/* Copies a duration flag, when it is given, to a param. */
static bool add_duration(const struct args *args, const char *flag, json_t *params, const char *key,
                         struct error *err)
{
    uint64_t ms = 0;
    return !args_has(args, flag) ||
           (args_duration(args, flag, &ms, err) &&
            (json_object_set_new(params, key, json_integer((json_int_t)ms)) == 0 ||
             error_no_memory(err)));
}

static void show_opened(struct buf *out, const json_t *result)
{
    text_escape(out, ctl_text(result, "sandbox"));
    buf_putc(out, '\n');
}

static int open_sandbox(const struct args *args)
{
    struct error err;
    AUTO_JSON json_t *params = options_params(args, &err);
    const bool ready =
        params && add_duration(args, "idle-timeout", params, "idle_timeout", &err) &&
        (json_object_set_new(params, "detached", json_true()) == 0 || error_no_memory(&err));
    return ready ? ctl_query(args, true, "sandbox.open", params, show_opened)
                 : ctl_refuse(args, &err);
}

static const struct flag open_flags[] = {
    {"idle-timeout", 0, "DURATION", "close it after this long without a command (default: 30m)"},
    {0},
};

const struct verb verb_open = {
    .name = "open",
    .summary = "Open a sandbox for several commands, and print its name",
    .details = "Commands run with 'sbxctl exec --in NAME' share its /tmp, its loopback and its\n"
               "background processes.\n",
    .flags = {options_sandbox_flags, open_flags, ctl_json_flags, ctl_socket_flags},
    .run = open_sandbox,
};

static int close_sandboxes(const struct args *args)
{
    if (args->operand_count == 0)
        return ctl_usage(args, "name a sandbox to close; 'sbxctl ps' lists them");
    AUTO_JSON json_t *params = json_object();
    return ctl_call_each(args, "sandbox.close", "sandbox", params);
}

const struct verb verb_close = {
    .name = "close",
    .operands = "SANDBOX...",
    .summary = "Close open sandboxes, killing everything in them",
    .flags = {ctl_json_flags, ctl_socket_flags},
    .run = close_sandboxes,
};

static void show_pruned(struct buf *out, const json_t *result)
{
    size_t index = 0;
    const json_t *workspace = NULL;
    json_array_foreach (json_object_get(result, "removed"), index, workspace)
        show_field(out, "cache removed", workspace);
    json_array_foreach (json_object_get(result, "in_use"), index, workspace)
        show_field(out, "cache in use", workspace);
    if (out->length == 0)
        buf_puts(out, "Nothing to remove.\n");
}

static bool add_workspace(const struct args *args, json_t *params, struct error *err)
{
    const char *given = args_value(args, "workspace");
    json_t *path = given ? options_path("--workspace", given, err) : NULL;
    return !given ||
           (path && (json_object_set_new(params, "workspace", path) == 0 || error_no_memory(err)));
}

static int cache(const struct args *args)
{
    if (args->operand_count != 1 || strcmp(args->operands[0], "prune") != 0)
        return ctl_usage(args, "cache takes one action: prune");
    struct error err;
    AUTO_JSON json_t *params = json_object();
    const bool ready = (params || error_no_memory(&err)) && add_workspace(args, params, &err) &&
                       add_duration(args, "older-than", params, "older_than", &err);
    return ready ? ctl_query(args, true, "cache.prune", params, show_pruned)
                 : ctl_refuse(args, &err);
}

static const struct flag cache_flags[] = {
    {"workspace", 0, "DIR", "only this workspace's (default: every one's)"},
    {"older-than", 0, "DURATION", "only those unused for this long, such as 30d"},
    {0},
};

const struct verb verb_cache = {
    .name = "cache",
    .operands = "prune",
    .summary = "Remove the tool caches that sandboxes keep for each workspace",
    .details = "A cache that a command is using is kept.\n",
    .flags = {cache_flags, ctl_json_flags, ctl_socket_flags},
    .run = cache,
};
