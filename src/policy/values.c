/* Reads modes, limits, network settings and paths, for both requests and the policy file. */
#include "src/policy/values.h"

#include <ctype.h>
#include <string.h>

#define PROCESSES_MAX 4194304 /* the most that Linux can number */

bool values_mode(const struct field *field, void *out)
{
    const char *names[MODE_COUNT + 1] = {0};
    for (enum mode mode = 0; mode < MODE_COUNT; mode++)
        names[mode] = mode_name(mode);
    size_t choice = 0;
    if (!field_choice(field, names, &choice))
        return false;
    *(enum mode *)out = (enum mode)choice;
    return true;
}

bool values_approval(const struct field *field, void *out)
{
    const char *const names[] = {approval_gate_name(APPROVAL_NEVER),
                                 approval_gate_name(APPROVAL_UNSAFE), NULL};
    size_t choice = 0;
    if (!field_choice(field, names, &choice))
        return false;
    *(enum approval_gate *)out = (enum approval_gate)choice;
    return true;
}

/* Rejects zero, which the user could have meant as "nothing allowed" or as "no limit". */
static bool check_limit(const struct field *field, const uint64_t *limit)
{
    return *limit > 0 || field_fail(field, "must be above 0; leave it out for no limit");
}

static bool read_size_limit(const struct field *field, void *out)
{
    return field_size(field, out) && check_limit(field, out);
}

static bool read_time_limit(const struct field *field, void *out)
{
    return field_duration(field, out) && check_limit(field, out);
}

static bool read_process_limit(const struct field *field, void *out)
{
    return field_integer(field, 1, PROCESSES_MAX, out);
}

bool values_limits(const struct field *field, void *out)
{
    static const struct field_key keys[] = {
        {"memory", read_size_limit, offsetof(struct limits, memory), 0},
        {"processes", read_process_limit, offsetof(struct limits, processes), 0},
        {"cpu_time", read_time_limit, offsetof(struct limits, cpu_time_ms), 0},
        {"file_size", read_size_limit, offsetof(struct limits, file_size), 0},
        {0},
    };
    return field_object(field, keys, out);
}

static bool read_pattern(const struct field *field, void *out)
{
    const char *pattern = "";
    struct error why = {0};
    if (!field_text(field, (void *)&pattern))
        return false;
    if (network_add_pattern(out, pattern, &why))
        return true;
    field_report(field, why.code, "cannot be used: %s", why.text);
    return false;
}

bool values_patterns(const struct field *field, void *out)
{
    return field_list(field, NETWORK_PATTERNS_MAX, read_pattern, out);
}

static bool read_denied_pattern(const struct field *field, void *out)
{
    if (!read_pattern(field, out))
        return false;
    return !network_is_request_rule(json_string_value(field->value)) ||
           field_fail(field, "is a request rule, but only whole hosts can be denied; list the "
                             "requests to permit in `allow` instead");
}

static bool read_denied_patterns(const struct field *field, void *out)
{
    return field_list(field, NETWORK_PATTERNS_MAX, read_denied_pattern, out);
}

/* Returns what follows the port, or NULL. */
static const char *parse_port(const char *text, uint16_t *port)
{
    unsigned number = 0;
    for (; isdigit((unsigned char)*text) && number <= UINT16_MAX; text++)
        number = number * 10 + (unsigned)(*text - '0');
    *port = (uint16_t)number;
    return number > 0 && number <= UINT16_MAX ? text : NULL;
}

static bool read_ports(const struct field *field, struct publication *ports)
{
    if (json_is_number(field->value)) {
        uint64_t port = 0;
        const bool valid = field_integer(field, 1, UINT16_MAX, &port);
        ports->outside = ports->inside = (uint16_t)port;
        return valid;
    }
    const char *text = json_string_value(field->value);
    const char *rest = text ? parse_port(text, &ports->outside) : NULL;
    ports->inside = ports->outside;
    if (rest && *rest == ':')
        rest = parse_port(rest + 1, &ports->inside);
    return (rest && rest == text + json_string_length(field->value)) ||
           field_expected(field, "a port or \"HOST_PORT:SANDBOX_PORT\"");
}

static bool read_publication(const struct field *field, void *out)
{
    struct publication ports = {0};
    struct error why = {0};
    return read_ports(field, &ports) && (request_add_publication(out, ports, &why) ||
                                         field_fail(field, "cannot be used: %s", why.text));
}

bool values_publications(const struct field *field, void *out)
{
    return field_list(field, NETWORK_PORTS_MAX, read_publication, out);
}

bool values_network(const struct field *field, void *out)
{
    static const struct field_key keys[] = {
        {"allow", values_patterns, offsetof(struct network, allow), 0},
        {"deny", read_denied_patterns, offsetof(struct network, deny), 0},
        {"publish", values_publications, 0, 0},
        {0},
    };
    struct network *network = out;
    if (json_is_object(field->value)) {
        network->mode = NETWORK_ALLOWLIST;
        return field_object(field, keys, network);
    }
    size_t choice = 0;
    if (!field_choice(field, (const char *const[]){"none", "full", NULL}, &choice))
        return field_expected(field, "\"none\", \"full\" or an object such as "
                                     "{\"allow\":[\"example.com:443\"]}");
    network->mode = choice == 0 ? NETWORK_NONE : NETWORK_FULL;
    return true;
}

bool values_path(const struct field *field, void *out)
{
    if (!field_text(field, out))
        return false;
    const char *path = *(const char **)out;
    if (path[0] == '\0')
        return field_fail(field, "is empty; give a path");
    if (strlen(path) > VALUES_PATH_MAX)
        return field_fail(field, "is longer than a path can be (%d bytes)", VALUES_PATH_MAX);
    if (path[0] == '~' && path[1] != '\0' && path[1] != '/')
        return field_fail(field,
                          "is \"%s\", but only \"~\" and \"~/\" are expanded; write the path in "
                          "full, or start it with \"./\" if the name really begins with \"~\"",
                          field_show(path).text);
    return true;
}

bool values_is_glob(const char *path)
{
    const char *brace = strchr(path, '{');
    const char *comma = brace ? strchr(brace, ',') : NULL;
    return strpbrk(path, "*?") || (comma && strchr(comma, '}'));
}
