/* Parses and checks the head of an HTTP/1 request or response. */
#include "src/net/http.h"

#define CONNECTION_OPTIONS_MAX 32

/* The names that the Connection fields list. Fields with these names are not forwarded. */
struct options {
    struct span names[CONNECTION_OPTIONS_MAX];
    size_t count;
};

size_t http_head_length(struct span data, size_t *scanned)
{
    for (size_t i = *scanned; i < data.length; i++) {
        if (data.data[i] != '\n' || i == 0)
            continue;
        if (data.data[i - 1] == '\n' ||
            (i >= 2 && data.data[i - 1] == '\r' && data.data[i - 2] == '\n')) {
            *scanned = 0;
            return i + 1;
        }
    }
    *scanned = data.length;
    return 0;
}

static struct span cut_line(struct span *text)
{
    struct span line = span_cut(text, "\n");
    if (line.length > 0 && line.data[line.length - 1] == '\r')
        line.length--;
    return line;
}

static bool every_byte(struct span span, bool (*test)(char))
{
    for (size_t i = 0; i < span.length; i++)
        if (!test(span.data[i]))
            return false;
    return true;
}

static bool parse_version(struct span text, struct http_head *head)
{
    head->version_1_0 = span_is(text, "HTTP/1.0");
    return head->version_1_0 || span_is(text, "HTTP/1.1");
}

static const char *note_options(struct span list, struct options *options)
{
    while (list.length > 0) {
        if (options->count == CONNECTION_OPTIONS_MAX)
            return "its Connection field lists too much";
        options->names[options->count++] = span_trim(span_cut(&list, ","));
    }
    return NULL;
}

static bool has_option(const struct options *options, struct span name)
{
    for (size_t i = 0; i < options->count; i++)
        if (span_same(options->names[i], name))
            return true;
    return false;
}

static const char *note_field(struct http_field field, struct http_head *head,
                              struct options *options)
{
    if (span_is(field.name, "Content-Length")) {
        uint64_t length = 0;
        if (!span_number(field.value, INT64_MAX, &length) ||
            (head->counted && length != head->length))
            return "its Content-Length is not one plain number";
        head->counted = true;
        head->length = length;
    } else if (span_is(field.name, "Transfer-Encoding")) {
        if (head->chunked || head->version_1_0 || !span_is(field.value, "chunked"))
            return "its Transfer-Encoding is not a single HTTP/1.1 \"chunked\"";
        head->chunked = true;
    } else if (span_is(field.name, "Connection") || span_is(field.name, "Proxy-Connection")) {
        return note_options(field.value, options);
    } else if (span_is(field.name, "Proxy-Authorization")) {
        head->credentials = field.value;
    } else if (span_is(field.name, "Host")) {
        head->host = field.value;
        head->host_count++;
    } else if (head->field_count == HTTP_FIELDS_MAX) {
        return "it has more than 256 header fields";
    } else {
        head->fields[head->field_count++] = field;
    }
    return NULL;
}

static void drop_hop_fields(struct http_head *head, const struct options *options)
{
    const bool asks_upgrade = has_option(options, span_of("Upgrade"));
    size_t kept = 0;
    for (size_t i = 0; i < head->field_count; i++) {
        const struct http_field field = head->fields[i];
        bool keep = !has_option(options, field.name) && !span_is(field.name, "Keep-Alive") &&
                    !span_is(field.name, "TE") && !span_is(field.name, "Proxy-Authenticate");
        if (span_is(field.name, "Upgrade")) {
            /* Only WebSocket upgrades are forwarded. After one to HTTP/2, requests could name any
             * host. */
            keep = asks_upgrade && span_is(field.value, "websocket");
            head->upgrade |= keep;
        }
        if (keep)
            head->fields[kept++] = field;
    }
    head->field_count = kept;
}

static const char *parse_fields(struct span text, struct http_head *head)
{
    struct options options = {0};
    for (struct span line = cut_line(&text); line.length > 0; line = cut_line(&text)) {
        const bool has_colon = span_until(line, ":") < line.length;
        const struct span name = span_cut(&line, ":");
        if (!has_colon || name.length == 0 || !every_byte(name, body_is_token) ||
            !every_byte(line, body_is_text))
            return "a header field is malformed";
        const char *problem =
            note_field((struct http_field){name, span_trim(line)}, head, &options);
        if (problem)
            return problem;
    }
    if (head->chunked && head->counted)
        return "it has both Content-Length and Transfer-Encoding";
    head->close = head->version_1_0 || has_option(&options, span_of("close"));
    drop_hop_fields(head, &options);
    return NULL;
}

