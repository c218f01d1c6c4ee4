/* Writes the HTTP/1 heads that the proxy sends. */
#include "src/net/http.h"

#include "src/base/base64.h"

#include <inttypes.h>

static void write_span(struct buf *out, struct span span)
{
    buf_append(out, span.data, span.length);
}

static void write_fields(struct buf *out, const struct http_head *head, const char *connection)
{
    for (size_t i = 0; i < head->field_count; i++) {
        write_span(out, head->fields[i].name);
        buf_puts(out, ": ");
        write_span(out, head->fields[i].value);
        buf_puts(out, "\r\n");
    }
    if (head->chunked)
        buf_puts(out, "Transfer-Encoding: chunked\r\n");
    if (head->counted)
        buf_printf(out, "Content-Length: %" PRIu64 "\r\n", head->length);
    if (connection)
        buf_printf(out, "Connection: %s\r\n", connection);
    buf_puts(out, "\r\n");
}

static void write_credentials(struct buf *out, const struct upstream *via)
{
    if (!via || !via->authenticates)
        return;
    AUTO_BUF struct buf pair = {0};
    buf_printf(&pair, "%s:%s", via->user, via->password);
    out->failed |= pair.failed;
    buf_puts(out, "Proxy-Authorization: Basic ");
    base64_encode(out, buf_text(&pair), pair.length);
    buf_puts(out, "\r\n");
}

void http_write_request(struct buf *out, const struct http_request *request,
                        const struct endpoint *target, const struct upstream *via)
{
    char full[ENDPOINT_TEXT_SIZE];
    endpoint_format(target, full);
    /* A signature may cover the Host field, so a tunnel's keeps a port that it need not name. */
    const bool names_port = request->tunnelled && span_is(request->authority, full);
    const char *authority =
        target->port == (request->secure ? 443 : 80) && !names_port ? target->host : full;
    const char *connection = request->tunnelled && !request->head.close ? "keep-alive" : "close";

    write_span(out, request->method);
    buf_putc(out, ' ');
    if (via)
        buf_printf(out, "http://%s", authority);
    if (request->path.length == 0 || request->path.data[0] != '/')
        buf_putc(out, '/');
    write_span(out, request->path);
    buf_printf(out, " HTTP/1.%d\r\nHost: %s\r\n", !request->head.version_1_0, authority);
    write_credentials(out, via);
    write_fields(out, &request->head, request->head.upgrade ? "Upgrade" : connection);
}

void http_write_connect(struct buf *out, const struct endpoint *target, const struct upstream *via)
{
    char authority[ENDPOINT_TEXT_SIZE];
    endpoint_format(target, authority);
    buf_printf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
    write_credentials(out, via);
    buf_puts(out, "\r\n");
}

void http_write_response(struct buf *out, const struct http_response *response, bool keep_alive)
{
    const char *connection = keep_alive ? "keep-alive" : "close";
    if (response->status < 200)
        connection = response->status == 101 ? "Upgrade" : NULL;
    buf_printf(out, "HTTP/1.1 %u ", response->status);
    write_span(out, response->reason);
    buf_puts(out, "\r\n");
    write_fields(out, &response->head, connection);
}

void http_write_error(struct buf *out, unsigned status, const char *text, bool answers_head)
{
    /* The text is also the reason phrase, since most tools show only the status line of a failed
     * CONNECT. */
    buf_printf(out, "HTTP/1.1 %u %s\r\n", status, text);
    if (status == 405)
        buf_puts(out, "Allow: GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS, CONNECT\r\n");
    if (status == 407)
        buf_puts(out, "Proxy-Authenticate: Basic realm=\"sbx\"\r\n");
    buf_printf(out,
               "Content-Type: text/plain\r\nContent-Length: %zu\r\n"
               "Connection: close\r\n\r\n",
               strlen(text) + 1);
    if (!answers_head)
        buf_printf(out, "%s\n", text);
}

bool http_basic_password(struct span credentials, struct buf *password)
{
    AUTO_BUF struct buf decoded = {0};
    if (!span_skip(&credentials, "Basic "))
        return false;
    credentials = span_trim(credentials);
    if (!base64_decode(&decoded, credentials.data, credentials.length))
        return false;
    struct span pair = {buf_text(&decoded), decoded.length};
    span_cut(&pair, ":");
    write_span(password, pair);
    return !decoded.failed && !password->failed;
}
