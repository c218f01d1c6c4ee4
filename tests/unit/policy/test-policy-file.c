/* The policy file: what it accepts, and that each error has its file, line and cause. */
#include "tests/unit/policy/support.h"

#define DATA "tests/unit/policy/data/"

static struct error refusal(const char *text)
{
    struct error err = {0};
    ck_assert_msg(!try_policy(text, &err), "accepted: %s", text);
    return err;
}

static void assert_error(const struct error *err, const char *start, const char *cause)
{
    ck_assert_msg(text_starts_with(err->text, start), "[%s] does not start [%s]", err->text, start);
    assert_contains(err->text, cause);
}

static const char *with_crlf(const char *text)
{
    struct buf out = {0};
    for (; *text; text++) {
        if (*text == '\n')
            buf_putc(&out, '\r');
        buf_putc(&out, *text);
    }
    return keep(buf_take(&out));
}

/* The line of a field such as "a.b[1]" in the indented policy: where a marker lands when it is
 * put in the field's place. */
static int line_of(const json_t *policy, const char *field)
{
    AUTO_JSON json_t *marked = json_deep_copy(policy);
    json_t *parent = marked;
    char *rest = NULL;
    const char *step = strtok_r(keep(strdup(field)), ".[]", &rest);
    for (const char *next; (next = strtok_r(NULL, ".[]", &rest)); step = next)
        parent = json_object_get(parent, step);
    json_t *marker = json_string("MARKER");
    ck_assert_int_eq(json_is_array(parent)
                         ? json_array_set_new(parent, strtoul(step, NULL, 10), marker)
                         : json_object_set_new(parent, step, marker),
                     0);
    const char *text = keep(json_dumps(marked, JSON_INDENT(2)));
    int line = 1;
    for (const char *at = text, *end = strstr(text, "MARKER"); at < end; at++)
        line += *at == '\n';
    return line;
}

/* A row is a field, a cause and the policy's members. It ends in "parser only" when the schema
 * cannot see the mistake. */
START_TEST(each_mistake_has_its_file_line_and_cause)
{
    const json_t *rows = source_json(DATA "mistakes.json");
    ck_assert_uint_gt(json_array_size(rows), 0);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *field = json_string_value(json_array_get(row, 0));
        const char *cause = json_string_value(json_array_get(row, 1));
        json_t *policy = loose_json("{'$schema':'{[,:','version':1}");
        json_object_update(policy, json_array_get(row, 2));

        const char *text = keep(json_dumps(policy, JSON_INDENT(2)));
        const char *start = fmt("p.json:%d: `%s` ", line_of(policy, field), field);
        struct error err = refusal(text);
        assert_error(&err, start, cause);
        err = refusal(fmt("\xef\xbb\xbf%s", with_crlf(text)));
        assert_error(&err, start, cause);
    }
}

static const struct {
    const char *text;
    int line;
    const char *cause;
} bad_texts[] = {
    {"", 1, "the file is empty"},
    {"\xef\xbb\xbf \r\n", 1, "the file is empty"},
    {"\n[]", 2, "the policy must be an object"},
    {"\n{\n}", 2, "`version` is required"},
    {"{'version':1,\n}", 2, "remove the comma"},
    {"{'version':1,\n'modes':['read_only',\n]}", 3, "remove the comma"},
    {"{\n// mine\n'version':1}", 2, "JSON has no comments"},
    {"# mine\n{'version':1}", 1, "JSON has no comments"},
    {"{'version':1,\n'deny_read':['/a'],\n'deny_read':['/b']}", 3, "merge the two entries"},
    {"{\n“version”:1}", 2, "plain double quotes"},
    {"{'version':1,\n'deny_read':['/caf\xe9']}", 2, "save the file as UTF-8"},
    {"{'version':1}\n{'version':1}", 2, "one JSON object"},
    {"{'version':1,\n'modes':[", 2, "end of file"},
};

START_TEST(bad_syntax_has_its_line_and_remedy)
{
    const struct error err = refusal(strict(bad_texts[_i].text));
    assert_error(&err, fmt("p.json:%d: ", bad_texts[_i].line), bad_texts[_i].cause);
}

START_TEST(what_is_no_policy_file_is_refused)
{
    struct error err = {0};
    ck_assert_ptr_null(policy_parse("\xff\xfe{\0}\0", 6, "p.json", HOME, &err));
    assert_error(&err, "p.json:1: ", "UTF-16");
    err = refusal(fmt("{\"version\":1}%s", repeat(" ", MIB)));
    assert_error(&err, "p.json:1: ", "larger than 1 MiB");
    err = refusal(repeat("[", 5000));
    assert_error(&err, "p.json:1: ", "depth");
}