static bool is_url_byte(char c)
{
    return body_is_text(c) && c != '\t';
}

static const char *parse_url(struct span url, struct http_request *request)
{
    if (span_skip(&url, "https://"))
        return "an https:// URL needs CONNECT, as this proxy does not speak TLS";
    if (!span_skip(&url, "http://"))
        return "this is a proxy, which takes CONNECT or an absolute http:// URL";
    request->authority = (struct span){url.data, span_until(url, "/?")};
    url = span_from(url, request->authority.length);
    request->path = span_cut(&url, "#");
    return every_byte(request->path, is_url_byte) ? NULL : "its path holds a control character";
}

/* Leaves the request's target in `path`, unchecked. */
static const char *parse_request_head(struct span text, struct http_request *request)
{
    *request = (struct http_request){0};
    struct span line = cut_line(&text);
    request->method = span_cut(&line, " ");
    request->path = span_cut(&line, " ");
    if (request->method.length == 0 || !every_byte(request->method, body_is_token) ||
        !parse_version(line, &request->head))
        return "it does not begin with an HTTP/1 request line";
    return parse_fields(text, &request->head);
}

bool http_may_be_request(struct span data)
{
    data.length = min_size(data.length, KIB); /* it is asked again after each read */
    const bool has_line = span_until(data, "\n") < data.length;
    struct span line = cut_line(&data);
    if (!every_byte(span_cut(&line, " "), body_is_token))
        return false;
    span_cut(&line, " ");
    return !has_line || parse_version(line, &(struct http_head){0});
}

const char *http_parse_tunnelled(struct span text, const struct endpoint *target, bool secure,
                                 struct http_request *request)
{
    const char *problem = parse_request_head(text, request);
    if (problem)
        return problem;
    request->tunnelled = true;
    request->secure = secure;
    request->authority = request->head.host;
    const struct span path = request->path;
    if (span_is(request->method, "CONNECT") || path.length == 0 || path.data[0] != '/' ||
        !every_byte(path, is_url_byte) || span_until(path, "#") < path.length)
        return "inside a tunnel, its target must be a plain path";
    if (request->head.host_count == 0 && request->head.version_1_0)
        return NULL;
    struct endpoint named;
    if (request->head.host_count != 1 || endpoint_parse(request->authority, &named) ||
        strcmp(named.host, target->host) != 0 || (named.port && named.port != target->port))
        return "its Host field does not name the host that was dialled";
    return NULL;
}

const char *http_parse_request(struct span text, struct http_request *request)
{
    const char *problem = parse_request_head(text, request);
    if (problem)
        return problem;
    const struct span url = request->path;
    request->path = span_of("");
    request->connect = span_is(request->method, "CONNECT");
    if (!request->connect)
        return parse_url(url, request);
    request->authority = url;
    return request->head.chunked || request->head.length ? "CONNECT takes no body" : NULL;
}

const char *http_parse_response(struct span text, struct http_response *response)
{
    *response = (struct http_response){0};
    struct span line = cut_line(&text);
    uint64_t status = 0;
    if (!parse_version(span_cut(&line, " "), &response->head) ||
        !span_number(span_cut(&line, " "), 999, &status) || status < 100 ||
        !every_byte(line, body_is_text))
        return "it does not begin with an HTTP/1 status line";
    response->status = (unsigned)status;
    response->reason = line;
    return parse_fields(text, &response->head);
}

const char *http_request_target(const struct http_request *request, struct endpoint *target)
{
    const char *problem = endpoint_parse(request->authority, target);
    if (problem || target->port)
        return problem;
    if (request->connect)
        return "CONNECT needs a port";
    target->port = 80;
    return NULL;
}

static struct body declared_body(const struct http_head *head)
{
    if (head->chunked)
        return (struct body){.state = BODY_SIZE_START};
    return (struct body){.state = head->length ? BODY_COUNTED : BODY_DONE,
                         .remaining = head->length};
}

struct body http_request_body(const struct http_request *request)
{
    return declared_body(&request->head);
}

struct body http_response_body(const struct http_response *response, bool answers_head)
{
    if (answers_head || response->status < 200 || response->status == 204 ||
        response->status == 304)
        return (struct body){.state = BODY_DONE};
    if (!response->head.chunked && !response->head.counted)
        return (struct body){.state = BODY_UNTIL_CLOSE};
    return declared_body(&response->head);
}
