#include "src/classify/classify.h"

#include "src/base/text.h"
#include "src/classify/judge.h"
#include "tests/unit/classify/cases.h"
#include "tests/unit/unit.h"

#include <string.h>

#define WS CASES_WORKSPACE
#define SAFE NULL

/* Notes a wrong verdict, so that one run lists them all. */
static void compare(struct buf *wrong, const char *label, struct classify_input input,
                    const char *reason)
{
    struct verdict verdict;
    classify(&input, &verdict);
    if (reason ? verdict.safe || !strstr(verdict.reason, reason) : !verdict.safe)
        buf_printf(wrong, "\n%.60s: wanted \"%s\", got \"%s\"", label, reason ? reason : "safe",
                   verdict.reason);
}

static void assert_none(const struct buf *wrong)
{
    ck_assert_msg(wrong->length == 0 && !wrong->failed, "%.3000s", buf_text(wrong));
}

static struct classify_input in_workspace(const char *script)
{
    return (struct classify_input){.script = script, .workspace = WS};
}

static void expect(struct classify_input input, const char *reason)
{
    AUTO_BUF struct buf wrong = {0};
    compare(&wrong, input.script ? input.script : "argv", input, reason);
    assert_none(&wrong);
}

START_TEST(safe_scripts)
{
    AUTO_BUF struct buf wrong = {0};
    for (size_t i = 0; i < safe_case_count; i++)
        compare(&wrong, safe_cases[i], in_workspace(safe_cases[i]), SAFE);
    assert_none(&wrong);
}
END_TEST

START_TEST(unsafe_scripts_and_their_reasons)
{
    AUTO_BUF struct buf wrong = {0};
    for (const struct unsafe_case *c = unsafe_cases; c < unsafe_cases + unsafe_case_count; c++)
        compare(&wrong, c->script, in_workspace(c->script), c->reason);
    assert_none(&wrong);
}
END_TEST

START_TEST(bash_argv_has_its_scripts_verdict)
{
    AUTO_BUF struct buf wrong = {0};
    for (size_t i = 0; i < safe_case_count + unsafe_case_count; i++) {
        const bool safe = i < safe_case_count;
        const char *script = safe ? safe_cases[i] : unsafe_cases[i - safe_case_count].script;
        AUTO_STRV struct strv argv = {0};
        STRV_ADD(&argv, "/bin/bash", "-c", script);
        compare(&wrong, script, (struct classify_input){.argv = &argv, .workspace = WS},
                safe ? SAFE : "");
    }
    assert_none(&wrong);
}
END_TEST

