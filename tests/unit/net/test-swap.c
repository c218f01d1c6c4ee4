/* Secrets on their way into a request, and their echoes on the way back. */
#include "src/base/json.h"
#include "src/net/swap.h"
#include "tests/unit/net/spans.h"
#include "tests/unit/unit.h"

#define REAL "real-0123456789"
#define FAKE "fake-abcdefghij"
#define REAL_BASIC "bWU6cmVhbC0wMTIzNDU2Nzg5" /* of "me:" and each */
#define FAKE_BASIC "bWU6ZmFrZS1hYmNkZWZnaGlq"
#define PLAIN "Accept-Encoding: identity\r\n"

static const struct endpoint bound = {.host = "a.test", .port = 443};

static json_t *make_secrets(void)
{
    return json_pack("[{s:s, s:s, s:[s], s:[s]}, {s:s, s:s, s:[s]}, {s:s, s:s, s:[s]}]", "stand_in",
                     FAKE, "value", REAL, "hosts", "a.test:443", "headers", "x-api-key", "stand_in",
                     "0123abcd", "value", "dTpwYXNz", "hosts", "*.test", "stand_in", "elsewhere",
                     "value", "not-here!", "hosts", "b.test");
}

/* Appends the fields as the server would get them. */
static bool swap(json_t *secrets, const struct endpoint *target, const char *fields,
                 struct buf *out)
{
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf storage = {0};
    buf_printf(&text, "GET / HTTP/1.1\r\nHost: %s\r\n%s\r\n", target->host, fields);
    struct http_request request;
    ck_assert_ptr_null(http_parse_tunnelled(span_of(text.data), target, true, &request));
    const bool carries = swap_request(secrets, target, &request, &storage);
    for (size_t i = 0; i < request.head.field_count; i++) {
        const struct http_field field = request.head.fields[i];
        buf_printf(out, "%.*s: %.*s\r\n", (int)field.name.length, field.name.data,
                   (int)field.value.length, field.value.data);
    }
    return carries;
}

static const struct {
    const char *sent, *forwarded;
    bool carries;
} swaps[] = {
    {"authorization: token " FAKE "\r\n", "authorization: token " REAL "\r\n" PLAIN, true},
    {"Authorization: " FAKE "," FAKE "\r\n", "Authorization: " REAL "," REAL "\r\n" PLAIN, true},
    {"Authorization: basic  " FAKE_BASIC "\r\n", "Authorization: Basic " REAL_BASIC "\r\n" PLAIN,
     true},
    {"Authorization: Basic ZmFrZS1hYmNkZWZnaGlqOg==\r\n", /* as the user name */
     "Authorization: Basic cmVhbC0wMTIzNDU2Nzg5Og==\r\n" PLAIN, true},
    {"Authorization: Basic dTpmYWtlLWFiY2RlZmdoaWpmYWtlLWFiY2RlZmdoaWo=\r\n", /* twice over */
     "Authorization: Basic dTpmYWtlLWFiY2RlZmdoaWpmYWtlLWFiY2RlZmdoaWo=\r\n" PLAIN, false},
    {"Authorization: Basic " FAKE_BASIC "\r\nX-Api-Key: Basic " FAKE_BASIC "\r\n",
     "Authorization: Basic " REAL_BASIC "\r\nX-Api-Key: Basic " FAKE_BASIC "\r\n" PLAIN, true},
    {"Authorization: Basic 0123abcd\r\n", "Authorization: Basic dTpwYXNz\r\n" PLAIN, true},
    {"X-API-Key: " FAKE "\r\nRange: bytes=1-2\r\nIf-Range: x\r\nAccept-Encoding: br\r\n",
     "X-API-Key: " REAL "\r\n" PLAIN, true},
    {"Cookie: " FAKE "\r\nRange: bytes=1-2\r\n", "Cookie: " FAKE "\r\nRange: bytes=1-2\r\n" PLAIN,
     false},
    {"X-Api-Key: 0123abcd\r\n", "X-Api-Key: 0123abcd\r\n" PLAIN, false},
    {"Authorization: Bearer elsewhere\r\n", "Authorization: Bearer elsewhere\r\n" PLAIN, false},
    {"Authorization: Basic dTpw\r\n", "Authorization: Basic dTpw\r\n" PLAIN, false},
    {"Authorization:\r\n", "Authorization: \r\n" PLAIN, false},
};

