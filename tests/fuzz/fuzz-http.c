/* What the proxy passes on is exactly one head, with the host and the framing that it checked. */
#include "src/net/http.h"
#include "tests/fuzz/fuzz.h"

static struct span one_head(const struct buf *out)
{
    const struct span text = span_of(buf_text(out));
    FUZZ_CHECK(text.length == out->length && http_head_length(text, &(size_t){0}) == text.length);
    for (size_t i = 0; i < text.length; i++)
        FUZZ_CHECK((text.data[i] == '\r') == (text.data[i + 1] == '\n'));
    return text;
}

static void check_framing(const struct http_head *a, const struct http_head *b)
{
    FUZZ_CHECK(a->chunked == b->chunked && a->counted == b->counted && a->length == b->length);
}

static void check_request(struct span text)
{
    static struct http_request request, again;
    struct endpoint target, forwarded;
    if (http_parse_request(text, &request) || http_request_target(&request, &target))
        return;
    AUTO_BUF struct buf password = {0};
    if (http_basic_password(request.head.credentials, &password))
        FUZZ_CHECK(password.length < request.head.credentials.length);

    static const struct upstream via = {.kind = UPSTREAM_HTTP};
    AUTO_BUF struct buf out = {0};
    if (request.connect)
        http_write_connect(&out, &target, &via);
    else
        http_write_request(&out, &request, &target, &via);
    const struct span written = one_head(&out);
    if (request.head.field_count == HTTP_FIELDS_MAX)
        return; /* Host is one too many to read back */
    FUZZ_CHECK(!http_parse_request(written, &again) && !http_request_target(&again, &forwarded));
    FUZZ_CHECK(strcmp(forwarded.host, target.host) == 0 && forwarded.port == target.port);
    FUZZ_CHECK(again.head.credentials.length == 0);
    if (!request.connect)
        check_framing(&request.head, &again.head);
}

static void check_response(struct span text)
{
    static struct http_response response, again;
    if (http_parse_response(text, &response))
        return;
    AUTO_BUF struct buf out = {0};
    http_write_response(&out, &response, true);
    FUZZ_CHECK(!http_parse_response(one_head(&out), &again) && again.status == response.status);
    check_framing(&response.head, &again.head);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};
    text.length = http_head_length(text, &(size_t){0});
    check_request(text);
    check_response(text);
    return 0;
}
