/* HTTP heads as the proxy reads and rewrites them, and where bodies end. */
#include "src/net/http.h"
#include "tests/unit/net/spans.h"
#include "tests/unit/unit.h"

#define GET "GET http://a.test/ HTTP/1.1\r\n"
#define SENT "GET / HTTP/1.1\r\nHost: a.test\r\n"
#define CLOSE "Connection: close\r\n\r\n"

START_TEST(a_head_ends_at_its_blank_line_however_it_arrives)
{
    const char *text = _i ? "GET x\nA: b\n\nbody\n\n" : "GET x\r\nA: b\r\n\r\nbody\r\n\r\n";
    const size_t end = (size_t)(strstr(text, "body") - text);
    size_t scanned = 0;
    for (size_t i = 0; i < end; i++)
        ck_assert_uint_eq(http_head_length((struct span){text, i}, &scanned), 0);
    ck_assert_uint_eq(http_head_length(span_of(text), &scanned), end);
    ck_assert_uint_eq(scanned, 0);
}

static const char *const rewrites[][2] = {
    {"GET HTTP://A.test.:80 HTTP/1.1\n\n", SENT CLOSE},
    {"GET http://a.test:81?q=@b#part HTTP/1.0\r\n\r\n",
     "GET /?q=@b HTTP/1.0\r\nHost: a.test:81\r\n" CLOSE},
    {GET "Host: b.test\r\nhost: c.test\r\nAccept:\t*/* \r\n\r\n", SENT "Accept: */*\r\n" CLOSE},
    {GET "Proxy-Authorization: Basic eA==\r\nProxy-Connection: keep-alive\r\nTE: gzip\r\n\r\n",
     SENT CLOSE},
    {GET "Connection: x-hop, content-length\r\nX-Hop: 1\r\nContent-Length: 05\r\n"
         "content-length: 5\r\n\r\n",
     SENT "Content-Length: 5\r\n" CLOSE},
    {GET "transfer-encoding: Chunked\r\n\r\n", SENT "Transfer-Encoding: chunked\r\n" CLOSE},
    {GET "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: x\r\n\r\n",
     SENT CLOSE},
    {GET "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
     SENT "Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n"},
};

START_TEST(a_request_is_rewritten_from_what_was_checked)
{
    struct http_request request;
    struct endpoint target;
    ck_assert_pstr_eq(http_parse_request(span_of(rewrites[_i][0]), &request), NULL);
    ck_assert_pstr_eq(http_request_target(&request, &target), NULL);
    AUTO_BUF struct buf out = {0};
    http_write_request(&out, &request, &target, NULL);
    ck_assert_str_eq(buf_text(&out), rewrites[_i][1]);
}

static const struct span bad_requests[] = {
    BYTES("GET /path HTTP/1.1\r\nHost: a.test\r\n\r\n"),
    BYTES("GET https://a.test/ HTTP/1.1\r\n\r\n"),
    BYTES("GET http://a.test/\r\n\r\n"),
    BYTES("PRI * HTTP/2.0\r\n\r\n"),
    BYTES("GET  http://a.test/ HTTP/1.1\r\n\r\n"),
    BYTES("G\0T http://a.test/ HTTP/1.1\r\n\r\n"),
    BYTES("GET http://a.test/a\rb HTTP/1.1\r\n\r\n"),
    BYTES("GET http://a.test/a\tb HTTP/1.1\r\n\r\n"),
    BYTES(GET "Host : b.test\r\n\r\n"),
    BYTES(GET "A: b\r\n Host: b.test\r\n\r\n"),
    BYTES(GET "A: b\rHost: b.test\r\n\r\n"),
    BYTES(GET "A: b\0\r\n\r\n"),
    BYTES(GET "Colonless\r\n\r\n"),
    BYTES(GET "Content-Length: 1\r\nContent-Length: 2\r\n\r\n"),
    BYTES(GET "Content-Length: +1\r\n\r\n"),
    BYTES(GET "Content-Length: 1, 1\r\n\r\n"),
    BYTES(GET "Content-Length: 9223372036854775808\r\n\r\n"),
    BYTES(GET "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"),
    BYTES(GET "Transfer-Encoding: chunked, identity\r\n\r\n"),
    BYTES(GET "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n"),
    BYTES("GET http://a.test/ HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"),
    BYTES("CONNECT a.test:443 HTTP/1.1\r\nContent-Length: 1\r\n\r\n"),
};

START_TEST(an_ambiguous_request_is_refused)
{
    struct http_request request;
    ck_assert_ptr_nonnull(http_parse_request(bad_requests[_i], &request));
}

static const char *const bad_targets[] = {
    "CONNECT a.test HTTP/1.1\r\n\r\n",
    "CONNECT a.test:443/ HTTP/1.1\r\n\r\n",
    "GET http://a.test@b.test/ HTTP/1.1\r\n\r\n",
    "GET http://a.test#@b.test/ HTTP/1.1\r\n\r\n",
    "GET http:///a.test HTTP/1.1\r\n\r\n",
};

START_TEST(an_ambiguous_target_is_refused)
{
    struct http_request request;
    struct endpoint target;
    ck_assert_ptr_null(http_parse_request(span_of(bad_targets[_i]), &request));
    ck_assert_ptr_nonnull(http_request_target(&request, &target));
}

