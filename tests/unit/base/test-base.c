#include "src/base/path.h"
#include "src/base/sha256.h"
#include "src/base/text.h"
#include "src/base/units.h"
#include "tests/unit/unit.h"

#include <string.h>

static const char *const paths[][3] = {
    {"/", "/", "/"},          {"//a//b/", "/a/b", "/a/b"},        {"/a/./b/..", "/a/b/..", "/a"},
    {"/../a", "/../a", "/a"}, {"a/../../b", "a/../../b", "../b"}, {"./", ".", "."},
    {"/a/..", "/a/..", "/"},  {"a/b/../c", "a/b/../c", "a/c"},
};

START_TEST(paths_are_tidied_and_folded)
{
    AUTO_FREE char *tidy = path_tidy(paths[_i][0]);
    AUTO_FREE char *folded = path_fold(paths[_i][0]);
    ck_assert_str_eq(tidy, paths[_i][1]);
    ck_assert_str_eq(folded, paths[_i][2]);
}
END_TEST

START_TEST(containment_goes_by_whole_components)
{
    ck_assert(path_within("/a/b", "/a") && path_within("/a", "/a") && path_within("/a", "/"));
    ck_assert(!path_within("/ab", "/a") && !path_below("/a", "/a"));
    ck_assert_int_lt(path_compare("/a/z", "/a b"), 0);
}
END_TEST

START_TEST(durations_and_sizes_parse)
{
    uint64_t value = 0;
    ck_assert(units_parse_duration("1.1s", 1, &value) && value == 1100);
    ck_assert(units_parse_duration("30", 1000, &value) && value == 30000);
    ck_assert(units_parse_duration("0.0001ms", 1, &value) && value == 1);
    ck_assert(units_parse_size("1.5 GiB", &value) && value == UINT64_C(3) << 29);
    ck_assert(!units_parse_duration("-1s", 1, &value) && !units_parse_duration("1x", 1, &value));
    ck_assert(!units_parse_size("99999999T", &value) && !units_parse_size("", &value));
}
END_TEST

START_TEST(text_stays_text)
{
    AUTO_BUF struct buf out = {0};
    text_escape(&out, "é\x1b[2J\n\xff\xe2\x80\x8b");
    text_quote(&out, "it's");
    text_repair(&out, "\xc0\xaf");
    ck_assert_str_eq(out.data, "é\\x1b[2J\\n\\xff\\u{200b}'it'\\''s'\xef\xbf\xbd\xef\xbf\xbd");
}
END_TEST

START_TEST(sha256_matches_the_standard)
{
    const char *two_blocks = "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";
    char hex[SHA256_HEX_SIZE];
    sha256_hex("abc", 3, hex);
    ck_assert_str_eq(hex, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    sha256_hex(two_blocks, strlen(two_blocks), hex);
    ck_assert_str_eq(hex, "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
}
END_TEST

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, paths_are_tidied_and_folded, 0, COUNT_OF(paths));
    tcase_add_test(tests, containment_goes_by_whole_components);
    tcase_add_test(tests, durations_and_sizes_parse);
    tcase_add_test(tests, text_stays_text);
    tcase_add_test(tests, sha256_matches_the_standard);
}
