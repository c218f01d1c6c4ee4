/* What the survey opens and closes, for each layout and for each way to plant a link. */
#include "tests/unit/survey/inspect.h"

#define COMMIT "'profile':'git-commit'"
#define REFUSED (-1)

/* A repository as small as the survey needs, and a linked worktree $2 of the repository $1. */
#define HELPERS                                                                                    \
    "repo() { mkdir -p $1/objects $1/hooks; touch $1/HEAD $1/config; };"                           \
    "worktree() { d=$1/worktrees/w; mkdir -p $d $2; echo ../.. >$d/commondir; touch $d/HEAD;"      \
    "  echo $PWD/$2/.git >$d/gitdir; echo gitdir: $PWD/$d >$2/.git; };"                            \
    "mkdir -p home ws/sub;"

/* After `setup`, a command runs in `earlier`, if that is given, and then `then` happens. A request
 * in `workspace` then finds `path` so exposed. */
static const struct {
    const char *setup, *earlier, *then;
    const char *workspace, *policy, *request, *path;
    int exposure;
} cases[] = {
    /* Layouts */
    {"repo ws/.git", NULL, "", "ws", "", "", "ws/.git/index", EXPOSURE_READ},
    {"repo ws/.git", "ws", "", "ws", "", COMMIT, "ws/.git/index", EXPOSURE_WRITE},
    {"repo ws/.git", "ws", "", "ws", "", COMMIT, "ws/.git/config", EXPOSURE_READ},
    {"repo ws/.git", "ws", "", "ws/sub", "", "", "ws/file", EXPOSURE_READ},
    {"repo ws/.git", "ws", "", "ws/sub", "", COMMIT, "ws/.git/index", EXPOSURE_WRITE},
    {"repo m/.git; worktree m/.git ws", "m", "", "ws", "", "", "m/.git/HEAD", EXPOSURE_READ},
    {"repo m/.git; worktree m/.git ws", "m", "", "ws", "", "", "m/file", EXPOSURE_PRIVATE},
    {"repo m/.git; worktree m/.git ws", "m", "", "ws", "", COMMIT, "m/.git/worktrees/w/index",
     EXPOSURE_WRITE},
    {"repo ws/.git; worktree ws/.git ws/w", "ws", "", "ws", "", COMMIT, "ws/.git/index",
     EXPOSURE_WRITE},
    {"repo ws/.git/modules/s; printf '[core]\\r\\nworktree=\"../../../sub\"' "
     ">ws/.git/modules/s/config;"
     "echo gitdir: ../.git/modules/s >ws/sub/.git",
     "ws", "", "ws/sub", "", COMMIT, "ws/.git/modules/s/index", EXPOSURE_WRITE},
    {"repo ws/.bare; echo gitdir: .bare >ws/.git; worktree ws/.bare ws/w", "ws", "", "ws", "",
     COMMIT, "ws/.bare/index", EXPOSURE_WRITE},
    {"repo ws/.bare; echo gitdir: .bare >ws/.git", "ws", "", "ws", "", COMMIT, "ws/.bare/hooks/a",
     EXPOSURE_READ},
    {"repo ws/.bare; echo gitdir: .bare >ws/.git", "ws", "", "ws", "", "", "ws/.bare/index",
     EXPOSURE_READ},

    /* A link is the user's own until commands could write where it is, under any name. */
    {"mkdir out; ln -s ../out ws/l", NULL, "", "ws/l", "", "", "out/f", EXPOSURE_WRITE},
    {"mkdir out; ln -s ../out ws/l", "ws", "", "ws/l", "", "", "", REFUSED},
    {"mkdir out; ln -s ../out ws/l", "ws", "mv ws new", "new/l", "", "", "", REFUSED},
    {"mkdir out; ln -s ../out ws/l", "ws", "cp -a ws copy; rm -r ws; mv copy ws", "ws/l", "", "",
     "", REFUSED},
    {"mkdir out; ln -s ../out ws/l", "ws", "mv ws new; mkdir o", "o",
     "'writable_roots':['@/new/l']", "", "out/f", EXPOSURE_PRIVATE},
    {"mkdir out; ln -s ../out ws/l", "ws", "", "ws", "", "'allow_write':['l','@/out']", "out/f",
     EXPOSURE_WRITE},

    /* A copy is in no record, and still no link in it leads into what its project protects. */
    {"mkdir ws/.claude; ln -s .claude ws/l", NULL, "", "ws/l", "", "", "", REFUSED},
    {"mkdir -p ws/.claude/a; ln -s .claude ws/l", NULL, "", "ws/l/a", "", "", "", REFUSED},
    {"mkdir ws/s; ln -s s ws/.claude; ln -s s ws/l", NULL, "", "ws/l", "", "", "", REFUSED},
    {"mkdir ws/.env; ln -s .env ws/l", NULL, "", "ws/l", "", "", "", REFUSED},
    {"repo ws/.bare; echo gitdir: .bare >ws/.git; ln -s .bare/hooks ws/l", NULL, "", "ws/l", "", "",
     "", REFUSED},
    {"mkdir ws/.claude o; ln -s .claude ws/l", NULL, "", "o", "", "'allow_write':['@/ws/l']", "",
     REFUSED},
    {"mkdir -p ws/.claude/worktrees/a; ln -s ws l", NULL, "", "l/.claude/worktrees/a", "", "",
     "ws/.claude/worktrees/a/f", EXPOSURE_WRITE},

    /* Nothing that a command could have planted shows a directory under /tmp. */
    {"repo m/.git; echo gitdir: ../m/.git >ws/.git", "ws", "", "ws", "", "", "m/.git/HEAD",
     EXPOSURE_READ},
    {"repo m/.git", "ws", "echo gitdir: ../../m/.git >ws/sub/.git", "ws/sub", "", "", "m/.git/HEAD",
     EXPOSURE_PRIVATE},
    {"repo m/.git; ln -s ../m/.git ws/.git", NULL, "", "ws", "", "", "m/.git/HEAD",
     EXPOSURE_PRIVATE},
    {"mkdir -p m/node_modules; ln -s ../m/node_modules ws", NULL, "", "ws", "", "",
     "m/node_modules/a", EXPOSURE_PRIVATE},
    {"mkdir -p m/node_modules; ln -s ../m/node_modules ws", NULL, "", "ws",
     "'allow_read':['@/m/node_modules']", "", "m/node_modules/a", EXPOSURE_READ},
    {"mkdir ws/sub/a", "ws", "repo ws/sub/.git", "ws/sub/a", "", "", "ws/sub/f", EXPOSURE_PRIVATE},

    /* The user's naming lifts a closing of that very path, and no other. */
    {"repo ws/sub/.git", NULL, "", "ws", "", "'allow_write':['sub/.git']", "ws/sub/.git/config",
     EXPOSURE_WRITE},
    {"repo ws/sub/.git", NULL, "", "ws", "", "'allow_write':['sub']", "ws/sub/.git/config",
     EXPOSURE_READ},

    /* Settings that are links, and an empty repository */
    {"mkdir ws/.claude; touch ws/s; ln -s ../s ws/.claude/settings.json", NULL, "", "ws", "", "",
     "ws/s", EXPOSURE_READ},
    {"mkdir ws/sub/.git", NULL, "", "ws", "", "", "ws/sub/.git/config", EXPOSURE_READ},

    /* core.hooksPath, wherever it is set */
    {"printf '[core]\\nhooksPath = ~/../ws/sub' >home/.gitconfig", NULL, "", "ws", "", "",
     "ws/sub/a", EXPOSURE_READ},
    {"repo ws/.git; printf '[core]\\nhooksPath = sub' >ws/.git/config", NULL, "", "ws", "", "",
     "ws/sub/a", EXPOSURE_READ},
    {"repo ws/.git; printf '[core]\\nhooksPath = sub' >home/.gitconfig", NULL, "", "ws", "", "",
     "ws/sub/a", EXPOSURE_READ},
    {"repo ws/.git; printf '[core]\\nhooksPath = ~/../ws/sub' >ws/.git/config.worktree", NULL, "",
     "ws", "", "", "ws/sub/a", EXPOSURE_READ},
    {"repo ws/.git; printf '[includeIf \"a.b\"]\\npath = ../more' >ws/.git/config;"
     "printf '[core]\\nhooksPath = sub' >ws/more",
     NULL, "", "ws", "", "", "ws/sub/a", EXPOSURE_READ},
    {"repo ws/.git; printf '[include]\\npath = ../more' >ws/.git/config;"
     "printf '[include]\\npath = more' >ws/more",
     NULL, "", "ws", "", "", "ws/more", EXPOSURE_READ},
    {"repo ws/sub/.git; printf '[core]\\nhooksPath = h' >ws/sub/.git/config; mkdir ws/sub/h;"
     "touch ws/script; ln -s ../../script ws/sub/h/pre-push",
     NULL, "", "ws", "", "", "ws/script", EXPOSURE_READ},
};

