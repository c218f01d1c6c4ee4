/* sbxctl plan and classify: what would happen, without running anything. */
#include "client/ctl/ctl.h"
#include "client/ctl/options.h"
#include "client/ctl/show.h"
#include "client/ctl/verbs.h"

#include <string.h>

static void show_verdict(struct buf *out, const json_t *result)
{
    text_escape(out, ctl_text(result, "verdict"));
    buf_puts(out, ": ");
    text_escape(out, ctl_text(result, "reason"));
    buf_putc(out, '\n');
}

/* A Seatbelt profile is one word of many lines. */
static void show_lines(struct buf *out, const char *text)
{
    AUTO_FREE char *copy = strdup(text);
    out->failed |= !copy;
    char *rest = copy;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        buf_puts(out, "\n      ");
        text_escape(out, line);
    }
}

/* Each option starts a line. */
static void show_argv(struct buf *out, const json_t *argv)
{
    buf_puts(out, "\nargv");
    for (size_t i = 0; i < json_array_size(argv); i++) {
        const char *word = json_string_value(json_array_get(argv, i));
        if (word && strchr(word, '\n')) {
            show_lines(out, word);
        } else if (word) {
            buf_puts(out, i == 0 || word[0] == '-' ? "\n  " : " ");
            show_word(out, word);
        }
    }
    buf_putc(out, '\n');
}

/* A list of objects, as the given members in columns. `keys` ends with NULL. */
static void show_table(struct buf *out, const json_t *plan, const char *name,
                       const char *const *keys)
{
    size_t index = 0;
    size_t left_out = 0;
    const json_t *row = NULL;
    json_array_foreach (json_object_get(plan, name), index, row) {
        if (index == 0)
            buf_printf(out, "\n%s\n", name);
        const bool absent = json_is_false(json_object_get(row, "exists"));
        if (absent && strcmp(ctl_text(row, "rule"), "credential") == 0) {
            left_out++;
            continue;
        }
        buf_puts(out, "  ");
        for (const char *const *key = keys; *key; key++) {
            const size_t start = out->length;
            text_escape(out, ctl_text(row, *key));
            if (key[1])
                show_pad(out, start, 12);
        }
        buf_puts(out, absent ? " (absent)\n" : "\n");
    }
    if (left_out > 0)
        buf_printf(out, "  and %zu credential stores that are absent; --json lists them\n",
                   left_out);
}

static void show_members(struct buf *out, const json_t *plan, const char *name)
{
    const char *key = NULL;
    json_t *value = NULL;
    buf_printf(out, "\n%s\n", name);
    json_object_foreach (json_object_get(plan, name), key, value) {
        if (json_is_array(value) && json_array_size(value) == 0)
            continue;
        const size_t start = out->length;
        buf_puts(out, "  ");
        text_escape(out, key);
        show_pad(out, start, 22);
        show_command(out, value);
        buf_putc(out, '\n');
    }
}

static void show_plan(struct buf *out, const json_t *plan)
{
    show_field(out, "platform", json_object_get(plan, "platform"));
    show_field(out, "executable", json_object_get(plan, "executable"));
    buf_printf(out, "%-14s", "command");
    show_command(out, json_object_get(plan, "command"));
    buf_printf(out, "\n%-14s", "verdict");
    show_verdict(out, plan);
    if (json_object_get(plan, "remembered")) {
        buf_puts(out, "\nremembered grants");
        show_remembered(out, json_object_get(plan, "remembered"), "\n  ");
        buf_putc(out, '\n');
    }
    show_members(out, plan, "rules");
    show_table(out, plan, "paths", (const char *const[]){"access", "rule", "path", NULL});
    show_members(out, plan, "env");
    show_argv(out, json_object_get(plan, "argv"));
    show_table(out, plan, "mounts", (const char *const[]){"action", "path", NULL});
    show_table(out, plan, "warnings", (const char *const[]){"code", "message", NULL});
}

static int plan(const struct args *args)
{
    struct error err;
    AUTO_JSON json_t *params = options_job(args, &err);
    const char *platform = args_value(args, "platform");
    if (params && platform && json_object_set_new(params, "platform", json_text(platform)) != 0)
        return ctl_usage(args, "out of memory");
    return params ? ctl_query(args, true, "plan", params, show_plan) : ctl_refuse(args, &err);
}

static const struct flag plan_flags[] = {
    {"platform", 0, "linux|darwin", "show that platform's plan (default: this one's)"},
    {0},
};

const struct verb verb_plan = {
    .name = "plan",
    .operands = "(-c STRING | [--] PROGRAM [ARG...])",
    .summary = "Show the sandbox that exec would build, and run nothing",
    .flags = {options_command_flags, options_sandbox_flags, options_job_flags, plan_flags,
              ctl_json_flags, ctl_socket_flags},
    .takes_command = true,
    .run = plan,
};

static int classify(const struct args *args)
{
    struct error err;
    AUTO_JSON json_t *params = options_params(args, &err);
    if (!params || !options_add_command(args, params, &err))
        return ctl_refuse(args, &err);
    json_object_del(params, "mode");
    struct sbx_error error;
    AUTO_CLIENT struct sbx_client *client = ctl_connect(args, true, &error);
    AUTO_JSON json_t *result = client ? ctl_call(client, "classify", params, &error) : NULL;
    const int status = result ? ctl_present(args, result, show_verdict) : ctl_fail(args, &error);
    const bool safe = strcmp(ctl_text(result, "verdict"), "safe") == 0;
    return status == EXIT_SUCCESS && !safe ? EXIT_FAILURE : status;
}

static const struct flag classify_flags[] = {
    {"cwd", 'C', "DIR", "where the command would start (default: here)"},
    {"workspace", 0, "DIR", "what counts as inside (default: where it would start)"},
    {"env", 'e', "NAME[=VALUE]", "a variable that it would be given"},
    {0},
};

const struct verb verb_classify = {
    .name = "classify",
    .operands = "(-c STRING | [--] PROGRAM [ARG...])",
    .summary = "Say whether a command only reads the workspace",
    .details = "Exits with 0 when it is safe, and with 1 when it is not.\n",
    .flags = {options_command_flags, classify_flags, ctl_json_flags, ctl_socket_flags},
    .takes_command = true,
    .run = classify,
};
