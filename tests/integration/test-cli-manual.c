/* The completions, in the real shells, and the manual, held against what --help says. */
#include "tests/integration/tmux.h"

/* What is typed before Tab, and the line after it. */
static const struct {
    const char *typed, *completed;
} completions[] = {
    {"sbxctl cla", "sbxctl classify"},
    {"sbxctl exec --allow-w", "sbxctl exec --allow-write"},
    {"sbxctl exec -m read", "sbxctl exec -m read_only"},
    {"sbxctl exec --mode=dan", "sbxctl exec --mode=danger_full_access"},
    {"sbxctl --json plan --allow-host a:1 --platform d", "--platform darwin"},
    {"sbxctl exec --profile ou", "sbxctl exec --profile ours"},
    {"sbxctl exec -C sam", "sbxctl exec -C sample-directory/"},
    {"sbxctl exec --deny-read=sample-f", "sbxctl exec --deny-read=sample-file"},
    {"sbxctl exec -t 5 -- whoam", "sbxctl exec -t 5 -- whoami"},
    {"sbxctl exec cat sample-f", "sbxctl exec cat sample-file"},
    {"sbxctl agent -q cla", "sbxctl agent -q claude"},
    {"sbxctl cache p", "sbxctl cache prune"},
    {"sbxctl service unin", "sbxctl service uninstall"},
};

static void prepare(void)
{
    make_directory("sample-directory");
    write_file("sample-file", "");
    write_policy("{'version':1,'profiles':{'ours':{}}}");
}

static void complete_each(void)
{
    tmux_await("ready>");
    for (size_t i = 0; i < COUNT_OF(completions); i++) {
        tmux_type(completions[i].typed, "Tab");
        tmux_await(completions[i].completed);
        tmux("send-keys", "C-u", "C-l", fmt("mark%zu", i));
        tmux_await(fmt("ready>mark%zu", i));
        tmux_type("", "C-u");
    }
    ck_assert(!exists(fx.socket));
}

TEST(bash_completes)
{
    prepare();
    write_file("../rc", fmt("PS1='ready>'; . '%s/client/completions/sbxctl.bash'\n", fx.source));
    tmux_start("bash --noprofile --rcfile ../rc");
    complete_each();
}
END_TEST

TEST(zsh_completes)
{
    prepare();
    write_file("../home/.zshrc", fmt("fpath=('%s/client/completions' $fpath); bindkey -e\n"
                                     "autoload -U compinit; compinit -u -D; PS1='ready>'\n",
                                     fx.source));
    tmux_start("zsh -d");
    complete_each();
}
END_TEST

TEST(fish_completes)
{
    prepare();
    for (size_t i = 0; i < COUNT_OF(completions); i++) {
        const char *offered =
            program("fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]",
                    fmt("%s/client/completions/sbxctl.fish", fx.source), completions[i].typed)
                .out;
        ck_assert_str_eq(fmt("%.*s", (int)strcspn(offered, "\t\n"), offered),
                         strrchr(completions[i].completed, ' ') + 1);
    }
}
END_TEST

TEST(running_jobs_and_open_sandboxes_are_offered)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    const int id = client_exec(client, WORKSPACE_WRITE, "sleep 600", NULL);
    const char *job = text_at(client_event(client, id, "started"), "job");
    assert_prints(sbxctl("__complete", "cancel", ""), fmt("words\n%s\tsleep 600\n", job));
    assert_prints(sbxctl("__complete", "approve", ""), "words\n");
    assert_prints(sbxctl("__complete", "exec", "--in", ""),
                  fmt("words\n%s\t%s\n", sandbox, fx.workspace));
}
END_TEST

static const char *rendered(const char *page)
{
    const struct run typeset = program("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=2000n",
                                       fmt("%s/docs/%s", fx.build, page));
    assert_ok(typeset);
    ck_assert_str_eq(typeset.err, "");
    return typeset.out;
}

static void assert_mentions_each(const char *text, const char *name, const char *lines)
{
    ck_assert(*lines);
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        const char *word = fmt("%.*s", (int)(end - lines), lines);
        REQUIRE(strstr(text, word), "%s does not mention %s", name, word);
    }
}

#define EACH_FLAG " | grep -Eo '^ +(-., )?--[a-z-]+' | grep -o -- '--.*' | sort -u"

TEST(the_manual_covers_every_verb_and_flag)
{
    const char *names = sh("sbxctl __complete '' | tail -n +2 | cut -f 1");
    const char *wanted =
        fmt("%s%s", sh(fmt("printf 'sbxctl %%s\\n' $(echo '%s')", names)),
            sh(fmt("for verb in $(echo '%s'); do sbxctl $verb --help; done" EACH_FLAG, names)));
    assert_mentions_each(rendered("sbxctl.1"), "sbxctl.1", wanted);
    assert_mentions_each(read_file(fmt("%s/docs/cli.md", fx.source)), "docs/cli.md", wanted);
    assert_mentions_each(rendered("sbxd.1"), "sbxd.1", sh("sbxd --help" EACH_FLAG));
}
END_TEST
