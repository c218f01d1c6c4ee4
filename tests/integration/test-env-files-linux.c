/* .env files under version control, with the real git, Mercurial and jj. */
#include "tests/integration/boundary/checks.h"

#define COMMITTING "{'profile':'git-commit'}"
#define JJ "jj --config user.name=a --config user.email=a@example.com "

static bool is_installed(const char *name)
{
    return unconfined(fmt("command -v %s", name)).exit_code == 0;
}

static void name_the_user(void)
{
    write_file("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n"
                                     "[maintenance]\nauto = false\n");
    write_file("../home/.hgrc", "[ui]\nusername = Test\n");
}

/* Commits `a` and .env.development. */
static void make_git_project(const char *flags)
{
    name_the_user();
    sh(fmt("git init -q -b main %s && echo one > a && echo A=1 > .env.development && "
           "touch -d 2020-01-01 .env.development && git add -A && git commit -qm first",
           flags));
}

static struct run committing(const char *command)
{
    return run_with(WORKSPACE_WRITE, command, COMMITTING);
}

static const struct {
    const char *flags, *then, *content;
} stored[] = {
    {"", "true", "A=1\n"},
    {"", "git gc -q", "A=1\n"},
    {"--object-format=sha256", "true", "A=1\n"},
    {"--object-format=sha256", "git gc -q", "A=1\n"},
    {"", "git config core.autocrlf true; rm .env.*; git checkout -q .", "A=1\r\n"},
    {"", "chmod +x .env.*; git commit -qam second", "A=1\n"},
    {"", "printf '\\357\\273\\277A=1' > .env.development; git commit -qam second",
     "\357\273\277A=1"},
};

TEST_EACH(a_file_that_git_stores_is_shown_read_only_and_unchanged, stored)
{
    make_git_project(stored[_i].flags);
    sh(stored[_i].then);
    for (size_t i = 0; i < COUNT_OF(sandboxed_modes); i++) {
        const struct run shown =
            run(sandboxed_modes[i], "cat .env.development; git status -s; git diff");
        assert_prints(shown, stored[_i].content);
        assert_json(shown.result, "{'denials':[],'changes':[],'warnings':[]}");
    }
    assert_denied(WORKSPACE_WRITE, "echo B=2 >> .env.development");
}

static const char *const git_work[] = {
    "echo two >> a && git stash -q && git stash pop -q",
    "echo two >> a && git commit -qam second",
    "echo two >> a && git reset -q --hard",
    "git diff-index --quiet HEAD",
    ("git switch -qc topic && echo b > b && git add b && git commit -qm b && git switch -q main && "
     "echo two >> a && git commit -qam second && git rebase -q main topic"),
};

TEST_EACH(git_works_around_a_tracked_unchanged_file, git_work)
{
    make_git_project("");
    const struct run work = committing(git_work[_i]);
    assert_ok(work);
    assert_json(work.result, "{'denials':[],'changes':[]}");
    assert_prints(unconfined("git show HEAD:.env.development; cat .env.development; "
                             "git status -s .env.development; ls .git/info"),
                  "A=1\nA=1\nexclude\n");
}

static const struct {
    const char *setup, *params;
} out_of_reach[] = {
    {"rm -f .git/objects/$(git hash-object .env.development | sed 's,..,&/,')", NULL},
    {"mv .git/objects ../outside/objects; mkdir -p .git/objects/info; "
     "realpath ../outside/objects > .git/objects/info/alternates",
     NULL},
    {"git gc -q; rm -f .git/objects/pack/*.pack", NULL},
    {"true", "{'deny_read':['.git/objects']}"},
    {"true", "{'deny_read':['.env.development']}"},
    {"git gc -q", "{'deny_read':['.git/objects/pack']}"},
    {"git gc -q; chmod u+w .git/objects/pack/*; truncate -s 1040 .git/objects/pack/*.idx", NULL},
};

TEST_EACH(a_file_stays_masked_unless_commands_can_read_its_object, out_of_reach)
{
    make_git_project("");
    sh(out_of_reach[_i].setup);
    assert_hidden_with(READ_ONLY, "cat .env.development", out_of_reach[_i].params, "A=1");
}

TEST(an_edit_on_the_host_is_masked_until_it_is_committed)
{
    make_git_project("");
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, COMMITTING);
    assert_prints(run(WORKSPACE_WRITE, "cat .env.development"), "A=1\n");
    assert_prints(client_run_in(client, sandbox, "cat .env.development"), "A=1\n");
    sh("echo B=2 >> .env.development");
    assert_prints(run(WORKSPACE_WRITE, "cat .env.development"), "");
    assert_prints(client_run_in(client, sandbox, "cat .env.development"), "");
    assert_exit(client_run_in(client, sandbox, "git commit -qam second"), 128);
    sh("git commit -qam second");
    assert_prints(run(WORKSPACE_WRITE, "cat .env.development"), "A=1\nB=2\n");
    assert_prints(client_run_in(client, sandbox, "cat .env.development; git add -f .env.*"),
                  "A=1\nB=2\n");
}

TEST(a_running_job_does_not_see_an_edit)
{
    make_git_project("");
    struct client *client = client_open();
    client_exec_ready(client, WORKSPACE_WRITE,
                      "exec 3< .env.development; echo ready; until [ -e edited ]; do sleep .02; "
                      "done; cat - .env.development <&3 > seen; touch done",
                      NULL);
    sh("echo " SECRET " >> .env.development; touch edited");
    WAIT_FOR(exists("done"));
    assert_contains(read_file("seen"), "A=1");
    assert_lacks(read_file("seen"), SECRET);
}