START_TEST(argv_is_not_shell_syntax)
{
    static const struct {
        const char *argv[5], *reason;
    } cases[] = {
        {{"ls", "-la"}, SAFE},
        {{"echo", "$(rm a)", ">", "x"}, SAFE},
        {{"sort", "*"}, SAFE},
        {{"cat", "~/x"}, SAFE},
        {{"find", "-name", "*.c"}, SAFE},
        {{"cat", "/etc/passwd"}, "outside the workspace"},
        {{"git", "show", ".env*"}, "secret"},
        {{"ls -l"}, "not a known read-only command"},
        {{"LANG=C", "ls"}, "not a known read-only command"},
        {{"bash", "-lc", "ls"}, "login shell"},
        {{NULL}, "no command"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_STRV struct strv argv = {0};
        strv_add_array(&argv, cases[i].argv);
        expect((struct classify_input){.argv = &argv, .workspace = WS}, cases[i].reason);
    }
    expect((struct classify_input){0}, "no command");
}
END_TEST

START_TEST(workspace_and_cwd)
{
    static const struct {
        const char *workspace, *cwd, *script, *reason;
    } cases[] = {
        {WS, WS "/src", "cat ../a.txt", SAFE},
        {WS, WS "/src", "git status && cd .. && git status", SAFE},
        {WS "/", WS "//src/.", "cat /ws/a.txt", SAFE},
        {WS, WS "/src", "cat ../../a.txt", "outside"},
        {WS, "/etc", "ls", "working directory"},
        {WS, WS "/..", "ls", "working directory"},
        {NULL, WS, "cat /ws/a.txt", SAFE},
        {NULL, WS, "cat ../a.txt", "outside"},
        {NULL, NULL, "cd src && cat ../a.txt", SAFE},
        {NULL, NULL, "cat dev/x proc/y", SAFE},
        {NULL, NULL, "cat /ws/a.txt", "outside"},
        {NULL, NULL, "cat ../a.txt", "outside"},
        {NULL, NULL, "cat .env", "secret"},
        {"/", "/", "echo hello", SAFE},
        {"/", "/", "cat /etc/passwd", "not confined"},
        {"/", "/etc", "grep -r root", "not confined"},
        {"/proc", NULL, "cat self/environ", "outside"},
        {"/dev/shm/ws", NULL, "cat a.txt", SAFE},
        {"/home/u/.ssh", NULL, "cat id_rsa", "secret"},
        {"/home/u/.config", NULL, "cat gh/hosts.yml", "secret"},
        {"/a b/é", NULL, "cat '/a b/é/x'", SAFE},
        {"/[w]s", NULL, "cat '/[w]s/x' *.c", SAFE},
        {"/[w]s", NULL, "cat /[w]s/x", "outside"},
        {"/usr", NULL, "/usr/bin/ls", "system's program"},
        {"ws", NULL, "ls", "absolute"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect((struct classify_input){.script = cases[i].script,
                                       .workspace = cases[i].workspace,
                                       .cwd = cases[i].cwd},
               cases[i].reason);
}
END_TEST

START_TEST(a_terminal_makes_the_pager_matter)
{
    expect((struct classify_input){.script = "git log", .terminal = true}, "pager");
    expect((struct classify_input){.script = "git --no-pager log", .terminal = true}, SAFE);
    expect((struct classify_input){.script = "ls", .terminal = true}, SAFE);
}
END_TEST

START_TEST(environment)
{
    static const struct {
        const char *entry, *script, *reason;
    } cases[] = {
        {"PATH=/home/u/.local/bin:/usr/bin:/bin/", "ls", SAFE},
        {"PATH=/ws2/bin:/opt/x/../bin", "ls", SAFE},
        {"PATH=.:/bin", "ls", "PATH"},
        {"PATH=/bin:", "ls", "PATH"},
        {"PATH=/bin::/usr/bin", "ls", "PATH"},
        {"PATH=", "ls", "PATH"},
        {"PATH=bin", "ls", "PATH"},
        {"PATH=/bin:/ws", "ls", "PATH"},
        {"PATH=//ws/./node_modules/.bin:/bin", "ls", "PATH"},
        {"PATH=/usr/../ws/bin", "ls", "PATH"},
        {"PATH=/proc/self/cwd", "ls", "PATH"},
        {"PATH", "ls", "PATH"},
        {"HOME=/home/u", "git status", SAFE},
        {"HOME=/ws", "ls", SAFE},
        {"HOME=/ws", "git status", "HOME"},
        {"HOME=x", "jq . a.json", "HOME"},
        {"HOME=/ws/u", "grep -r key", "credential stores"},
        {"HOME=/ws/u", "grep -r key *", "credential stores"},
        {"HOME=/ws/u", "grep -r key src", SAFE},
        {"HOME=/ws", "cat */Keychains/x", "secret"},
        {"XDG_CONFIG_HOME=/home/u/.config", "git status", SAFE},
        {"XDG_CONFIG_HOME=/ws/config", "git status", "XDG_CONFIG_HOME"},
        {"LANG=en_US.UTF-8", "ls", SAFE},
        {"LANG=ja_JP.utf8", "ls", SAFE},
        {"LANG=ja_JP.SJIS", "ls", "locale"},
        {"LC_ALL=/ws/locale", "ls", "locale"},
        {"LC_TIME=C", "ls", SAFE},
        {"TERM=xterm-256color", "ls", SAFE},
        {"VIRTUAL_ENV=/ws/.venv", "ls", SAFE},
        {"XDG_DATA_DIRS=/usr/local/share:/usr/share", "git status", SAFE},
        {"DEVELOPER_DIR=/Applications/Xcode.app", "git status", SAFE},
        {"DEVELOPER_DIR=/ws/tools", "git status", "DEVELOPER_DIR"},
        {"PAGER=less", "git log", SAFE},
        {"PAGER=./x", "git log", "PAGER"},
        {"GIT_OPTIONAL_LOCKS=0", "git status", SAFE},
        {"GIT_OPTIONAL_LOCKS=1", "git status", "GIT_OPTIONAL_LOCKS"},
        {"GIT_OPTIONAL_LOCKS", "git status", "GIT_OPTIONAL_LOCKS"},
        {"LD_PRELOAD", "ls", SAFE},
        {"LD_PRELOAD=x.so", "ls", "LD_PRELOAD"},
        {"DYLD_INSERT_LIBRARIES=x", "ls", "DYLD_INSERT_LIBRARIES"},
        {"BASH_ENV=x", "ls", "BASH_ENV"},
        {"BASH_FUNC_ls%%=() { rm a; }", "ls", "BASH_FUNC_ls"},
        {"GLOBIGNORE=x", "cat *", "GLOBIGNORE"},
        {"GIT_CONFIG_COUNT=1", "git status", "GIT_CONFIG_COUNT"},
        {"RIPGREP_CONFIG_PATH=x", "rg a", "RIPGREP_CONFIG_PATH"},
        {"POSIXLY_CORRECT=1", "ls", "POSIXLY_CORRECT"},
    };
    AUTO_BUF struct buf wrong = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_STRV struct strv env = {0};
        STRV_ADD(&env, "USER=u", cases[i].entry);
        struct classify_input input = in_workspace(cases[i].script);
        input.env = &env;
        compare(&wrong, cases[i].entry, input, cases[i].reason);
    }
    assert_none(&wrong);
}
END_TEST

START_TEST(reasons_hold_no_environment_values)
{
    static const char *const entries[] = {"TOKEN=hunter2", "PATH=hunter2", "HOME=hunter2",
                                          "LANG=/hunter2", "PAGER=hunter2"};
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        AUTO_STRV struct strv env = {0};
        strv_add(&env, entries[i]);
        struct verdict verdict;
        classify(&(struct classify_input){.script = "git log", .env = &env}, &verdict);
        ck_assert(!verdict.safe);
        ck_assert_ptr_null(strstr(verdict.reason, "hunter2"));
    }
}
END_TEST

static char *repeat(const char *head, const char *part, size_t count)
{
    struct buf out = {0};
    buf_puts(&out, head);
    for (size_t i = 0; i < count; i++)
        buf_puts(&out, part);
    char *text = buf_take(&out);
    ck_assert_ptr_nonnull(text);
    return text;
}

START_TEST(reasons_are_printable_and_whole)
{
    static const char *const parts[] = {"é", "世", "😀", "\xff", "\x1b", "\r", "\xc2\x9b"};
    for (size_t i = 0; i < COUNT_OF(parts) * 4; i++) {
        AUTO_FREE char *head = repeat("", "x", i % 4);
        AUTO_FREE char *script = repeat(head, parts[i / 4], 100);
        struct verdict verdict;
        classify(&(struct classify_input){.script = script}, &verdict);
        AUTO_BUF struct buf escaped = {0};
        text_escape(&escaped, verdict.reason);
        ck_assert_str_eq(buf_text(&escaped), verdict.reason);
        ck_assert_ptr_nonnull(strstr(verdict.reason, "...` is not a known read-only command"));
    }
}
END_TEST

START_TEST(limits)
{
    static const struct {
        const char *head, *part;
        size_t count;
        const char *reason;
    } cases[] = {
        {"echo ", "x", JUDGE_TEXT_MAX - 5, SAFE},
        {"echo ", "x", JUDGE_TEXT_MAX - 4, "too long"},
        {"cat", " a", JUDGE_WORDS_MAX - 1, SAFE},
        {"cat", " a", JUDGE_WORDS_MAX, "too long"},
        {"cat ", "x", JUDGE_PATH_MAX - sizeof(WS "/"), SAFE},
        {"cat ", "x", JUDGE_PATH_MAX - sizeof(WS "/") + 1, "too long a path"},
        {"", "(ls);", 10000, SAFE},
        {"", "(:; ", 10000, "nested too deeply"},
        {"cd a; cd b; cd c; cd d", "; cat a b c", 5000, "too many paths"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *script = repeat(cases[i].head, cases[i].part, cases[i].count);
        expect(in_workspace(script), cases[i].reason);
    }
    AUTO_STRV struct strv argv = {0};
    while (argv.count < JUDGE_WORDS_MAX && !argv.failed)
        strv_add(&argv, "echo");
    expect((struct classify_input){.argv = &argv}, SAFE);
    strv_add(&argv, "more");
    expect((struct classify_input){.argv = &argv}, "too long");
}
END_TEST

void unit_register(TCase *tests)
{
    tcase_add_test(tests, safe_scripts);
    tcase_add_test(tests, unsafe_scripts_and_their_reasons);
    tcase_add_test(tests, bash_argv_has_its_scripts_verdict);
    tcase_add_test(tests, argv_is_not_shell_syntax);
    tcase_add_test(tests, workspace_and_cwd);
    tcase_add_test(tests, a_terminal_makes_the_pager_matter);
    tcase_add_test(tests, environment);
    tcase_add_test(tests, reasons_hold_no_environment_values);
    tcase_add_test(tests, reasons_are_printable_and_whole);
    tcase_add_test(tests, limits);
}
