/* sbxctl history, undo, redo and checkpoint. */
#include "client/ctl/options.h"
#include "client/ctl/pager.h"
#include "client/ctl/progress.h"
#include "client/ctl/show-files.h"
#include "client/ctl/show.h"
#include "client/ctl/style.h"
#include "client/ctl/verbs.h"

enum { HISTORY_MAX = 10000 };

typedef int result_printer(const struct args *args, const json_t *result);

/* Connects, makes one call, and prints the result. Returns the exit status. */
static int ask(const struct args *args, const char *method, const json_t *params,
               const char *activity, result_printer *print)
{
    struct sbx_error error;
    AUTO_CLIENT struct sbx_client *client = ctl_connect(args, true, &error);
    AUTO_JSON json_t *result =
        client ? progress_call(client, method, params, activity, &error) : NULL;
    if (!result)
        return ctl_fail(args, &error);
    return args_has(args, "json") ? ctl_print_json(result) : print(args, result);
}

static int print_history(const struct args *args, const json_t *result)
{
    (void)args;
    const json_t *checkpoints = json_object_get(result, "checkpoints");
    AUTO_BUF struct buf out = {0};
    if (json_array_size(checkpoints) == 0) {
        buf_puts(&out, "No command has changed anything here.\n");
        return ctl_print(&out);
    }
    show_history(&out, checkpoints, style_wanted());
    struct pager pager = {0};
    pager_write(&pager, &out);
    return pager_finish(&pager);
}

static int history(const struct args *args)
{
    struct error err;
    uint64_t limit = HISTORY_MAX;
    AUTO_JSON json_t *params = options_checkpoint(args, &err);
    if (!params || !args_count(args, "limit", &limit, &err))
        return ctl_refuse(args, &err);
    if (limit < 1 || limit > HISTORY_MAX)
        return ctl_usage(args, "--limit is from 1 to %d", HISTORY_MAX);
    json_object_set_new(params, "limit", json_integer((json_int_t)limit));
    return ask(args, "history", params, "reading the history", print_history);
}

static const struct flag history_flags[] = {
    {"limit", 'n', "COUNT", "only the newest COUNT (default and most: 10000)"},
    {0},
};

const struct verb verb_history = {
    .name = "history",
    .summary = "List the commands that changed this workspace, newest first",
    .details = "FILES counts the paths added (+), modified (~) and removed (-).\n",
    .flags = {history_flags, options_checkpoint_flags, ctl_json_flags, ctl_socket_flags},
    .run = history,
};

static int print_restored(const struct args *args, const json_t *result)
{
    AUTO_BUF struct buf out = {0};
    show_restored(&out, result, args_has(args, "dry-run") ? "Would revert" : "Reverted",
                  style_wanted());
    return ctl_print(&out);
}

static int restore(const struct args *args, const char *method)
{
    if (args->operand_count > 0 && args_has(args, "since"))
        return ctl_usage(args, "give an ID or --since ID, not both");
    struct error err;
    AUTO_JSON json_t *params = options_checkpoint(args, &err);
    const char *activity = args_has(args, "dry-run") ? "comparing files" : "restoring files";
    return params ? ask(args, method, params, activity, print_restored) : ctl_refuse(args, &err);
}

static int undo(const struct args *args)
{
    return restore(args, "undo");
}

static int redo(const struct args *args)
{
    return restore(args, "redo");
}

static const struct flag undo_flags[] = {
    {"since", 0, "ID", "revert that checkpoint and every later one"},
    {"path", 0, "PATH", "revert only this file or directory; may be repeated"},
    {0},
};

static const struct flag restore_flags[] = {
    {"dry-run", 0, NULL, "say what would change, and change nothing"},
    {"force", 0, NULL, "also revert paths that have changed since; no content is lost"},
    {0},
};

const struct verb verb_undo = {
    .name = "undo",
    .operands = "[ID]",
    .summary = "Revert what a command did to the workspace",
    .details = "Without an ID from 'sbxctl history', it reverts the latest change not yet undone.\n"
               "If one of the paths has changed since, it names that path and changes nothing.\n",
    .flags = {undo_flags, restore_flags, options_checkpoint_flags, ctl_json_flags,
              ctl_socket_flags},
    .run = undo,
};

const struct verb verb_redo = {
    .name = "redo",
    .summary = "Take the last undo back",
    .flags = {restore_flags, options_checkpoint_flags, ctl_json_flags, ctl_socket_flags},
    .run = redo,
};

static int print_checkpoint(const struct args *args, const json_t *result)
{
    (void)args;
    AUTO_BUF struct buf out = {0};
    show_value(&out, json_object_get(result, "checkpoint"));
    buf_putc(&out, '\n');
    return ctl_print(&out);
}

static int checkpoint(const struct args *args)
{
    struct error err;
    AUTO_JSON json_t *params = options_checkpoint(args, &err);
    return params ? ask(args, "checkpoint", params, "saving files", print_checkpoint)
                  : ctl_refuse(args, &err);
}

const struct verb verb_checkpoint = {
    .name = "checkpoint",
    .summary = "Mark the workspace as it is now, and print the mark's ID",
    .details = "It also works in the middle of a long command.\n",
    .flags = {options_checkpoint_flags, ctl_json_flags, ctl_socket_flags},
    .run = checkpoint,
};
