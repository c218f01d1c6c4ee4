#include "proto/output.h"
#include "proto/rpc-writer.h"
#include "proto/rpc.h"
#include "src/base/json.h"
#include "tests/unit/unit.h"

#include <string.h>

static json_t *parse(const char *text, struct error *err)
{
    *err = (struct error){0};
    return rpc_parse(text, strlen(text), err);
}

static void repeat(struct buf *out, const char *text, size_t count)
{
    while (count--)
        buf_puts(out, text);
}

static void assert_id_round_trips(const char *id)
{
    AUTO_BUF struct buf request = {0}, answer = {0}, expected = {0}, text = {0}, output = {0};
    buf_printf(&request,
               "{\"jsonrpc\":\"2.0\",\"id\" : %s,\"method\":\"m\",\"params\":{\"id\":%s}}", id, id);
    struct error err;
    struct rpc_call call;
    AUTO_JSON json_t *message = parse(request.data, &err);
    ck_assert_msg(message && rpc_read_call(message, &call, &err), "%s", err.text);
    ck_assert(json_equal(call.id, json_object_get(call.params, "id")));

    AUTO_JSON json_t *result = rpc_result(call.id, json_incref(call.params));
    rpc_write(&answer, FRAMING_LINES, result);
    buf_printf(&expected, "{\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":{\"id\":%s}}\n", id, id);
    ck_assert_str_eq(answer.data, expected.data);
    rpc_write_id(&text, call.id);
    ck_assert_str_eq(text.data, id);

    AUTO_FREE char *dumped = json_dumps(call.id, JSON_ENCODE_ANY);
    output_write(&output, FRAMING_LINES, dumped, STREAM_STDOUT, "", 0);
    buf_truncate(&expected, 0);
    buf_printf(&expected, "\"id\":%s,", id);
    ck_assert_ptr_nonnull(strstr(output.data, expected.data));
}

START_TEST(ids_round_trip)
{
    static const char *const ids[] = {"0",
                                      "-1",
                                      "1.5",
                                      "null",
                                      "9007199254740993",
                                      "9223372036854775807",
                                      "-9223372036854775808",
                                      "9223372036854775808",
                                      "-9223372036854775809",
                                      "340282366920938463463374607431768211455",
                                      "\"\"",
                                      "\"18446744073709551615\"",
                                      "\"a\\u0000\\\"é\\\\\"",
                                      "\"\\u0000integer:1}\""};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_id_round_trips(ids[i]);
    AUTO_BUF struct buf longest = {0};
    buf_printf(&longest, "\"%0*d\"", RPC_ID_MAX, 7);
    assert_id_round_trips(longest.data);
}
END_TEST

START_TEST(odd_values_reach_the_checks_on_params)
{
    struct error err;
    AUTO_JSON json_t *value = parse("{\"cwd\":\"/a\\u0000b\",\"timeout\":99999999999999999999,"
                                    "\"command\":\"echo \\\"id\\\":99999999999999999999\"}",
                                    &err);
    ck_assert_uint_eq(json_string_length(json_object_get(value, "cwd")), 4);
    ck_assert(json_real_value(json_object_get(value, "timeout")) == 1e20);
    ck_assert_str_eq(json_string_value(json_object_get(value, "command")),
                     "echo \"id\":99999999999999999999");
}
END_TEST

START_TEST(malformed_frames_are_parse_errors)
{
    static const char *const frames[] = {
        "", "{", "{} {}", "\"\xFF\"", "{\"a\":1,\"a\":2}", "1e999", "]]\"\\", "\x1B[2J"};
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        struct error err;
        ck_assert_ptr_null(parse(frames[i], &err));
        ck_assert_int_eq(err.code, ERROR_PARSE);
        ck_assert_ptr_null(strchr(err.text, '\x1B'));
    }
}
END_TEST

static enum error_code outcome(const char *opening, const char *item, size_t count,
                               const char *closing)
{
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, opening);
    repeat(&text, item, count);
    buf_puts(&text, closing);
    struct error err;
    json_decref(parse(text.data, &err));
    return err.code;
}

START_TEST(limits_are_exact)
{
    AUTO_BUF struct buf closing = {0};
    repeat(&closing, "]", RPC_DEPTH_MAX);
    ck_assert_int_eq(outcome("", "[", RPC_DEPTH_MAX, closing.data), ERROR_NONE);
    ck_assert_int_eq(outcome("", "[", RPC_DEPTH_MAX + 1, closing.data), ERROR_LIMIT);
    ck_assert_int_eq(outcome("[", "", 0, "]"), ERROR_INVALID_REQUEST);
    ck_assert_int_eq(outcome("[", "{},", RPC_BATCH_MAX - 1, "{}]"), ERROR_NONE);
    ck_assert_int_eq(outcome("[", "{},", RPC_BATCH_MAX, "{}]"), ERROR_LIMIT);
    ck_assert_int_eq(outcome("{\"a\":[", "null,", RPC_VALUES_MAX - 3, "[ ]]}"), ERROR_NONE);
    ck_assert_int_eq(outcome("{\"a\":[", "null,", RPC_VALUES_MAX - 2, "[ ]]}"), ERROR_LIMIT);
    ck_assert_int_eq(outcome("[\"\\\\\",\"", "\\\"[,", RPC_VALUES_MAX, "\"]"), ERROR_NONE);
}
END_TEST

