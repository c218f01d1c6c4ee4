#include "src/net/requests.h"

#include "src/net/access.h"
#include "src/net/request-path.h"

#define GIT_DISCOVERY "/info/refs"
#define GIT_PUSH "git-receive-pack"

/* What a request does, in the terms of a rule. */
struct action {
    struct span method;
    struct request_path path;
};

/* As span_skip, but on encoded text. `word` is in lower case. */
static bool skip_encoded(struct span *text, const char *word)
{
    struct span rest = *text;
    for (; *word; word++)
        if (rest.length == 0 || span_lower((char)request_path_next(&rest)) != *word)
            return false;
    *text = rest;
    return true;
}

static bool query_has(struct span query, const char *start)
{
    while (query.length > 0) {
        struct span parameter = span_cut(&query, "&;");
        if (skip_encoded(&parameter, start))
            return true;
    }
    return false;
}

/* Many servers read "_" in a field's name as "-". */
static bool is_named(struct span name, const char *wanted)
{
    size_t same = 0;
    while (same < name.length && wanted[same] &&
           (name.data[same] == '_' ? '-' : span_lower(name.data[same])) == wanted[same])
        same++;
    return same == name.length && !wanted[same];
}

static bool has_override(const struct http_head *head)
{
    static const char *const names[] = {"x-http-method-override", "x-http-method",
                                        "x-method-override",      "x-original-method",
                                        "x-original-url",         "x-rewrite-url"};
    for (size_t i = 0; i < head->field_count; i++)
        for (size_t j = 0; j < COUNT_OF(names); j++)
            if (is_named(head->fields[i].name, names[j]))
                return true;
    return false;
}

static const char *read_action(const struct http_request *request, struct action *action)
{
    struct span query = request->path;
    const struct span path = span_cut(&query, "?");
    if (request->connect || !network_is_method(request->method))
        return "its method is not one that a rule can allow";
    if (has_override(&request->head) || query_has(query, "_method="))
        return "it asks the server to take it for another method or path";
    /* A server that ignores such a body reads it as the next request. */
    if (http_request_body(request).state != BODY_DONE &&
        (span_is(request->method, "GET") || span_is(request->method, "HEAD") ||
         span_is(request->method, "OPTIONS")))
        return "its method takes no body";
    const char *problem = request_path_parse(path, &action->path);
    if (problem)
        return problem;

    /* A WebSocket carries anything, so it takes a rule for every method. */
    action->method = request->head.upgrade ? span_of("*") : request->method;
    /* git begins a push with a GET, which is judged as the POST that would follow. */
    const struct span whole = span_of(action->path.text);
    const size_t stem = whole.length - strlen(GIT_DISCOVERY);
    if (whole.length < strlen(GIT_DISCOVERY) || !span_is(span_from(whole, stem), GIT_DISCOVERY) ||
        !query_has(query, "service=" GIT_PUSH))
        return NULL;
    if (!span_is(action->method, "GET") || stem + sizeof("/" GIT_PUSH) > sizeof(action->path.text))
        return "it is not how git begins a push";
    action->method = span_of("POST");
    memcpy(action->path.text + stem, "/" GIT_PUSH, sizeof("/" GIT_PUSH));
    return NULL;
}

bool requests_restrict(const struct network *network, const struct endpoint *target)
{
    return access_check_host(network, target) == ACCESS_ALLOWED &&
           !access_grants_whole_host(network, target);
}

const char *requests_check(const struct network *network, const struct endpoint *target,
                           const struct http_request *request)
{
    if (!requests_restrict(network, target))
        return NULL;
    struct action action;
    const char *problem = read_action(request, &action);
    if (problem)
        return problem;
    char host[ENDPOINT_TEXT_SIZE];
    endpoint_format(target, host);
    for (size_t i = 0; i < network->allow.count; i++)
        if (network_pattern_names(network->allow.items[i], host) &&
            network_pattern_allows(network->allow.items[i], action.method, &action.path))
            return NULL;
    return "no request rule for this host allows its method and path";
}

bool requests_narrowest_rule(const struct endpoint *target, const struct http_request *request,
                             struct buf *rule)
{
    struct action action;
    if (read_action(request, &action))
        return false;
    char host[ENDPOINT_TEXT_SIZE];
    endpoint_format(target, host);
    buf_printf(rule, "%.*s %s", (int)action.method.length, action.method.data, host);
    request_path_write(&action.path, NETWORK_RULE_PATH_MAX, rule);
    return true;
}
