/* sbxctl doctor: runs a sandbox, and says which layers are on. */
#include "client/ctl/verbs.h"
#include "client/service/ask.h"
#include "client/service/manager.h"
#include "client/service/probe.h"
#include "src/os/dirs.h"

#include <string.h>

enum need { NEED_OPTIONAL, NEED_REQUIRED };

struct findings {
    json_t *layers;
    bool unhealthy, failed;
};

static void note(struct findings *findings, const char *name, enum need need, const char *state,
                 const char *detail)
{
    findings->unhealthy |= need == NEED_REQUIRED && strcmp(state, "off") == 0;
    json_t *layer = json_pack("{s:s, s:s, s:b, s:o}", "name", name, "state", state, "required",
                              need == NEED_REQUIRED, "detail", json_text(detail));
    findings->failed |= json_array_append_new(findings->layers, layer) != 0;
}

static void note_switch(struct findings *findings, const char *name, enum need need, bool on,
                        const char *gives, const char *remedy)
{
    note(findings, name, need, on ? "on" : "off", on ? gives : remedy);
}

static void note_restriction(struct findings *findings, const char *name, enum outcome outcome,
                             const char *attempt)
{
    static const char *const words[][2] = {
        [OUTCOME_UNTESTED] = {"untested", "could not be tried here"},
        [OUTCOME_HELD] = {"on", "was refused"},
        [OUTCOME_BREACHED] = {"off", "succeeded; 'sbxctl plan' shows the rules in force"},
    };
    AUTO_BUF struct buf detail = {0};
    buf_printf(&detail, "%s %s", attempt, words[outcome][1]);
    note(findings, name, NEED_REQUIRED, words[outcome][0], buf_text(&detail));
}

static void note_restrictions(struct findings *findings, const struct probe *probe)
{
    note_restriction(findings, "files", probe->files, "writing outside the workspace");
    note_restriction(findings, "carve-outs", probe->carve_outs, "writing in .git");
    note_restriction(findings, "secrets", probe->secrets, "reading .env");
    note_restriction(findings, "network", probe->network, "connecting to the host's loopback");
    note_restriction(findings, "daemon-socket", probe->daemon_socket, "connecting to sbxd");
    note_restriction(findings, "processes", probe->processes, "reaching the host's processes");
}

static void note_linux(struct findings *findings, const json_t *features)
{
    note_switch(findings, "seccomp", NEED_REQUIRED,
                json_is_true(json_object_get(features, "seccomp")), "system calls are filtered",
                "the kernel needs CONFIG_SECCOMP_FILTER");
    note_switch(findings, "unix-sockets", NEED_OPTIONAL,
                strcmp(ctl_text(features, "unix_sockets"), "brokered") == 0,
                "a command's own Unix sockets work",
                "commands cannot connect even to their own Unix sockets; that needs seccomp "
                "notification, pidfd_getfd and the unix_diag module");
    note_switch(findings, "unix-datagrams", NEED_OPTIONAL,
                json_is_true(json_object_get(features, "unix_datagrams")),
                "so do its own datagram sockets",
                "commands cannot make Unix datagram sockets, other than pairs; that needs "
                "unix-sockets, and Landlock on Linux 7.1 or later");
    note_switch(findings, "landlock", NEED_OPTIONAL,
                json_integer_value(json_object_get(features, "landlock")) > 0,
                "a second wall behind the mounts",
                "add landlock to the kernel's lsm= list, for a second wall behind the mounts");
    note_switch(findings, "watch", NEED_OPTIONAL, json_is_true(json_object_get(features, "watch")),
                "workspaces are watched for changes",
                "workspaces cannot be watched; raise the fs.inotify limits");
    const char *cgroup = ctl_text(features, "cgroup");
    note_switch(findings, "cgroup", NEED_OPTIONAL, *cgroup && strcmp(cgroup, "none") != 0,
                strcmp(cgroup, "v1") == 0 ? "the process limit covers a command's whole tree (v1)"
                                          : "limits cover a command's whole tree",
                "limits fall back on rlimits; on a cgroup v2 host, 'sbxctl service install' gives "
                "sbxd a cgroup");
}

/* The policy and the audit log each have a path, and perhaps an error. */
static void note_file(struct findings *findings, const json_t *status, const char *name,
                      const char *well)
{
    const json_t *part = json_object_get(status, name);
    const char *error = ctl_text(part, "error");
    note_switch(findings, name, NEED_REQUIRED, !*error, well ? well : ctl_text(part, "path"),
                error);
}

static void note_daemon(struct findings *findings, const json_t *status)
{
    AUTO_BUF struct buf detail = {0};
    buf_printf(&detail, "sbxd %s on %s", ctl_text(status, "version"), ctl_text(status, "socket"));
    if (strcmp(ctl_text(status, "version"), sbx_version()) != 0)
        buf_printf(&detail, "; sbxctl is %s, so restart it with 'sbxctl stop'", sbx_version());
    note(findings, "daemon", NEED_REQUIRED, "on", buf_text(&detail));
    const bool loaded = json_is_true(json_object_get(json_object_get(status, "policy"), "loaded"));
    note_file(findings, status, "policy", loaded ? NULL : "no file, so the defaults apply");
    note_file(findings, status, "audit", NULL);
}

