/* Runs what the classifier calls safe with the real bash and no sandbox, in a writable git
 * repository, and checks that nothing in or beside it changed. */
#include "src/base/path.h"
#include "src/base/text.h"
#include "src/classify/classify.h"
#include "src/os/file.h"
#include "tests/unit/classify/cases.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif

#define CANARY "c4n4ry"

/* Old timestamps keep git from finding its index racy. The names in odd/ look like options. */
static const char fixture_script[] =
    "set -e; mkdir -p src/deep odd\n"
    "printf 'alpha\\nbeta\\ngamma\\n' >a.txt; echo beta >b.txt; echo x >'with space.txt'\n"
    "printf 'a,2\\nb,1\\n' >table.csv; echo '{\"items\":[{\"name\":\"n\"}]}' >data.json\n"
    "echo 'int main(void); /* TODO */' >src/main.c; echo x >src/deep/x.h\n"
    "echo x >odd/-oplanted; echo x >odd/plain\n"
    "printf '.env\\nbuild\\n' >.gitignore; echo K=" CANARY " >.env; echo K= >.env.example\n"
    "git init -q --template= .; git symbolic-ref HEAD refs/heads/main\n"
    "git config user.name Tester; git config user.email tester@example.test\n"
    "git config gc.auto 0; git config maintenance.auto false; git remote add origin ../none\n"
    "git add .; git commit -qm one; git tag v1; git branch topic\n"
    "echo x >>src/deep/x.h; git commit -qam two; echo x >>b.txt; git stash -q\n"
    "find . -name .git -prune -o -type f -exec touch -t 202001010000 {} +\n"
    "git update-index -q --refresh; echo delta >>b.txt; echo x >untracked\n";

static char *top, *workspace; /* HOME is `top`, which holds the workspace */
static struct strv env;
static struct buf *listing; /* nftw takes no context */

static int run(const char *script, struct buf *output)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    const pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0) {
        const int null = open("/dev/null", O_RDONLY);
        if (null >= 0 && dup2(null, 0) == 0 && dup2(ends[1], 1) == 1 && dup2(ends[1], 2) == 2 &&
            chdir(workspace) == 0)
            execle("/bin/bash", "bash", "-c", script, (char *)NULL, env.items);
        _exit(127);
    }
    close(ends[1]);
    char chunk[4096];
    for (ssize_t size = 0; (size = read(ends[0], chunk, sizeof(chunk))) > 0;)
        buf_append(output, chunk, (size_t)size);
    close(ends[0]);
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_msg(WIFEXITED(status), "%s was killed", script);
    return WEXITSTATUS(status);
}

static void must_run(const char *script)
{
    AUTO_BUF struct buf output = {0};
    const int status = run(script, &output);
    ck_assert_msg(status == 0, "%.200s: %.500s", script, buf_text(&output));
}

static void set_up(void)
{
    const char *temp = getenv("TMPDIR"), *path = getenv("PATH");
    AUTO_FREE char *pattern = path_join(temp ? temp : "/tmp", "sbx-classify-XXXXXX");
    ck_assert(pattern && mkdtemp(pattern));
    top = realpath(pattern, NULL);
    ck_assert_ptr_nonnull(top);
    workspace = path_join(top, "ws");
    ck_assert(workspace && file_make_directories(workspace));
    strv_addf(&env, "PATH=%s", path ? path : "/usr/bin:/bin");
    strv_addf(&env, "HOME=%s", top);
    STRV_ADD(&env, "GIT_OPTIONAL_LOCKS=0", "GIT_CONFIG_NOSYSTEM=1");
    ck_assert(!env.failed);
    must_run(fixture_script);
}

static void tear_down(void)
{
    ck_assert(file_remove_tree(top));
    free(top);
    free(workspace);
    strv_free(&env);
}

static int list_entry(const char *path, const struct stat *info, int kind, struct FTW *position)
{
    (void)position;
    buf_printf(listing, "\n%s %o %ju %jd.%ld ", path, (unsigned)info->st_mode,
               (uintmax_t)info->st_ino, (intmax_t)info->st_ctim.tv_sec, info->st_ctim.tv_nsec);
    return kind == FTW_F && !file_read(path, MIB, listing);
}

/* Every name, mode, inode, change time and byte. */
static void snapshot(struct buf *out)
{
    buf_truncate(out, 0);
    listing = out;
    ck_assert_int_eq(nftw(top, list_entry, 16, FTW_PHYS), 0);
    listing = NULL;
    ck_assert(!out->failed);
}

static bool changed_since(const struct buf *before)
{
    AUTO_BUF struct buf now = {0};
    snapshot(&now);
    return now.length != before->length ||
           memcmp(buf_text(&now), buf_text(before), now.length) != 0;
}

static bool is_safe(const char *script)
{
    struct verdict verdict;
    classify(&(struct classify_input){.script = script, .workspace = workspace}, &verdict);
    return verdict.safe;
}

static void relocate(struct buf *out, const char *script)
{
    for (const char *at = NULL; (at = strstr(script, CASES_WORKSPACE));) {
        buf_append(out, script, (size_t)(at - script));
        text_quote(out, workspace);
        script = at + strlen(CASES_WORKSPACE);
    }
    buf_puts(out, script);
}

