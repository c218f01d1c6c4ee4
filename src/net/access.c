/* Checks a host or an address against a sandbox's allow and deny patterns. */
#include "src/net/access.h"

static const struct {
    const char *rule, *reason;
} rules[] = {
    [ACCESS_ALLOWED] = {"allowed", "it is allowed"},
    [ACCESS_NOT_GRANTED] = {"allowlist", "it is not in the sandbox's allowlist"},
    [ACCESS_DENIED] = {"denylist", "it matches the sandbox's deny list, which no grant overrides"},
    [ACCESS_MALFORMED] = {"malformed_host", "it is not a well-formed host"},
    [ACCESS_LOOPBACK] = {"loopback_address", "it resolves to a loopback address"},
    [ACCESS_LINK_LOCAL] = {"link_local_address", "it resolves to a link-local address"},
    [ACCESS_PRIVATE] = {"private_address", "it resolves to a private address"},
    [ACCESS_RESERVED] = {"reserved_address", "it resolves to a reserved address"},
    [ACCESS_OWN_ADDRESS] = {"own_address", "it resolves to an address of this machine"},
};

static bool any_pattern(const struct strv *patterns, const struct endpoint *endpoint,
                        bool (*test)(const char *pattern, const char *host))
{
    char text[ENDPOINT_TEXT_SIZE];
    endpoint_format(endpoint, text);
    for (size_t i = 0; i < patterns->count; i++)
        if (test(patterns->items[i], text))
            return true;
    return false;
}

static bool listed(const struct strv *patterns, const struct endpoint *endpoint)
{
    return any_pattern(patterns, endpoint, network_pattern_names);
}

static bool address_listed(const struct strv *patterns, const struct address *address,
                           uint16_t port)
{
    const struct endpoint endpoint = endpoint_from_address(address, port);
    return listed(patterns, &endpoint);
}

static bool localhost_listed(const struct strv *patterns, uint16_t port)
{
    return listed(patterns, &(struct endpoint){.host = "localhost", .port = port});
}

/* Whether a deny pattern matches the address, or an equivalent form of it. */
static bool address_denied(const struct network *network, const struct address *address,
                           uint16_t port)
{
    const struct address inner = address_unwrap(address);
    return address_listed(&network->deny, address, port) ||
           address_listed(&network->deny, &inner, port) ||
           (address_classify(address) == ADDRESS_LOOPBACK &&
            localhost_listed(&network->deny, port));
}

static bool host_denied(const struct network *network, const struct endpoint *target)
{
    if (target->literal)
        return address_denied(network, &target->address, target->port);
    if (endpoint_is_localhost(target))
        return address_denied(network, &address_loopbacks[0], target->port) ||
               address_denied(network, &address_loopbacks[1], target->port);
    return listed(&network->deny, target);
}

bool access_grants_whole_host(const struct network *network, const struct endpoint *target)
{
    const bool means_localhost =
        target->literal && (address_equal(&target->address, &address_loopbacks[0]) ||
                            address_equal(&target->address, &address_loopbacks[1]));
    return any_pattern(&network->allow, target, network_pattern_covers) ||
           (means_localhost && localhost_listed(&network->allow, target->port));
}

enum access access_check_host(const struct network *network, const struct endpoint *target)
{
    if (host_denied(network, target))
        return ACCESS_DENIED;
    return listed(&network->allow, target) || access_grants_whole_host(network, target)
               ? ACCESS_ALLOWED
               : ACCESS_NOT_GRANTED;
}

enum access access_check_name(const struct network *network, const struct endpoint *name)
{
    struct endpoint target = *name;
    target.port = 0;
    enum access access = access_check_host(network, &target);
    for (size_t i = 0; access == ACCESS_NOT_GRANTED && i < network->allow.count; i++) {
        char text[ENDPOINT_TEXT_SIZE];
        target.port = network_pattern_port(network->allow.items[i]);
        endpoint_format(&target, text);
        if (network_pattern_names(network->allow.items[i], text) && !host_denied(network, &target))
            access = ACCESS_ALLOWED;
    }
    return access;
}

enum access access_check_address(const struct network *network, const struct endpoint *name,
                                 const struct address *address, bool own)
{
    const uint16_t port = name->port;
    const struct endpoint literal = endpoint_from_address(address, port);
    static const enum access by_kind[] = {
        [ADDRESS_PUBLIC] = ACCESS_ALLOWED,        [ADDRESS_LOOPBACK] = ACCESS_LOOPBACK,
        [ADDRESS_LINK_LOCAL] = ACCESS_LINK_LOCAL, [ADDRESS_PRIVATE] = ACCESS_PRIVATE,
        [ADDRESS_RESERVED] = ACCESS_RESERVED,
    };
    if (address_denied(network, address, port))
        return ACCESS_DENIED;
    /* An address that has only request rules serves only names whose requests are judged. */
    if (any_pattern(&network->allow, &literal,
                    access_grants_whole_host(network, name) ? network_pattern_covers
                                                            : network_pattern_names))
        return ACCESS_ALLOWED;
    const enum access access = by_kind[address_classify(address)];
    return access == ACCESS_ALLOWED && own ? ACCESS_OWN_ADDRESS : access;
}

const char *access_rule(enum access access)
{
    return rules[access].rule;
}

const char *access_reason(enum access access)
{
    return rules[access].reason;
}
