/* Reports are taken out of a stream, and nothing else is. */
#include "client/ctl/marked.h"
#include "tests/unit/unit.h"

#include <string.h>

static const char stream[] = "a\0\0mar\0mark:/old\0b\0mark:/new\0\0c";
static const char rest[] = "a\0\0marb\0c";

START_TEST(the_chunks_make_no_difference)
{
    struct marked marked = {.marker = "mark:"};
    AUTO_BUF struct buf out = {0};
    const size_t length = sizeof(stream) - 1, step = (size_t)_i;
    for (size_t at = 0; at < length; at += step)
        marked_filter(&marked, stream + at, min_size(step, length - at), &out);
    ck_assert_uint_eq(out.length, sizeof(rest) - 1);
    ck_assert_mem_eq(out.data, rest, out.length);
    ck_assert_str_eq(buf_text(&marked.report), "/new");
    buf_free(&marked.held);
    buf_free(&marked.report);
}
END_TEST

START_TEST(a_report_without_an_end_is_output)
{
    static char endless[2 * MARKED_MAX] = "\0m";
    memset(endless + 2, 'x', sizeof(endless) - 2);
    struct marked marked = {.marker = "m"};
    AUTO_BUF struct buf out = {0};
    marked_filter(&marked, endless, sizeof(endless), &out);
    ck_assert_uint_eq(out.length, sizeof(endless));
    ck_assert_mem_eq(out.data, endless, out.length);
    buf_free(&marked.held);
}
END_TEST

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, the_chunks_make_no_difference, 1, sizeof(stream));
    tcase_add_test(tests, a_report_without_an_end_is_output);
}