static const struct {
    const char *message, *field;
    bool keeps_id;
} invalid[] = {
    {"1", "object", false},
    {"{\"jsonrpc\":\"2.0\",\"id\":[7],\"method\":\"m\"}", "`id`", false},
    {"{\"jsonrpc\":\"2.0\",\"method\":1}", "`method`", false},
    {"{\"id\":7,\"method\":\"m\"}", "`jsonrpc`", true},
    {"{\"jsonrpc\":\"2.0\\u0000\",\"id\":7,\"method\":\"m\"}", "`jsonrpc`", true},
    {"{\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"exec\\u0000x\"}", "`method`", true},
    {"{\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"m\",\"params\":\"p\"}", "`params`", true},
};

START_TEST(invalid_requests_name_the_field)
{
    struct error err;
    struct rpc_call call;
    AUTO_JSON json_t *message = parse(invalid[_i].message, &err);
    ck_assert(!rpc_read_call(message, &call, &err));
    ck_assert_int_eq(err.code, ERROR_INVALID_REQUEST);
    ck_assert_ptr_nonnull(strstr(err.text, invalid[_i].field));
    ck_assert(invalid[_i].keeps_id ? json_integer_value(call.id) == 7 : json_is_null(call.id));
}
END_TEST

START_TEST(a_notification_has_no_id)
{
    struct error err;
    struct rpc_call call;
    AUTO_JSON json_t *message =
        parse("{\"jsonrpc\":\"2.0\",\"method\":\"m\",\"params\":null}", &err);
    ck_assert(rpc_read_call(message, &call, &err));
    ck_assert(!call.id && !call.params);
    ck_assert_str_eq(call.method, "m");
}
END_TEST

START_TEST(errors_survive_bytes_that_are_not_text)
{
    struct error err;
    error_format(&err, ERROR_NOT_FOUND, "\xFF");
    AUTO_JSON json_t *answer = rpc_error(NULL, &err);
    AUTO_BUF struct buf out = {0};
    rpc_write(&out, FRAMING_HEADERS, answer);
    ck_assert_str_eq(
        out.data,
        "Content-Length: 95\r\n\r\n{\"jsonrpc\":\"2.0\",\"id\":null,\"error\":{\"code\":-32013,"
        "\"message\":\"\xEF\xBF\xBD\",\"data\":{\"code\":\"NOT_FOUND\"}}}");
}
END_TEST

START_TEST(a_missing_part_fails_the_buffer)
{
    AUTO_BUF struct buf out = {0};
    ck_assert_ptr_null(rpc_notification("m", NULL));
    rpc_write(&out, FRAMING_HEADERS, rpc_result(json_null(), NULL));
    ck_assert(out.failed);
}
END_TEST

START_TEST(pieces_add_up_to_what_jansson_writes)
{
    AUTO_BUF struct buf text = {0};
    for (size_t i = 0; i < 50000; i++)
        buf_putc(&text, (char)(i % 128));
    json_t *deep = json_string("é");
    for (size_t i = 0; i < 2 * (size_t)RPC_WRITER_DEPTH; i++)
        deep = json_pack("[o, i]", deep, 1);
    AUTO_JSON json_t *message =
        json_pack("{s:s%, s:o, s:[{}, [], s, n, b, f], s:{s:s}}", "\"\n", text.data, text.length,
                  "deep", deep, "rest", "", 1, 0.5, "id", "id", "a");
    AUTO_FREE char *expected = json_dumps(message, JSON_COMPACT);
    AUTO_BUF struct buf out = {0};
    struct rpc_writer writer = {.message = message};
    for (size_t before = 0; !rpc_writer_next(&writer, &out, 1); before = out.length)
        ck_assert_uint_lt(out.length - before, text.length);
    ck_assert(strcmp(out.data, expected) == 0);
}
END_TEST

void unit_register(TCase *tests)
{
    tcase_add_test(tests, ids_round_trip);
    tcase_add_test(tests, odd_values_reach_the_checks_on_params);
    tcase_add_test(tests, malformed_frames_are_parse_errors);
    tcase_add_test(tests, limits_are_exact);
    tcase_add_loop_test(tests, invalid_requests_name_the_field, 0, COUNT_OF(invalid));
    tcase_add_test(tests, a_notification_has_no_id);
    tcase_add_test(tests, errors_survive_bytes_that_are_not_text);
    tcase_add_test(tests, pieces_add_up_to_what_jansson_writes);
    tcase_add_test(tests, a_missing_part_fails_the_buffer);
}
