/* Connects a sandbox to its proxy, and gives each denial to the job that caused it. */
#include "daemon/sandbox/network.h"

#include "daemon/core/audit.h"
#include "daemon/core/current-policy.h"
#include "daemon/core/host.h"
#include "daemon/network/proxy.h"
#include "daemon/sandbox/internal.h"
#include "src/base/json.h"
#include "src/base/path.h"
#include "src/net/address.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

/* Something that a command was denied. `withdrawn` says that it succeeded after all. A denied write
 * has no `rule`, and `in_place` if the file exists. */
struct denial {
    const char *kind, *target, *rule;
    json_t *grant;
    bool is_lookup; /* `target` is as findings_deny_lookup takes it */
    bool withdrawn, in_place;
};

static void note(const struct sandbox *sandbox, const struct denial *denial,
                 struct findings *findings)
{
    if (denial->withdrawn)
        findings_allow(findings, denial->kind, denial->target);
    else if (denial->is_lookup)
        findings_deny_lookup(findings, denial->target);
    else if (denial->rule)
        findings_deny(findings, denial->kind, denial->target, denial->rule,
                      json_incref(denial->grant));
    else
        findings_deny_write(findings, &sandbox->plan->facts, denial->target, denial->in_place);
}

/* Logs a denial that a background process met while no job ran. Repeats, and anything past
 * FINDINGS_MAX, are not logged until another command has run. */
static void audit_idle(struct sandbox *sandbox, const struct denial *denial)
{
    struct findings *findings = &sandbox->idle_findings;
    const size_t before = json_array_size(findings->denials);
    if (denial->withdrawn || !*sandbox->name)
        return;
    note(sandbox, denial, findings);
    if (json_array_size(findings->denials) > before)
        audit_record("denial",
                     json_pack("{s:s, s:o, s:[O]}", "sandbox", sandbox->name, "workspace",
                               json_text(sandbox->plan->facts.workspace), "denials",
                               json_array_get(findings->denials, before)),
                     NULL);
}

/* Adds the denial to the findings of the command that leads `session`; if none does, to those of
 * every running command. */
static void distribute(struct sandbox *sandbox, const struct denial *denial, pid_t session)
{
    bool known = false;
    LIST_EACH (use, &sandbox->uses, struct sandbox_use, link)
        known |= use->admitted && session > 0 && use->session == session;
    bool told = false;
    for (struct sandbox *each = sandbox->first; each; each = sandbox_next_generation(each)) {
        LIST_EACH (use, &each->uses, struct sandbox_use, link) {
            if (use->admitted && (!known || (each == sandbox && use->session == session))) {
                note(sandbox, denial, &use->findings);
                told = true;
            }
        }
    }
    if (!told)
        audit_idle(sandbox, denial);
}

static json_t *socket_grant(const char *path)
{
    /* No grant opens the daemon's own socket, under any name for its directory. */
    const bool own = strcmp(path_name(path), path_name(this_host->own.socket)) == 0;
    return own ? NULL : json_pack("{s:{s:[o]}}", "policy", "sockets", json_text(path));
}

static struct denial translate(enum denial_kind kind, const char *target, bool has_proxy)
{
    switch (kind) {
    case DENIAL_HOST_SOCKET:
        return (struct denial){"socket", target, "host_socket", .grant = socket_grant(target)};
    case DENIAL_ABSTRACT_SOCKET:
        return (struct denial){"socket", target, "abstract_socket", .grant = NULL};
    case DENIAL_ADDRESS:
    case DENIAL_DATAGRAM: {
        if (strchr(target, ' '))
            return (struct denial){"network", target, .is_lookup = true};
        json_t *grant = NULL;
        const char *rule = findings_direct_rule(target, has_proxy, kind == DENIAL_ADDRESS, &grant);
        return (struct denial){"network", target, rule, .grant = grant};
    }
    case DENIAL_LOOPBACK:
        return (struct denial){"network", target, "private_loopback",
                               .grant = findings_host_grant(target)};
    case DENIAL_WRITE:
    case DENIAL_ENTRY:
    case DENIAL_COUNT:
        break;
    }
    return (struct denial){"write", target, .in_place = kind == DENIAL_WRITE};
}

void sandbox_network_report(struct sandbox *sandbox, struct report *report)
{
    struct control_denial message;
    if (report->header.type == CONTROL_SOCKET && sandbox->proxy)
        proxy_supply_socket(sandbox->proxy, report->fd_count ? fd_take(&report->fds[0]) : -1);
    if (report->header.type == CONTROL_SOCKET || report->header.length <= sizeof(message))
        return;
    memcpy(&message, report->payload, sizeof(message));
    const char *target = report->payload + sizeof(message);
    if (message.kind < 0 || message.kind >= DENIAL_COUNT ||
        ((message.kind == DENIAL_WRITE || message.kind == DENIAL_ENTRY) && *target != '/'))
        return;
    struct denial denial =
        translate((enum denial_kind)message.kind, target, sandbox->first->proxy != NULL);
    denial.withdrawn = report->header.type == CONTROL_ALLOWED;
    distribute(sandbox, &denial, message.session);
    json_decref(denial.grant);
}

static void on_denied(void *context, const char *target, const char *rule, const char *grant)
{
    AUTO_JSON json_t *wanted = findings_host_grant(grant);
    distribute(context, &(struct denial){"network", target, rule, .grant = wanted}, 0);
}

static void on_lost(void *context)
{
    for (struct sandbox *each = context; each; each = sandbox_next_generation(each))
        LIST_EACH (use, &each->uses, struct sandbox_use, link)
            findings_warn(
                &use->findings, "proxy",
                "this sandbox's proxy has ended, so it has no network; run the command "
                "in a new sandbox, and if that fails too, restart sbxd with `sbxctl stop`");
}