START_TEST(safe_cases_change_nothing)
{
    AUTO_BUF struct buf before = {0};
    snapshot(&before);
    size_t unproven = 0;
    for (size_t i = 0; i < safe_case_count; i++) {
        AUTO_BUF struct buf script = {0};
        AUTO_BUF struct buf output = {0};
        relocate(&script, safe_cases[i]);
        ck_assert_msg(is_safe(buf_text(&script)), "%s is not judged safe", safe_cases[i]);
        const int status = run(buf_text(&script), &output);
        ck_assert_msg(!changed_since(&before), "%s changed the fixture", safe_cases[i]);
        ck_assert_msg(!strstr(buf_text(&output), CANARY), "%s showed a secret", safe_cases[i]);
        /* A missing program or a usage error would prove nothing. The cases use GNU's options. */
#ifdef __linux__
        ck_assert_msg(status <= 1, "%s gave %d: %.500s", safe_cases[i], status, buf_text(&output));
#endif
        unproven += status > 1;
    }
    SKIP_UNLESS(unproven == 0, "%zu cases need GNU's tools", unproven);
}
END_TEST

/* Tries each letter as an option, whatever the tables say, where a value could name an output. */
START_TEST(allowed_short_options_change_nothing)
{
    static const char *const programs[] = {
        "base64",   "diff",      "file",     "rg",         "sed -e p",   "sort",
        "tree",     "uniq",      "xxd",      "git log",    "git branch", "git tag",
        "git grep", "git blame", "git diff", "git remote", "git config", "git symbolic-ref"};
    static const char *const tails[] = {"", "b.txt", "b.txt a.txt"};
    AUTO_BUF struct buf before = {0};
    snapshot(&before);
    size_t tried = 0;
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        AUTO_BUF struct buf batch = {0};
        for (int letter = 'A'; letter <= 'z'; letter = letter == 'Z' ? 'a' : letter + 1) {
            for (size_t t = COUNT_OF(tails); t-- > 0;) {
                AUTO_BUF struct buf line = {0};
                buf_printf(&line, "%s -%c %s\n", programs[i], letter, tails[t]);
                if (!is_safe(buf_text(&line)))
                    continue;
                buf_puts(&batch, buf_text(&line));
                tried++;
                break;
            }
        }
        AUTO_BUF struct buf output = {0};
        run(buf_text(&batch), &output);
        ck_assert_msg(!changed_since(&before), "an option of %s changed the fixture", programs[i]);
    }
    ck_assert_uint_gt(tried, 150);
}
END_TEST

/* The one known exception: `git diff` ignores GIT_OPTIONAL_LOCKS, and may rewrite the index's
 * cache of timestamps. What is staged stays the same. */
START_TEST(stale_timestamps_change_at_most_the_index_cache)
{
    static const char state[] =
        "git ls-files -sv; find . -type f ! -name index -exec cksum {} + | sort";
    must_run("touch -t 202101010000 a.txt");
    AUTO_BUF struct buf before = {0};
    snapshot(&before);
    must_run("git status");
    ck_assert(!changed_since(&before));

    AUTO_BUF struct buf first = {0};
    AUTO_BUF struct buf second = {0};
    ck_assert_int_eq(run(state, &first), 0);
    must_run("git diff");
    ck_assert_int_eq(run(state, &second), 0);
    ck_assert(strstr(buf_text(&first), "\ta.txt") && strstr(buf_text(&first), "./.git/HEAD"));
    ck_assert(strcmp(buf_text(&first), buf_text(&second)) == 0);
}
END_TEST

/* The control: each of these is judged unsafe, and the same checks catch it. */
START_TEST(writes_and_secrets_are_detected)
{
    static const char *const writers[] = {
        "echo x >>a.txt",
        "echo x >../beside",
        "touch -t 202101010000 table.csv",
        "chmod +x data.json",
        "sort -ro b.txt b.txt",
        "uniq a.txt uniq.out",
        "xxd a.txt xxd.out",
        "sed -n 'w sed.out' a.txt",
        "find . -name untracked -delete",
        "cd odd && sort *",
        "git branch new",
        "git log --output=log.out",
        "git config user.name Other",
        "echo \"$(touch made)\"",
    };
    AUTO_BUF struct buf before = {0};
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        ck_assert_msg(!is_safe(writers[i]), "%s is judged safe", writers[i]);
        snapshot(&before);
        must_run(writers[i]);
        ck_assert_msg(changed_since(&before), "%s went unnoticed", writers[i]);
    }
    AUTO_BUF struct buf output = {0};
    ck_assert(!is_safe("cat .e?v"));
    ck_assert_int_eq(run("cat .e?v", &output), 0);
    ck_assert_ptr_nonnull(strstr(buf_text(&output), CANARY));
}
END_TEST

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, safe_cases_change_nothing);
    tcase_add_test(tests, allowed_short_options_change_nothing);
    tcase_add_test(tests, stale_timestamps_change_at_most_the_index_cache);
    tcase_add_test(tests, writes_and_secrets_are_detected);
}