START_TEST(a_value_goes_only_into_its_own_fields)
{
    AUTO_JSON json_t *secrets = make_secrets();
    AUTO_BUF struct buf out = {0};
    ck_assert_int_eq(swap(secrets, &bound, swaps[_i].sent, &out), swaps[_i].carries);
    ck_assert_str_eq(buf_text(&out), swaps[_i].forwarded);
}

static const struct endpoint others[] = {{.host = "a.test", .port = 444},
                                         {.host = "a.test.example", .port = 443},
                                         {.host = "xa.test", .port = 443}};

START_TEST(another_host_or_port_gets_the_stand_in)
{
    AUTO_JSON json_t *secrets = make_secrets();
    AUTO_BUF struct buf out = {0};
    ck_assert(!swap(secrets, &others[_i], "Authorization: " FAKE "\r\n", &out));
    ck_assert_ptr_nonnull(strstr(out.data, FAKE));
}

START_TEST(the_latest_encodings_are_remembered)
{
    AUTO_JSON json_t *secrets = make_secrets();
    AUTO_BUF struct buf out = {0};
    for (int i = 0; i <= SWAP_ENCODINGS_MAX; i++) {
        AUTO_BUF struct buf field = {0};
        buf_printf(&field, "Authorization: Basic AAA%c" FAKE_BASIC "\r\n", 'A' + i);
        ck_assert(swap(secrets, &bound, field.data, &out));
    }
    ck_assert(swap(secrets, &bound, "Authorization: Basic " FAKE_BASIC "\r\n", &out));
    CLEANUP(echo_free) struct echo echo = {0};
    swap_list_echoes(secrets, &bound, &echo);
    ck_assert_uint_eq(echo.real.count, 2 + SWAP_ENCODINGS_MAX);
    char text[] = REAL_BASIC " " REAL " not-here!";
    echo_replace(&echo, text, strlen(text));
    ck_assert_str_eq(text, FAKE_BASIC " " FAKE " not-here!");
}

static const struct {
    struct body body;
    struct span sent, passed;
    bool websocket;
} echoes[] = {
    {{.state = BODY_COUNTED, .remaining = 23},
     BYTES("real" REAL "real"),
     BYTES("real" FAKE "real"),
     false},
    {{.state = BODY_UNTIL_CLOSE}, BYTES(REAL "\0" REAL "r"), BYTES(FAKE "\0" FAKE "r"), false},
    {{.state = BODY_SIZE_START},
     BYTES("5;" REAL "\r\nreal-\r\nA\r\n0123456789\r\n0\r\nX: " REAL "\r\n\r\n"),
     BYTES("f\r\n" FAKE "\r\n0\r\nX: " FAKE "\r\n\r\n"),
     false},
    {{.state = BODY_SIZE_START},
     BYTES("2\r\nre\r\n0\r\n\r\n"),
     BYTES("2\r\nre\r\n0\r\n\r\n"),
     false},
    {{.state = BODY_UNTIL_CLOSE},
     BYTES("\x89\0\x82\x7e\0\x0f" REAL "\x81\1r"),
     BYTES("\x89\0\x82\x7e\0\x0f" FAKE "\x81\1r"),
     true},
};

START_TEST(an_echo_is_replaced_wherever_the_reads_cut_it)
{
    const struct span sent = echoes[_i].sent;
    for (size_t cut = 0; cut <= sent.length; cut++) {
        CLEANUP(echo_free) struct echo echo = {.websocket = echoes[_i].websocket};
        echo_add(&echo, REAL, FAKE);
        AUTO_BUF struct buf out = {0};
        struct body body = echoes[_i].body;
        ck_assert_uint_eq(echo_pass(&echo, &body, (struct span){sent.data, cut}, &out), cut);
        ck_assert_uint_eq(echo_pass(&echo, &body, span_from(sent, cut), &out), sent.length - cut);
        if (body.state == BODY_UNTIL_CLOSE && !echo.websocket)
            echo_finish(&echo, &out);
        ck_assert_uint_eq(out.length, echoes[_i].passed.length);
        ck_assert_mem_eq(out.data, echoes[_i].passed.data, out.length);
    }
}

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, a_value_goes_only_into_its_own_fields, 0, COUNT_OF(swaps));
    tcase_add_loop_test(tests, another_host_or_port_gets_the_stand_in, 0, COUNT_OF(others));
    tcase_add_test(tests, the_latest_encodings_are_remembered);
    tcase_add_loop_test(tests, an_echo_is_replaced_wherever_the_reads_cut_it, 0, COUNT_OF(echoes));
}