static void run_script(const char *script)
{
    shell(fmt(HELPERS "%s", script));
}

START_TEST(a_path_is_exposed_as_the_rule_of_trust_says)
{
    run_script(cases[_i].setup);
    if (cases[_i].earlier) {
        AUTO_INSPECTION struct inspection earlier = inspect(cases[_i].earlier, "", "");
        ck_assert_msg(earlier.ok, "%s", earlier.err.text);
    }
    if (*cases[_i].then)
        run_script(cases[_i].then);
    AUTO_INSPECTION struct inspection now =
        inspect(cases[_i].workspace, cases[_i].policy, cases[_i].request);
    if (cases[_i].exposure == REFUSED) {
        ck_assert(!now.ok);
        assert_contains(now.err.text, "may have planted");
    } else {
        ck_assert_msg(now.ok, "%s", now.err.text);
        ck_assert_int_eq(exposure_at(&now.facts, in_tree(cases[_i].path)), cases[_i].exposure);
    }
}

START_TEST(a_directory_that_stays_hidden_is_named_with_its_remedy)
{
    run_script("repo m/.git; ln -s ../m/.git ws/.git");
    AUTO_INSPECTION struct inspection now = inspect("ws", "", "");
    ck_assert_uint_eq(now.facts.warnings.count, 1);
    assert_contains(now.facts.warnings.items[0], in_tree("m/.git"));
    assert_contains(now.facts.warnings.items[0], "allow_read");
}