START_TEST(an_upstream_password_is_never_repeated)
{
    const struct error err = refusal(strict("{'version':1,'upstream':'ftp://u:hush@a.example'}"));
    ck_assert_ptr_null(strstr(err.text, "hush"));
}

START_TEST(a_tilde_needs_a_home)
{
    const char *text = strict("{'version':1,'deny_read':['~/a']}");
    struct error err = {0};
    ck_assert_ptr_null(policy_parse(text, strlen(text), "p.json", NULL, &err));
    assert_error(&err, "p.json:1: `deny_read[0]`", "home directory is unknown");
    keep(policy_parse(NULL, 0, NULL, NULL, &err));
}

START_TEST(paths_are_tidied)
{
    const struct policy *policy =
        policy_with("'deny_read':['~','~//a/','/b/./c//','/b/c','./d/','Ünï/[id] x','./$e','./~f'],"
                    "'carve_outs':{'lift':['node_modules/','./.next']}");
    assert_rules(
        rules_with(policy, ""),
        "'deny_read':['/home/u','/home/u/a','/b/c','/w/d','/w/Ünï/[id] x','/w/$e','/w/~f'],"
        "'lifted':['node_modules','.next']");
}

/* version-1.json is never edited: every later sbxd must read it to mean this. */
START_TEST(version_1_keeps_its_meaning)
{
    const char *text = source_text(DATA "version-1.json");
    struct error err = {0};
    const struct policy *policy =
        try_policy(_i == 0 ? text : fmt("\xef\xbb\xbf%s", with_crlf(text)), &err);
    ck_assert_msg(policy != NULL, "%s", err.text);
    assert_rules(
        rules_with(policy, "'profile':'browser'"),
        "'approval':'unsafe','workspaces':['/home/u/src','/w'],'lifted':['.next','.env.test'],"
        "'carve_outs':['vendor','.github/workflows','.git','data/"
        "agent-sessions','node_modules'," TOOL_SETTINGS "],'guarded':['.git','.claude'],"
        "'scratch':['vendor/.cache'],'git_commit':true,'nested_userns':true,"
        "'writable_roots':['/home/u/.m2/repository','/home/u/Bildschirmfotos/größe'],"
        "'deny_read':['/home/u','/w/private','/w/reports'],"
        "'allow_read':['/home/u/.gitconfig','/home/u/.fonts'],"
        "'sockets':['/srv/db/socket','/srv/display'],'devices':['/dev/kvm','/dev/dri'],"
        "'network':{'allow':['a.example:443','localhost:5432'],'deny':['b.example.com'],"
        "'publish':['8080:80']},'default_processes':1000,'tmp_size':536870912,"
        "'limits':{'memory':4294967296,'processes':500,'cpu_time':600000,'file_size':1073741824}");
    const struct policy_daemon expected = {1,
                                           2,
                                           3,
                                           4,
                                           5,
                                           6000,
                                           7000,
                                           8000,
                                           540000,
                                           10 * MIB,
                                           11,
                                           256 * MIB,
                                           UINT64_C(4096) * MIB,
                                           604800000};
    ck_assert(memcmp(policy_daemon(policy), &expected, sizeof(expected)) == 0);
    ck_assert_str_eq(policy_upstream(policy), "http://proxy.example:3128");

    rules_with(policy, "'profile':'npm','network':{'allow':['c.example.com']}");
    ck_assert_ptr_null(try_rules(policy, "'mode':'danger_full_access'", &err));
    ck_assert_ptr_null(try_rules(policy, "'allow_write':['a']", &err));
    ck_assert_ptr_null(try_rules(policy, "'profile':'go'", &err));
    ck_assert_ptr_null(try_rules(policy, "'network':{'allow':['c.example']}", &err));
}

START_TEST(the_manuals_examples_are_valid)
{
    static const char fence[] = "```json\n";
    size_t count = 0;
    for (const char *at = source_text("docs/policy.md"); (at = strstr(at, fence)); count++) {
        at += strlen(fence);
        struct error err = {0};
        ck_assert_msg(try_policy(fmt("%.*s", (int)strcspn(at, "`"), at), &err), "%s", err.text);
    }
    ck_assert_uint_gt(count, 0);
}

void unit_register(TCase *tests)
{
    tcase_add_test(tests, each_mistake_has_its_file_line_and_cause);
    ADD_TABLE(tests, bad_syntax_has_its_line_and_remedy, bad_texts);
    tcase_add_test(tests, what_is_no_policy_file_is_refused);
    tcase_add_test(tests, an_upstream_password_is_never_repeated);
    tcase_add_test(tests, a_tilde_needs_a_home);
    tcase_add_test(tests, paths_are_tidied);
    tcase_add_loop_test(tests, version_1_keeps_its_meaning, 0, 2);
    tcase_add_test(tests, the_manuals_examples_are_valid);
}
