/* A sandbox's network settings: its mode, its host patterns and its published ports. */
#pragma once

#include "src/base/error.h"
#include "src/base/strv.h"
#include "src/net/request-path.h"

#include <stdint.h>

#define NETWORK_PATTERNS_MAX 1024
#define NETWORK_PORTS_MAX 32
#define NETWORK_RULE_PATH_MAX 256

enum network_mode { NETWORK_NONE, NETWORK_ALLOWLIST, NETWORK_FULL };

/* Shows the sandbox's loopback port `inside` on the host's loopback as `outside`. */
struct publication {
    uint16_t outside, inside;
};

/* Zeroed, it is "none". */
struct network {
    enum network_mode mode;
    struct strv allow, deny; /* patterns in normal form */
    struct publication publish[NETWORK_PORTS_MAX];
    size_t publish_count;
};

/* Checks a pattern (HOST, *.SUFFIX or an address, each with an optional :PORT), or a
 * request rule ("METHODS PATTERN/PATH"), and adds its normal form to `list`, once. Fails with
 * ERROR_INVALID_PARAMS. */
bool network_add_pattern(struct strv *list, const char *pattern, struct error *err);

/* Whether everything that `inner` matches is matched by `outer`; both in normal form. */
bool network_pattern_covers(const char *outer, const char *inner);

/* The same for their hosts and ports alone, whatever methods and paths they have. */
bool network_pattern_names(const char *outer, const char *inner);

/* Whether some host and port is named by both. */
bool network_patterns_overlap(const char *a, const char *b);

/* As network_pattern_covers, for methods and paths alone. `methods` is "*", or a list with commas.
 */
bool network_pattern_allows(const char *pattern, struct span methods,
                            const struct request_path *path);

bool network_is_request_rule(const char *pattern);

/* Whether a request rule can name this method. */
bool network_is_method(struct span text);

/* Whether it has a request rule that no grant of a whole host lifts. */
bool network_has_request_rules(const struct network *network);

/* The port of a pattern in normal form; 0 for any. */
uint16_t network_pattern_port(const char *pattern);

/* The host's loopback ports that are granted by "localhost:PORT" and not denied. Fails when
 * there are more than NETWORK_PORTS_MAX, when "localhost" has no port, and when one is also a
 * published port of the sandbox. */
bool network_local_ports(const struct network *network, uint16_t ports[NETWORK_PORTS_MAX],
                         size_t *count, struct error *err);

/* Checks an upstream proxy's URL, as the policy or HTTPS_PROXY gives it. */
bool network_check_upstream(const char *url, struct error *err);

/* Appends "NAME=value" for every variable that points a tool at the proxy on loopback `port`.
 * `credential` may be NULL, and must need no escaping in a URL. */
void network_environment(const struct network *network, uint16_t port, const char *credential,
                         struct strv *env);

/* `to` must be empty. False when memory ran out. */
bool network_copy(struct network *to, const struct network *from);
void network_free(struct network *network);
