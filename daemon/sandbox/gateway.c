#include "daemon/sandbox/gateway.h"

#include "daemon/audit.h"
#include "daemon/proxy/proxy.h"
#include "daemon/server.h"
#include "src/base/json.h"
#include "src/base/path.h"
#include "src/net/address.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>

/* One refusal, or the taking back of one. */
struct refusal {
    const char *kind, *target, *rule;
    json_t *grant;
    bool taken_back, in_place;
};

static void note(const struct sandbox *sandbox, const struct refusal *refusal,
                 struct findings *findings)
{
    if (refusal->taken_back)
        findings_allow(findings, refusal->kind, refusal->target);
    else if (refusal->rule)
        findings_deny(findings, refusal->kind, refusal->target, refusal->rule,
                      json_incref(refusal->grant));
    else
        findings_deny_write(findings, &sandbox->view->facts, refusal->target, refusal->in_place);
}

/* Repeats, and anything past FINDINGS_MAX, are not logged until another command has run. */
static void audit_idle(struct sandbox *sandbox, const struct refusal *refusal)
{
    struct findings *findings = &sandbox->idle_findings;
    const size_t before = json_array_size(findings->denials);
    if (refusal->taken_back || !*sandbox->name)
        return;
    note(sandbox, refusal, findings);
    if (json_array_size(findings->denials) > before)
        audit_record("denial",
                     json_pack("{s:s, s:o, s:[O]}", "sandbox", sandbox->name, "workspace",
                               json_text(sandbox->view->facts.workspace), "denials",
                               json_array_get(findings->denials, before)),
                     NULL);
}

/* Goes to the command of `session`; failing that, to every command that is running. */
static void distribute(struct sandbox *sandbox, const struct refusal *refusal, pid_t session)
{
    bool known = false;
    bool told = false;
    LIST_EACH (visit, &sandbox->visits, struct visit, link)
        known |= visit->admitted && session > 0 && visit->session == session;
    LIST_EACH (visit, &sandbox->visits, struct visit, link) {
        if (visit->admitted && (!known || visit->session == session)) {
            note(sandbox, refusal, &visit->findings);
            told = true;
        }
    }
    if (!told)
        audit_idle(sandbox, refusal);
}

static json_t *socket_grant(const char *path)
{
    /* No grant opens the daemon's own socket, under any name for its directory. */
    const bool own = strcmp(path_name(path), path_name(server.own.socket)) == 0;
    return own ? NULL : json_pack("{s:{s:[o]}}", "policy", "sockets", json_text(path));
}

static struct refusal translate(enum control_refusal kind, const char *target, bool has_proxy)
{
    switch (kind) {
    case REFUSED_HOST_SOCKET:
        return (struct refusal){"socket", target, "host_socket", .grant = socket_grant(target)};
    case REFUSED_ABSTRACT_SOCKET:
        return (struct refusal){"socket", target, "abstract_socket", .grant = NULL};
    case REFUSED_ADDRESS: {
        json_t *grant = NULL;
        const char *rule = findings_direct_rule(target, has_proxy, &grant);
        return (struct refusal){"network", target, rule, .grant = grant};
    }
    case REFUSED_LOOPBACK:
        return (struct refusal){"network", target, "private_loopback",
                                .grant = findings_host_grant(target)};
    default:
        return (struct refusal){"write", target, .in_place = kind == REFUSED_WRITE};
    }
}

void gateway_report(struct sandbox *sandbox, struct report *report)
{
    struct control_denial denial;
    if (report->header.type == CONTROL_SOCKET && sandbox->proxy)
        proxy_supply_socket(sandbox->proxy, report->fd_count ? fd_take(&report->fds[0]) : -1);
    if (report->header.type == CONTROL_SOCKET || report->header.length <= sizeof(denial))
        return;
    memcpy(&denial, report->payload, sizeof(denial));
    const char *target = report->payload + sizeof(denial);
    if (denial.refusal < 0 || denial.refusal >= REFUSED_COUNT ||
        (denial.refusal >= REFUSED_WRITE && *target != '/'))
        return;
    struct refusal refusal =
        translate((enum control_refusal)denial.refusal, target, sandbox->proxy != NULL);
    refusal.taken_back = report->header.type == CONTROL_ALLOWED;
    distribute(sandbox, &refusal, denial.session);
    json_decref(refusal.grant);
}

static void on_denied(void *context, const char *target, const char *rule, const char *grant)
{
    AUTO_JSON json_t *wanted = findings_host_grant(grant);
    distribute(context, &(struct refusal){"network", target, rule, .grant = wanted}, 0);
}

static void on_need_socket(void *context, int family)
{
    const struct sandbox *sandbox = context;
    const int32_t wanted = family;
    if (sandbox->box)
        tether_send(&sandbox->box->tether, CONTROL_NEED_SOCKET, 0, &wanted, sizeof(wanted), NULL,
                    0);
}

/* The daemon binds, because as the namespace's owner it may use ports below 1024. */
static bool listen_inside(int fd, int family, uint16_t port)
{
    struct sockaddr_storage at;
    const socklen_t size = address_to_socket(&address_loopbacks[family != AF_INET], port, &at);
    return bind(fd, (const struct sockaddr *)&at, size) == 0 && listen(fd, SOMAXCONN) == 0;
}

static bool add_listeners(struct sandbox *sandbox, struct error *err)
{
    struct box *box = sandbox->box;
    const struct launch *launch = &box->launch;
    for (size_t i = 0, ports = 0; i < box->listener_count; i++) {
        AUTO_CLOSE int fd = fd_take(&box->listeners[i]);
        struct sockaddr_storage address = {0};
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
        ports += address.ss_family == AF_INET;
        if (ports == 0 || ports > launch->port_count)
            return error_set(err, ERROR_EXECUTION,
                             "the sandbox gave the wrong sockets; nothing ran");
        const uint16_t port = launch->ports[ports - 1];
        if (!listen_inside(fd, address.ss_family, port)) {
            if (address.ss_family != AF_INET)
                continue;
            return error_set(err, ERROR_EXECUTION,
                             "cannot listen on port %u in the sandbox: %s; nothing ran", port,
                             strerror(errno));
        }
        if (!(port == launch->proxy_port ? proxy_serve(sandbox->proxy, fd_take(&fd), err)
                                         : proxy_forward(sandbox->proxy, fd_take(&fd), port, err)))
            return false;
    }
    return true;
}

bool gateway_open(struct sandbox *sandbox, struct error *err)
{
    struct box *box = sandbox->box;
    const struct network *network = &sandbox->site->rules.network;
    if (sandbox->proxy || network->mode != NETWORK_ALLOWLIST)
        return true;
    const bool namespaces = box->view->confinement == CONFINEMENT_BUBBLEWRAP;
    const struct proxy_options options = {.network = network,
                                          .credential = namespaces ? NULL : box->launch.credential,
                                          .upstream = policy_upstream(server.policy),
                                          .context = sandbox,
                                          .denied = on_denied,
                                          .need_socket = namespaces ? on_need_socket : NULL};
    sandbox->proxy = proxy_new(uv_default_loop(), &options, err);
    bool ok = sandbox->proxy &&
              (namespaces ? add_listeners(sandbox, err)
                          : proxy_serve(sandbox->proxy, fd_take(&box->launch.proxy_listener), err));
    for (size_t i = 0; ok && i < network->publish_count; i++)
        ok = proxy_publish(sandbox->proxy, network->publish[i], err);
    return ok;
}

void gateway_close(struct sandbox *sandbox)
{
    proxy_close(sandbox->proxy);
    sandbox->proxy = NULL;
}