START_TEST(a_granted_directory_does_not_vouch_for_a_repository_that_appears_in_it)
{
    run_script("mkdir -p out/a");
    AUTO_INSPECTION struct inspection earlier = inspect("ws", "", "'allow_write':['@/out']");
    run_script("repo out/.git");
    AUTO_INSPECTION struct inspection now = inspect("out/a", "", "");
    ck_assert(earlier.ok && now.ok);
    ck_assert_int_eq(exposure_at(&now.facts, in_tree("out/f")), EXPOSURE_PRIVATE);
}

START_TEST(only_what_a_command_can_create_in_that_checkout_is_evicted)
{
    run_script(
        "repo ws/.git; repo ws/sub/.git; printf '[core]\\nhooksPath=.git/own' >ws/.git/config;"
        "printf '[core]\\nhooksPath=../notes\\nhooksPath=h' >ws/sub/.git/config");
    AUTO_INSPECTION struct inspection now = inspect("ws", "", "");
    size_t seen = 0;
    for (const struct fact *fact = now.facts.items; fact < now.facts.items + now.facts.count;
         fact++) {
        const bool evicted = strcmp(fact->path, in_tree("ws/sub/h")) == 0;
        if (evicted || strstr(fact->path, "/.git/own") || strstr(fact->path, "/notes")) {
            ck_assert_msg(fact->evict == evicted, "%s", fact->path);
            seen++;
        }
    }
    ck_assert_uint_eq(seen, 3);
}

START_TEST(planted_settings_cannot_make_the_survey_endless)
{
    run_script("for i in $(seq 40); do repo ws/$i/.git; truncate -s 8M ws/$i/.git/config; done");
    AUTO_INSPECTION struct inspection now = inspect("ws", "", "");
    ck_assert(!now.ok);
    assert_contains(now.err.text, "too many repositories");
}

void unit_register(TCase *tests)
{
    tree_use(tests);
    tcase_add_test(tests, only_what_a_command_can_create_in_that_checkout_is_evicted);
    tcase_add_test(tests, planted_settings_cannot_make_the_survey_endless);
    ADD_TABLE(tests, a_path_is_exposed_as_the_rule_of_trust_says, cases);
    tcase_add_test(tests, a_directory_that_stays_hidden_is_named_with_its_remedy);
    tcase_add_test(tests, a_granted_directory_does_not_vouch_for_a_repository_that_appears_in_it);
}
