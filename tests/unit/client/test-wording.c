/* What sbxctl tells people and models, from answers that are made up here. */
#include "client/ctl/hints.h"
#include "client/ctl/prompt.h"
#include "client/mcp/report.h"
#include "tests/unit/unit.h"

#include <string.h>

static void assert_has(const char *text, const char *part)
{
    ck_assert_msg(text && strstr(text, part), "no <%s> in <%s>", part, text);
}

static const struct {
    const char *word, *shown;
} words[] = {
    {"a\nb", "$'a\\nb'"}, {"a\\nb", "'a\\nb'"}, {"\n\\n", "$'\\n\\\\n'"},   {"\n\n", "$'\\n\\n'"},
    {"\033", "$'\\x1b'"}, {"\\x1b", "'\\x1b'"}, {"\t' '", "$'\\t\\' \\''"}, {"plain", "plain"},
};

START_TEST(an_approval_tells_a_control_character_from_its_escape)
{
    const char *word = words[_i].word, *shown = words[_i].shown;
    AUTO_JSON json_t *approval = json_pack("{s:[s,s], s:{s:s}, s:s}", "command", "echo", word,
                                           "env", "NAME", word, "workspace", word);
    AUTO_BUF struct buf text = {0};
    prompt_describe(&text, approval);
    static const char *const leads[] = {"command    echo ", "sets       NAME=", "workspace  "};
    for (size_t i = 0; i < COUNT_OF(leads); i++) {
        AUTO_BUF struct buf line = {0};
        buf_printf(&line, "  %s%s\n", leads[i], shown);
        assert_has(buf_text(&text), buf_text(&line));
    }
}
END_TEST

/* Two denials under `rule`, without a grant. */
static json_t *failure_by(const char *rule)
{
    AUTO_JSON json_t *denial = json_pack("{s:s, s:s, s:s, s:n}", "kind", "network", "target",
                                         "192.0.2.1:53", "rule", rule, "grant");
    return json_pack("{s:s, s:i, s:[O,O]}", "status", "exited", "exit_code", 6, "denials", denial,
                     denial);
}

START_TEST(the_hint_for_a_name_lookup_is_to_grant_the_host)
{
    const struct hints_context context = {.in_open_sandbox = _i};
    AUTO_JSON json_t *lookup = failure_by("name_lookup"), *other = failure_by("denylist");
    AUTO_STRV struct strv lines = {0}, plain = {0};
    hints_denials(&lines, lookup, &context);
    ck_assert_uint_eq(lines.count, 3);
    assert_has(lines.items[2], _i ? "run `sbxctl allow` with --allow-host HOST or a --profile"
                                  : "add --allow-host HOST or a --profile");
    hints_denials(&plain, other, &context);
    ck_assert_uint_eq(plain.count, 2);
}
END_TEST

static void assert_reported(const char *rule, const char *part)
{
    AUTO_JSON json_t *result = failure_by(rule);
    AUTO_BUF struct buf text = {0};
    report_ending(&text, result, NULL);
    assert_has(buf_text(&text), part);
}

START_TEST(the_report_of_a_name_lookup_is_to_grant_the_host)
{
    assert_reported("name_lookup", "`sbxctl allow` with --allow-host HOST or a --profile.\n");
    assert_reported("denylist", "(denylist). No grant allows it.\n");
}
END_TEST

START_TEST(the_full_network_is_never_suggested_beside_a_host)
{
    AUTO_JSON json_t *full =
        json_pack("{s:s, s:{s:s}}", "kind", "network", "grant", "network", "full");
    AUTO_JSON json_t *host = json_pack("{s:s, s:{s:{s:[s]}}}", "kind", "network", "grant",
                                       "network", "allow", "localhost:1");
    AUTO_JSON json_t *result = json_pack("{s:[O,O,O]}", "denials", host, full, host);
    AUTO_JSON json_t *network = _i ? json_object() : NULL;
    AUTO_STRV struct strv lines = {0};
    hints_denials(&lines, result, &(struct hints_context){.network = network});
    ck_assert_str_eq(
        lines.items[3],
        _i ? "to allow it, drop --allow-host, --deny-host and --publish, and add: --network full"
           : "to allow it, add: --network full");
}
END_TEST

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, the_full_network_is_never_suggested_beside_a_host, 0, 2);
    tcase_add_loop_test(tests, an_approval_tells_a_control_character_from_its_escape, 0,
                        COUNT_OF(words));
    tcase_add_loop_test(tests, the_hint_for_a_name_lookup_is_to_grant_the_host, 0, 2);
    tcase_add_test(tests, the_report_of_a_name_lookup_is_to_grant_the_host);
}