static void on_need_socket(void *context, int family)
{
    const struct sandbox *sandbox = context;
    const int32_t wanted = family;
    if (sandbox->supervisor)
        control_socket_send(&sandbox->supervisor->control, CONTROL_NEED_SOCKET, 0, &wanted,
                            sizeof(wanted), NULL, 0);
}

/* The daemon binds, because as the namespace's owner it may use ports below 1024. */
static bool listen_inside(int fd, int family, uint16_t port)
{
    struct sockaddr_storage at;
    const socklen_t size = address_to_socket(&address_loopbacks[family != AF_INET], port, &at);
    return bind(fd, (const struct sockaddr *)&at, size) == 0 && listen(fd, SOMAXCONN) == 0;
}

/* Notes that the proxy is about to listen on a port. False if it does so for an earlier generation.
 */
static bool is_new_port(struct sandbox *sandbox, const char *side, uint16_t port)
{
    char name[16];
    snprintf(name, sizeof(name), "%s %u", side, port);
    const bool is_new = !strv_contains(&sandbox->first->listening, name);
    strv_add_unique(&sandbox->first->listening, name);
    return is_new;
}

static void forget_last_port(struct sandbox *sandbox)
{
    struct strv *listening = &sandbox->first->listening;
    if (!listening->failed)
        strv_remove(listening, listening->count - 1);
}

static bool add_listeners(struct sandbox *sandbox, struct error *err)
{
    struct supervisor *supervisor = sandbox->supervisor;
    const struct launch *launch = &supervisor->launch;
    struct proxy_monitor *proxy = sandbox->first->proxy;
    bool is_new = false;
    for (size_t i = 0, ports = 0; i < supervisor->listener_count; i++) {
        AUTO_CLOSE int fd = fd_take(&supervisor->listeners[i]);
        struct sockaddr_storage address = {0};
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
        ports += address.ss_family == AF_INET;
        if (ports == 0 || ports > launch->port_count)
            return error_set(err, ERROR_EXECUTION,
                             "the sandbox gave the wrong sockets; nothing ran");
        const uint16_t port = launch->ports[ports - 1];
        if (address.ss_family == AF_INET)
            is_new = is_new_port(sandbox, "inside", port);
        if (!is_new)
            continue;
        if (!listen_inside(fd, address.ss_family, port)) {
            if (address.ss_family != AF_INET)
                continue;
            forget_last_port(sandbox);
            return error_set(err, ERROR_EXECUTION,
                             "cannot listen on port %u in the sandbox: %s; nothing ran", port,
                             strerror(errno));
        }
        if (!(port == launch->proxy_port ? proxy_serve(proxy, fd_take(&fd), err)
                                         : proxy_forward(proxy, fd_take(&fd), port, err)))
            return false;
    }
    /* The first generation answers every look-up, and may have begun without a proxy. */
    if (sandbox != sandbox->first && sandbox->first->supervisor)
        control_socket_send(&sandbox->first->supervisor->control, CONTROL_PROXY, 0,
                            &launch->proxy_port, sizeof(launch->proxy_port), NULL, 0);
    return true;
}

static struct proxy_options describe_proxy(const struct sandbox *sandbox,
                                           const struct network *network)
{
    const struct supervisor *supervisor = sandbox->supervisor;
    const bool namespaces = supervisor->plan->confinement == CONFINEMENT_BUBBLEWRAP;
    return (struct proxy_options){.program = this_host->proxy_program,
                                  .network = network,
                                  .credential = namespaces ? NULL : supervisor->launch.credential,
                                  .upstream = policy_upstream(current_policy()),
                                  .secrets = sandbox->secrets,
                                  .tls = sandbox->tls,
                                  .context = sandbox->first,
                                  .denied = on_denied,
                                  .lost = on_lost,
                                  .need_socket = namespaces ? on_need_socket : NULL};
}

void sandbox_network_widen(struct sandbox *sandbox)
{
    const struct rules *rules = &sandbox->cache->rules;
    struct sandbox *first = sandbox->first;
    if (!first->proxy || !first->supervisor || rules->network.mode != NETWORK_ALLOWLIST ||
        (rules_inspect_tls(rules) && !first->tls))
        return;
    const struct proxy_options options = describe_proxy(first, &rules->network);
    struct error ignored; /* the next command tries again, and reports it */
    proxy_widen(first->proxy, &options, &ignored);
}

bool sandbox_network_open(struct sandbox *sandbox, struct error *err)
{
    struct supervisor *supervisor = sandbox->supervisor;
    const struct network *network = &sandbox->cache->rules.network;
    struct sandbox *first = sandbox->first;
    if (sandbox->has_network || network->mode != NETWORK_ALLOWLIST)
        return true;
    sandbox->has_network = true;
    const bool namespaces = supervisor->plan->confinement == CONFINEMENT_BUBBLEWRAP;
    const struct proxy_options options = describe_proxy(sandbox, network);
    bool ok =
        (first->proxy ? proxy_widen(first->proxy, &options, err)
                      : (first->proxy = proxy_new(&options, err)) != NULL) &&
        (namespaces ? add_listeners(sandbox, err)
                    : proxy_serve(first->proxy, fd_take(&supervisor->launch.proxy_listener), err));
    for (size_t i = 0; ok && i < network->publish_count; i++)
        if (is_new_port(sandbox, "outside", network->publish[i].outside) &&
            !(ok = proxy_publish(first->proxy, network->publish[i], err)))
            forget_last_port(sandbox);
    return ok;
}

void sandbox_network_close(struct sandbox *sandbox)
{
    proxy_close(sandbox->proxy);
    sandbox->proxy = NULL;
}