static void note_service(struct findings *findings)
{
    const struct manager *manager = manager_find(NULL);
    note_switch(findings, "service", NEED_OPTIONAL, manager->listening(), manager->name,
                manager_installed(manager)
                    ? "installed, but stopped or failed; run 'sbxctl service install' again"
                    : "sbxctl starts sbxd when needed; 'sbxctl service install' makes one");
}

static bool try_sandbox(struct findings *findings, struct sbx_client *client, const char *base,
                        const json_t *status)
{
    const json_t *backend = json_object_get(status, "backend");
    struct sbx_error error;
    struct probe probe;
    const bool ran = probe_run(client, base, ctl_text(status, "socket"), &probe, &error);
    AUTO_BUF struct buf detail = {0};
    if (ran)
        buf_printf(&detail, "%s ran a command", ctl_text(backend, "path"));
    else
        buf_puts(&detail, error.message);
    if (!ran && strcmp(error.code, error_name(ERROR_POLICY_DENIED)) == 0)
        buf_puts(&detail, "\n-C DIR puts the trial workspace where the policy permits one");
    note(findings, "sandbox", NEED_REQUIRED, ran ? "on" : "off", buf_text(&detail));
    if (!ran)
        return false;
    note_restrictions(findings, &probe);
    for (const struct ability *at = probe.abilities; at < probe.abilities + PROBE_ABILITIES; at++)
        note(findings, at->name, at->required ? NEED_REQUIRED : NEED_OPTIONAL, at->state,
             at->detail);
    return true;
}

static void examine(struct findings *findings, const struct args *args, const char *base)
{
    struct sbx_error error;
    AUTO_CLIENT struct sbx_client *client = ctl_connect(args, true, &error);
    AUTO_JSON json_t *status = client ? ask(client, "status", NULL, &error) : NULL;
    if (!status) {
        note(findings, "daemon", NEED_REQUIRED, "off", error.message);
        return;
    }
    note_daemon(findings, status);
    if (try_sandbox(findings, client, base, status) &&
        strcmp(ctl_text(status, "platform"), "linux") == 0) {
        /* Asked again, since some features are known only once a sandbox has run. */
        AUTO_JSON json_t *later = ask(client, "status", NULL, &error);
        note_linux(findings, json_object_get(later ? later : status, "features"));
    }
    note_service(findings);
}

static void show_layer(struct buf *out, const json_t *layer)
{
    const bool alarming = json_is_true(json_object_get(layer, "required")) &&
                          strcmp(ctl_text(layer, "state"), "off") == 0;
    buf_printf(out, "%-14s %-8s ", ctl_text(layer, "name"),
               alarming ? "OFF" : ctl_text(layer, "state"));
    AUTO_FREE char *detail = strdup(ctl_text(layer, "detail"));
    out->failed |= !detail;
    char *rest = detail;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        text_escape(out, line);
        buf_printf(out, "\n%*s", rest ? 24 : 0, "");
    }
}

static int print_findings(const struct findings *findings, bool as_json)
{
    if (as_json) {
        AUTO_JSON json_t *report =
            json_pack("{s:b, s:O}", "ok", !findings->unhealthy, "layers", findings->layers);
        return ctl_print_json(report);
    }
    AUTO_BUF struct buf out = {0};
    for (size_t i = 0; i < json_array_size(findings->layers); i++)
        show_layer(&out, json_array_get(findings->layers, i));
    buf_puts(&out, findings->unhealthy ? "\nMend what is marked OFF, then run this again.\n"
                                       : "\nThe sandbox works.\n");
    return ctl_print(&out);
}

static int run(const struct args *args)
{
    /* Not /tmp, which a sandbox replaces: a write there would prove nothing. */
    const char *given = args_value(args, "cwd");
    AUTO_FREE char *base = dirs_absolute(given ? given : "/var/tmp");
    if (!base)
        return ctl_usage(args, "cannot find the current directory; give -C an absolute path");
    AUTO_JSON json_t *layers = json_array();
    struct findings findings = {.layers = layers};
    examine(&findings, args, base);
    if (findings.failed) {
        ctl_say("out of memory");
        return EXIT_REFUSED;
    }
    const int status = print_findings(&findings, args_has(args, "json"));
    return status == EXIT_SUCCESS && findings.unhealthy ? EXIT_FAILURE : status;
}

static const struct flag flags[] = {
    {"cwd", 'C', "DIR", "make the trial workspace under DIR (default: /var/tmp)"},
    {0},
};

const struct verb verb_doctor = {
    .name = "doctor",
    .summary = "Run a trial sandbox, and say which layers are on",
    .details =
        "Gives the remedy for each layer that is off. Exits with 1 when a required one is.\n",
    .flags = {flags, ctl_json_flags, ctl_socket_flags},
    .run = run,
};