static const char *const recordings[] = {
    "git add -A; git commit -qm second",
    "git add -f .env; git commit -qm second",
    "git add -f 'sub dir/.env.[x] \"y\"'; git commit -qm second",
    "git commit -qam second",
    "git commit -qm second .env.development",
    "env -i HOME=$HOME git add -f .env .env.development; git commit -qm second",
    "git stash -q",
    "git stash -qa",
};

TEST_EACH(git_never_records_a_mask, recordings)
{
    make_git_project("");
    sh("echo two >> a; echo B=2 >> .env.development; echo hush > .env; mkdir 'sub dir'; "
       "echo hush > 'sub dir/.env.[x] \"y\"'; echo '* -working-tree-encoding' > .gitattributes");
    assert_prints(committing("test -f .env && cat .env .env.development sub*/.env*"), "");
    ck_assert_ptr_nonnull(committing(recordings[_i]).result);
    assert_prints(unconfined("{ git ls-files -s; for c in $(git rev-list --all); do git ls-tree -r "
                             "$c; done; } | grep -c $(git hash-object /dev/null); "
                             "git show :.env.development HEAD:.env.development; cat .env"),
                  "0\nA=1\nA=1\nhush\n");
}

TEST(adding_everything_passes_an_untracked_mask_by)
{
    make_git_project("");
    sh("echo hush > .env; echo b > b; echo c > c; echo d > d; printf c >> .git/info/exclude; "
       "printf 'd own' > .git/info/attributes");
    assert_prints(committing("git add -A && git commit -qm second && git ls-files && "
                             "git check-attr own d"),
                  ".env.development\na\nb\nd\nd: own: set\n");
    ck_assert_str_eq(read_file(".git/info/attributes"), "d own");
}

TEST(git_never_records_the_deletion_of_a_masked_directory)
{
    make_git_project("");
    sh("mkdir .env.d; echo hush > .env.d/key; git add -A; git commit -qm second; echo two >> a");
    ck_assert_ptr_nonnull(committing("git commit -qam third; git add -A; git commit -qm x").result);
    assert_prints(unconfined("git show HEAD:.env.d/key"), "hush\n");
}

TEST(a_first_commit_does_not_record_a_mask)
{
    name_the_user();
    sh("echo hush > .env");
    assert_denied_with(WORKSPACE_WRITE, "git init -q && git add -A", "{'allow_write':['.git']}");
    assert_prints(unconfined("git show :.env"), "hush\n");
}

TEST(without_an_info_directory_a_mask_is_unreadable)
{
    make_git_project("--template=");
    sh("echo hush > .env");
    assert_denied_with(WORKSPACE_WRITE, "git add -f .env", COMMITTING);
}

static const struct {
    const char *program, *create, *commit, *show, *list, *ignore;
} others[] = {
    {"hg", "hg init", "hg commit -qAm change", "hg cat -r .", "hg files -r .",
     "printf 'syntax: glob\\r\\n.env' > .hgignore"},
    {"hg", "hg init", "hg commit -qAm change", "hg cat -r .", "hg files -r .",
     "echo '^\\.env$' > .hgignore"},
    {"jj", JJ "git init --no-colocate", JJ "commit -m change",
     JJ "--ignore-working-copy file show -r @-", JJ "--ignore-working-copy file list",
     "printf '.env*\\r\\n!.env.example' > .gitignore"},
    {"jj", JJ "git init --colocate", JJ "commit -m change",
     JJ "--ignore-working-copy file show -r @-", JJ "--ignore-working-copy file list",
     "echo /.env > .gitignore"},
};

#define START_OTHER(files)                                                                         \
    SKIP_UNLESS(is_installed(others[_i].program), "%s is not installed", others[_i].program);      \
    name_the_user();                                                                               \
    sh(fmt("%s && echo one > a && %s && %s", others[_i].create, files, others[_i].commit))

TEST_EACH(mercurial_and_jj_keep_a_tracked_file, others)
{
    START_OTHER("echo A=0 > .env");
    sh(fmt("echo A=1 > .env; %s", others[_i].commit));
    const char *show = fmt("%s .env a", others[_i].show);
    assert_prints(committing(fmt("cat .env; echo two >> a; %s", others[_i].commit)), "A=1\n");
    assert_prints(unconfined(show), "A=1\none\ntwo\n");

    sh("echo " SECRET " >> .env");
    const struct run refused = committing(fmt("cat .env; %s", others[_i].commit));
    ck_assert_int_gt(refused.exit_code, 0);
    assert_lacks(refused.out, SECRET);
    assert_prints(unconfined(show), "A=1\none\ntwo\n");
}

TEST_EACH(mercurial_and_jj_never_pick_up_an_untracked_mask, others)
{
    START_OTHER("true");
    sh("echo " SECRET " > .env");
    ck_assert_ptr_nonnull(committing(others[_i].commit).result);
    ck_assert_str_eq(unconfined(others[_i].list).out, "a\n");
    sh(fmt("hg forget .env 2>/dev/null; %s", others[_i].ignore));
    assert_prints(committing(fmt("cat .env && %s", others[_i].commit)), "");
    assert_lacks(unconfined(others[_i].list).out, ".env");
}

TEST(a_mask_that_a_command_forces_into_mercurial_is_warned_of)
{
    SKIP_UNLESS(is_installed("hg"), "hg is not installed");
    sh("hg init; echo glob:.env > .hgignore; echo hush > .env");
    assert_has_item(at(run(WORKSPACE_WRITE, "hg add .env").result, "warnings"),
                    "{'code':'unprotected'}");
}
