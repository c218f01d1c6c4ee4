/* sbxctl allow and revoke: the grants that are remembered for a workspace. */
#include "client/ctl/ctl.h"
#include "client/ctl/options.h"
#include "client/ctl/show.h"
#include "client/ctl/verbs.h"
#include "src/policy/remembered.h"

static void show_notes(struct buf *out, const char *prefix, const json_t *notes)
{
    for (size_t i = 0; i < json_array_size(notes); i++) {
        buf_puts(out, prefix);
        show_value(out, json_array_get(notes, i));
        buf_putc(out, '\n');
    }
}

static void show_grants(struct buf *out, const json_t *result)
{
    const json_t *revoked = json_object_get(result, "revoked");
    const json_t *changed = revoked ? revoked : json_object_get(result, "granted");
    const bool lists = remembered_is_empty(changed);
    const json_t *set = lists ? json_object_get(result, "grants") : changed;
    const bool none = remembered_is_empty(set);
    buf_puts(out, none      ? "Nothing is remembered for "
                  : lists   ? "Remembered for "
                  : revoked ? "Revoked for "
                            : "Allowed for ");
    text_escape(out, ctl_text(result, "workspace"));
    buf_putc(out, none ? '.' : ':');
    show_remembered(out, set, "\n  ");
    buf_putc(out, '\n');
    show_notes(out, "caution: that lets a command run code outside the sandbox: ",
               json_object_get(result, "risks"));
    show_notes(out, "warning: ", json_object_get(result, "warnings"));
}

static int ask(const struct args *args, const char *method)
{
    struct error err;
    AUTO_JSON json_t *params = options_grants(args, &err);
    return params ? ctl_query(args, true, method, params, show_grants) : ctl_refuse(args, &err);
}

static int run_allow(const struct args *args)
{
    return ask(args, "allow");
}

static int run_revoke(const struct args *args)
{
    return ask(args, "revoke");
}

static const struct flag grant_flags[] = {
    {"allow-write", 0, "PATH", "writing here"},
    {"allow-read", 0, "PATH", "reading this masked file, such as .env"},
    {"allow-host", 0, "HOST[:PORT]", "reaching this host, or *.SUFFIX"},
    {"publish", 0, "[HOST_PORT:]PORT", "showing this port on the host's loopback"},
    {"network", 0, "full", "using the host's network"},
    {"profile", 0, "PROFILE", "a named set of grants, such as npm or git-commit"},
    {"workspace", 0, "DIR", "exactly this workspace (default: the nearest from here up)"},
    {0},
};

static const struct flag allow_flags[] = {
    {"last", 0, NULL, "what the workspace's latest denial needs"},
    {0},
};

static const struct flag revoke_flags[] = {
    {"all", 0, NULL, "every grant of the workspace"},
    {0},
};

const struct verb verb_allow = {
    .name = "allow",
    .summary = "Remember grants for this workspace, or list them",
    .details = "They apply from the next command on. Without a grant, it lists them.\n",
    .flags = {grant_flags, allow_flags, options_checkpoint_flags, ctl_json_flags, ctl_socket_flags},
    .run = run_allow,
};

const struct verb verb_revoke = {
    .name = "revoke",
    .summary = "Forget remembered grants",
    .details = "Commands that are running with one of them are ended.\n",
    .flags = {grant_flags, revoke_flags, options_checkpoint_flags, ctl_json_flags,
              ctl_socket_flags},
    .run = run_revoke,
};