static bool takes_repeated(const char *field, size_t count)
{
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, GET);
    for (size_t i = 0; i < count; i++)
        buf_puts(&text, field);
    buf_puts(&text, "\r\n");
    struct http_request request;
    return !http_parse_request(span_of(buf_text(&text)), &request);
}

START_TEST(fields_are_limited)
{
    ck_assert(takes_repeated("A: b\r\n", HTTP_FIELDS_MAX));
    ck_assert(!takes_repeated("A: b\r\n", HTTP_FIELDS_MAX + 1));
    ck_assert(takes_repeated("Connection: a\r\n", 32) && !takes_repeated("Connection: a\r\n", 33));
}

static const struct {
    const char *head;
    bool answers_head;
    enum body_state state;
} responses[] = {
    {"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", false, BODY_COUNTED},
    {"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", true, BODY_DONE},
    {"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", false, BODY_DONE},
    {"HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", false, BODY_DONE},
    {"HTTP/1.1 204\r\n\r\n", false, BODY_DONE},
    {"HTTP/1.1 100 Continue\r\n\r\n", false, BODY_DONE},
    {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", false, BODY_SIZE_START},
    {"HTTP/1.0 200 OK\r\n\r\n", false, BODY_UNTIL_CLOSE},
};

START_TEST(a_response_says_how_its_body_ends)
{
    struct http_response response;
    ck_assert_pstr_eq(http_parse_response(span_of(responses[_i].head), &response), NULL);
    ck_assert_int_eq(http_response_body(&response, responses[_i].answers_head).state,
                     responses[_i].state);
}

START_TEST(a_bad_status_line_is_refused)
{
    struct http_response response;
    ck_assert_ptr_nonnull(http_parse_response(SPAN("SSH-2.0-x\r\n\r\n"), &response));
    ck_assert_ptr_nonnull(http_parse_response(SPAN("HTTP/1.1 99 Low\r\n\r\n"), &response));
    ck_assert_ptr_nonnull(http_parse_response(SPAN("HTTP/1.1 200 a\rb\r\n\r\n"), &response));
}

/* '|' marks where scanning stops. */
static const struct {
    const char *text;
    enum body_state state;
} chunked[] = {
    {"0\r\n\r\n|GET", BODY_DONE},
    {"A\r\n0\r\n\r\n56789\r\n1 ;a=\"b;c\"\r\nx\r\n0\r\nSum: 1\r\n\r\n|GET", BODY_DONE},
    {"5\r\nab|", BODY_CHUNK},
    {"|\r\n", BODY_MALFORMED},
    {"|-1\r\n", BODY_MALFORMED},
    {"0|x1\r\n", BODY_MALFORMED},
    {"1|\nx", BODY_MALFORMED},
    {"1 |1\r\n", BODY_MALFORMED},
    {"1;a|\nx", BODY_MALFORMED},
    {"1;a=\"|\r\n", BODY_MALFORMED},
    {"1\r\nx|y\r\n", BODY_MALFORMED},
    {"1000000000000000|0\r\n", BODY_MALFORMED},
    {"0\r\nGET| http://b.test/", BODY_MALFORMED},
};

START_TEST(a_chunked_body_ends_at_the_same_byte_however_it_is_split)
{
    AUTO_BUF struct buf text = {0};
    const size_t end = strcspn(chunked[_i].text, "|");
    buf_append(&text, chunked[_i].text, end);
    buf_puts(&text, chunked[_i].text + end + 1);
    for (size_t split = 0; split <= text.length; split++) {
        struct body body = {.state = BODY_SIZE_START};
        size_t used = body_scan(&body, (struct span){text.data, split});
        used += body_scan(&body, (struct span){text.data + split, text.length - split});
        ck_assert(used == end && body.state == chunked[_i].state);
    }
}

START_TEST(chunk_framing_is_limited)
{
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "1;%0*d\r\n", BODY_FRAMING_MAX, 0);
    struct body body = {.state = BODY_SIZE_START};
    ck_assert_uint_eq(body_scan(&body, span_of(buf_text(&text))), BODY_FRAMING_MAX);
    ck_assert_int_eq(body.state, BODY_MALFORMED);
}

START_TEST(basic_credentials_give_their_password)
{
    AUTO_BUF struct buf password = {0};
    ck_assert(!http_basic_password(SPAN("Bearer bWU6YTpi"), &password));
    ck_assert(!http_basic_password(SPAN("Basic !!!!"), &password));
    ck_assert(http_basic_password(SPAN("basic  bWU6YTpi"), &password));
    ck_assert_str_eq(buf_text(&password), "a:b");
}

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, a_head_ends_at_its_blank_line_however_it_arrives, 0, 2);
    tcase_add_loop_test(tests, a_request_is_rewritten_from_what_was_checked, 0, COUNT_OF(rewrites));
    tcase_add_loop_test(tests, an_ambiguous_request_is_refused, 0, COUNT_OF(bad_requests));
    tcase_add_loop_test(tests, an_ambiguous_target_is_refused, 0, COUNT_OF(bad_targets));
    tcase_add_test(tests, fields_are_limited);
    tcase_add_loop_test(tests, a_response_says_how_its_body_ends, 0, COUNT_OF(responses));
    tcase_add_test(tests, a_bad_status_line_is_refused);
    tcase_add_loop_test(tests, a_chunked_body_ends_at_the_same_byte_however_it_is_split, 0,
                        COUNT_OF(chunked));
    tcase_add_test(tests, chunk_framing_is_limited);
    tcase_add_test(tests, basic_credentials_give_their_password);
}
