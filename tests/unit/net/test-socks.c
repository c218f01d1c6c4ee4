/* SOCKS5 messages, against the bytes that RFC 1928 and RFC 1929 give. */
#include "src/net/socks.h"
#include "tests/unit/net/spans.h"
#include "tests/unit/unit.h"

static void assert_bytes(struct buf *out, struct span wanted)
{
    ck_assert_uint_eq(out->length, wanted.length);
    ck_assert_mem_eq(out->data, wanted.data, wanted.length);
    buf_free(out);
}

START_TEST(a_greeting_lists_its_methods)
{
    struct socks_greeting offer;
    ck_assert_int_eq(socks_parse_greeting(SPAN("\5\2\1\2\0"), &offer), 4);
    ck_assert(offer.password && !offer.anonymous);
    ck_assert_int_eq(socks_parse_greeting(SPAN("\5\1\0"), &offer), 3);
    ck_assert(!offer.password && offer.anonymous);
    ck_assert_int_eq(socks_parse_greeting(SPAN("\5\2\0"), &offer), 0);
    ck_assert_int_eq(socks_parse_greeting(SPAN("\4"), &offer), -1);
}

START_TEST(a_login_gives_its_password)
{
    const struct span login = SPAN("\1\2me\4word");
    struct span password;
    for (size_t i = 0; i < login.length; i++)
        ck_assert_int_eq(socks_parse_login((struct span){login.data, i}, &password), 0);
    ck_assert_int_eq(socks_parse_login(login, &password), 9);
    ck_assert(span_is(password, "word"));
    ck_assert_int_eq(socks_parse_login(SPAN("\5"), &password), -1);
}

static const struct {
    struct span bytes;
    const char *target;
} requests[] = {
    {BYTES("\5\1\0\3\6a.test\1\273"), "a.test:443"},
    {BYTES("\5\1\0\1\300\0\2\1\0\120"), "192.0.2.1:80"},
    {BYTES("\5\1\0\4\40\1\15\270\0\0\0\0\0\0\0\0\0\0\0\1\377\377"), "[2001:db8::1]:65535"},
};

START_TEST(a_request_is_read_and_written)
{
    const struct span bytes = requests[_i].bytes;
    struct socks_message message;
    for (size_t i = 0; i < bytes.length; i++)
        ck_assert_int_eq(socks_parse_message((struct span){bytes.data, i}, &message), 0);
    ck_assert_int_eq(socks_parse_message(bytes, &message), (ssize_t)bytes.length);
    ck_assert(message.code == SOCKS_CONNECT && !message.problem);
    char target[ENDPOINT_TEXT_SIZE];
    endpoint_format(&message.target, target);
    ck_assert_str_eq(target, requests[_i].target);

    struct buf out = {0};
    socks_write_connect(&out, &message.target);
    assert_bytes(&out, bytes);
}

static const struct span bad_targets[] = {
    BYTES("\5\1\0\3\0\0\120"),        BYTES("\5\1\0\3\10b\0a.test\0\120"),
    BYTES("\5\1\0\3\005127.1\0\120"), BYTES("\5\1\0\3\11a.test:80\0\120"),
    BYTES("\5\1\0\3\6a.test\0\0"),
};

START_TEST(a_bad_target_is_a_problem)
{
    struct socks_message message;
    ck_assert_int_eq(socks_parse_message(bad_targets[_i], &message),
                     (ssize_t)bad_targets[_i].length);
    ck_assert_ptr_nonnull(message.problem);
}

START_TEST(another_version_or_address_type_is_malformed)
{
    struct socks_message message;
    ck_assert_int_eq(socks_parse_message(SPAN("\4\1\0\1"), &message), -1);
    ck_assert_int_eq(socks_parse_message(SPAN("\5\1\0\2"), &message), -1);
}

START_TEST(the_other_messages_are_written)
{
    struct upstream via = {.user = "me", .password = "word"};
    struct buf out = {0};
    socks_write_greeting(&out, &via);
    assert_bytes(&out, SPAN("\5\1\0"));
    via.authenticates = true;
    socks_write_greeting(&out, &via);
    assert_bytes(&out, SPAN("\5\2\0\2"));
    socks_write_login(&out, &via);
    assert_bytes(&out, SPAN("\1\2me\4word"));
    socks_write_reply(&out, SOCKS_NOT_ALLOWED);
    assert_bytes(&out, SPAN("\5\2\0\1\0\0\0\0\0\0"));
}

void unit_register(TCase *tests)
{
    tcase_add_test(tests, a_greeting_lists_its_methods);
    tcase_add_test(tests, a_login_gives_its_password);
    tcase_add_loop_test(tests, a_request_is_read_and_written, 0, COUNT_OF(requests));
    tcase_add_loop_test(tests, a_bad_target_is_a_problem, 0, COUNT_OF(bad_targets));
    tcase_add_test(tests, another_version_or_address_type_is_malformed);
    tcase_add_test(tests, the_other_messages_are_written);
}
