/* sbxctl status: shows the daemon's state. */
#include "client/ctl/ctl.h"
#include "client/ctl/show.h"
#include "client/ctl/verbs.h"

/* One line of "key value" pairs. */
static void show_pairs(struct buf *out, const char *label, json_t *object)
{
    const char *key = NULL;
    json_t *value = NULL;
    const char *separator = "";
    buf_printf(out, "%-14s", label);
    json_object_foreach (object, key, value) {
        buf_puts(out, separator);
        text_escape(out, key);
        buf_putc(out, ' ');
        if (json_is_boolean(value))
            buf_puts(out, json_is_true(value) ? "on" : "off");
        else
            show_value(out, value);
        separator = ", ";
    }
    buf_putc(out, '\n');
}

/* A part of the daemon that has a `path` and may have an `error`. */
static void show_part(struct buf *out, const char *label, const json_t *part, const char *note)
{
    buf_printf(out, "%-14s", label);
    text_escape(out, *ctl_text(part, "path") ? ctl_text(part, "path") : "none");
    text_escape(out, note);
    buf_putc(out, '\n');
    if (*ctl_text(part, "error"))
        show_field(out, "  error", json_object_get(part, "error"));
}

static void show_watches(struct buf *out, const json_t *watches)
{
    const json_t *unwatched = json_object_get(watches, "unwatched");
    if (json_integer_value(json_object_get(watches, "budget")) > 0)
        buf_printf(out, "%-14s%lld of %lld, overflows %lld\n", "watches",
                   json_integer_value(json_object_get(watches, "used")),
                   json_integer_value(json_object_get(watches, "budget")),
                   json_integer_value(json_object_get(watches, "overflows")));
    for (size_t i = 0; i < json_array_size(unwatched); i++)
        show_field(out, "  unwatched", json_array_get(unwatched, i));
}

static void show_status(struct buf *out, const json_t *status)
{
    const json_t *backend = json_object_get(status, "backend");
    const json_t *policy = json_object_get(status, "policy");
    const json_t *audit = json_object_get(status, "audit");
    show_field(out, "version", json_object_get(status, "version"));
    show_field(out, "pid", json_object_get(status, "pid"));
    buf_printf(out, "%-14s", "uptime");
    show_duration(out, json_integer_value(json_object_get(status, "uptime_ms")));
    buf_putc(out, '\n');
    show_field(out, "socket", json_object_get(status, "socket"));

    AUTO_BUF struct buf note = {0};
    buf_printf(&note, " (%s%s)", ctl_text(backend, "name"),
               json_is_true(json_object_get(backend, "available")) ? "" : ", unavailable");
    show_part(out, "backend", backend, buf_text(&note));
    show_pairs(out, "features", json_object_get(status, "features"));
    show_watches(out, json_object_get(status, "watches"));
    show_part(out, "policy", policy,
              json_is_true(json_object_get(policy, "loaded")) ? "" : " (absent; defaults apply)");
    if (json_object_get(status, "grants"))
        show_part(out, "grants", json_object_get(status, "grants"), "");
    show_part(out, "audit", audit, "");
    if (json_integer_value(json_object_get(audit, "dropped")) > 0)
        show_field(out, "  dropped", json_object_get(audit, "dropped"));
    show_pairs(out, "counters", json_object_get(status, "counters"));
}

static int run(const struct args *args)
{
    return ctl_query(args, false, "status", NULL, show_status);
}

const struct verb verb_status = {
    .name = "status",
    .summary = "Show the daemon's version, backend, policy and counters",
    .details = "Fails, and starts nothing, when the daemon is not running.\n",
    .flags = {ctl_json_flags, ctl_socket_flags},
    .run = run,
};
