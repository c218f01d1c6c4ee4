/* The reader of git's settings, against git itself. */
#include "src/policy/git-config.h"
#include "tests/unit/tree.h"

#include <stdio.h>
#include <string.h>

static const char *const texts[] = {
    "[core]\n\thooksPath = .husky/_\n",
    "\xef\xbb\xbf[Core]\r\n\tHooksPath = a b  \r\n\tbare = false",
    "# note\n; note\n[a] b = c # note\n[d]e=f;note\n",
    "[remote \"Or \\\"i\\\\g\"]\nurl = \"x ; y \" z\\n\\t\\\"\n",
    "[a.B]\nc-1 = d\\\n  e\\\r\nf\ng =\n",
    "[a]\nb = c\n[d\ne = f\n",
    "[a]\nb = c\nd = \"open\ne = f\n",
    "[a]\nb = c\nd = \\q\n",
    "[a]\nb = c\n= d\n",
    "[a \"b\n\"]\nc = d\n",
    "[a]\nb = c\\",
    "",
};

START_TEST(it_reads_what_git_reads)
{
    FILE *file = fopen("config", "w");
    ck_assert(file && fputs(texts[_i], file) >= 0 && fclose(file) == 0);
    shell("git config -f config --list >listed 2>/dev/null || echo malformed >>listed");
    AUTO_BUF struct buf listed = {0};
    AUTO_GIT_CONFIG struct git_config config = {.at = texts[_i]};
    while (git_config_next(&config))
        buf_printf(&listed, "%s=%s\n", config.name.data, buf_text(&config.value));
    buf_puts(&listed, config.malformed ? "malformed\n" : "");
    ck_assert_str_eq(buf_text(&listed), contents("listed"));
}

void unit_register(TCase *tests)
{
    tree_use(tests);
    tcase_add_loop_test(tests, it_reads_what_git_reads, 0, COUNT_OF(texts));
}
