/* What undo costs. */
#include "tests/bench/tree.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define PACE_MS 50
#define TRUE "bash", "-c", "true"
#define FILES_EACH 20

/* 20,000 files of 120 MB. */
static char *make_sources(const char *name)
{
    return tree_make(name, fixture_scale(1000, 100), FILES_EACH, fixture_scale(120, 12) * 1000000);
}

static double sample_without_undo(const struct contender *self)
{
    AUTO_JSON json_t *result = NULL;
    return race_request(self, json_pack("{s:b}", "undo", false), &result);
}

static double sample_edit(const struct contender *self)
{
    AUTO_JSON json_t *result = NULL;
    const double elapsed = race_request(self, NULL, &result);
    const json_t *files = json_object_get(result, "files");
    if (json_array_size(json_object_get(files, "modified")) != 1 ||
        json_array_size(json_object_get(files, "unsaved")) != 0)
        fixture_fail("the edit was not recorded: %s", json_dumps(result, 0));
    return elapsed;
}

#define EDIT "bash", "-c", "echo // >>packages/0/0/15.c"
#define SHADOW_GIT "git", "--git-dir=../shadow.git", "--work-tree=."

/* Only git's work counts, and not the edit. */
static double sample_shadow(const struct contender *self)
{
    sample_process(self);
    const double start = clock_ms();
    process_run(ARGV(SHADOW_GIT, "add", "-A"), self->cwd);
    process_run(ARGV(SHADOW_GIT, "write-tree"), self->cwd);
    return clock_ms() - start;
}

void bench_unchanged(void)
{
    CLEANUP(session_close) struct session session;
    session_open(&session);
    AUTO_FREE char *cwd = make_sources("sources");
    tree_settle(&session, cwd);
    enum { BARE, OFF, ON };
    struct contender field[] = {
        [BARE] = {"bare bash", sample_process, ARGV(TRUE), .cwd = cwd},
        [OFF] = {"sbx, undo off", sample_without_undo, ARGV(TRUE), cwd, .session = &session},
        [ON] = {"sbx", sample_request, ARGV(TRUE), cwd, .session = &session},
    };
    race_run("unchanged", field, COUNT_OF(field), fixture_scale(200, 10), PACE_MS);
    race_compare("A command that changes nothing ÷ the same with undo off", &field[ON], &field[OFF],
                 BOUND_AT_MOST, 1.03);
    race_compare("A command that changes nothing ÷ bare", &field[ON], &field[BARE], BOUND_NONE, 0);
}

/* The others edit a copy, or sbx would have their edits to save as well. */
void bench_edit(void)
{
    CLEANUP(session_close) struct session session;
    session_open(&session);
    AUTO_FREE char *cwd = make_sources("sources");
    AUTO_FREE char *copy = make_sources("shadowed");
    process_run(ARGV("git", "init", "-q", "--bare", "../shadow.git"), copy);
    process_run(ARGV(SHADOW_GIT, "add", "-A"), copy);
    tree_settle(&session, cwd);
    tree_sync();
    enum { BARE, OURS, SHADOW };
    struct contender field[] = {
        [BARE] = {"bare bash", sample_process, ARGV(EDIT), .cwd = copy},
        [OURS] = {"sbx", sample_edit, ARGV(EDIT), cwd, .session = &session},
        [SHADOW] = {"git add -A; git write-tree", sample_shadow, ARGV(EDIT), .cwd = copy},
    };
    race_run("edit", field, COUNT_OF(field), fixture_scale(100, 5), PACE_MS);
    race_compare("A command that edits one file ÷ bare", &field[OURS], &field[BARE], BOUND_AT_MOST,
                 1.6);
    race_compare("A shadow repository's `git add -A; git write-tree` ÷ that command",
                 &field[SHADOW], &field[OURS], BOUND_AT_LEAST, 20);
}

static char *unseen; /* the tree of the `save` row, which moves */
static double longest_first_ms;

static char *new_path(void)
{
    static size_t used;
    return fixture_format("%s/home/saved-%zu", fixture.root, ++used);
}

static double sample_copy(const struct contender *self)
{
    AUTO_FREE char *copy = new_path();
    tree_sync();
    const double start = clock_ms();
    process_run(ARGV("cp", "-a", unseen, copy), self->cwd);
    return clock_ms() - start;
}

/* A store goes by the workspace's path, so a renamed tree is a new one. */
static double sample_first_save(const struct contender *self)
{
    AUTO_FREE char *old = unseen;
    unseen = new_path();
    if (rename(old, unseen) != 0)
        fixture_fail("cannot rename %s: %s", old, strerror(errno));
    tree_sync();
    const double start = clock_ms();
    const double first = tree_settle(self->session, unseen);
    longest_first_ms = first > longest_first_ms ? first : longest_first_ms;
    return clock_ms() - start;
}

static void report_first_wait(const char *measure, double ms)
{
    AUTO_FREE char *result = fixture_format("%.0f ms", ms);
    report_target(measure, result, "≤ 2000 ms", ms <= 2000);
}

void bench_save(void)
{
    CLEANUP(session_close) struct session session;
    session_open(&session);
    unseen = make_sources("unseen");
    struct contender field[] = {
        {"cp -a", sample_copy, .cwd = fixture.root},
        {"sbx, until all is saved", sample_first_save, .session = &session},
    };
    race_run("save", field, COUNT_OF(field), fixture_scale(7, 1), 200);
    race_compare("The first checkpoint ÷ `cp -a`", &field[1], &field[0], BOUND_AT_MOST, 1);
    report_first_wait("The first command, the slowest of those runs", longest_first_ms);
    free(unseen);
}

void bench_large(void)
{
    CLEANUP(session_close) struct session session;
    session_open(&session);
    AUTO_FREE char *sources = make_sources("sources");
    AUTO_FREE char *large =
        tree_make("large", fixture_scale(10000, 500), FILES_EACH, fixture_scale(120, 12) * 1000000);
    const double first = tree_settle(&session, large);
    tree_settle(&session, sources);
    tree_sync();
    enum { SMALL, SOURCES, LARGE, SOURCES_EDIT, LARGE_EDIT };
    struct contender field[] = {
        [SMALL] = {"small workspace", sample_request, ARGV(TRUE), fixture.workspace,
                   .session = &session},
        [SOURCES] = {"20,000 files", sample_request, ARGV(TRUE), sources, .session = &session},
        [LARGE] = {"200,000 files", sample_request, ARGV(TRUE), large, .session = &session},
        [SOURCES_EDIT] = {"20,000 files, an edit", sample_edit, ARGV(EDIT), sources,
                          .session = &session},
        [LARGE_EDIT] = {"200,000 files, an edit", sample_edit, ARGV(EDIT), large,
                        .session = &session},
    };
    race_run("large", field, COUNT_OF(field), fixture_scale(100, 5), PACE_MS);
    race_compare("Repeat command, 200,000 files ÷ a small workspace", &field[LARGE], &field[SMALL],
                 BOUND_AT_MOST, 1.1);
    race_compare("Repeat command, 200,000 files ÷ 20,000", &field[LARGE], &field[SOURCES],
                 BOUND_AT_MOST, 1.1);
    race_compare("The same for one that edits a file", &field[LARGE_EDIT], &field[SOURCES_EDIT],
                 BOUND_AT_MOST, 1.1);
    report_first_wait("The first command among 200,000 files, once", first);
    const double peak = (double)process_figure(fixture.daemon, "VmHWM") / 1024;
    AUTO_FREE char *memory = fixture_format("%.1f MiB (%.1f MiB at the end)", peak,
                                            (double)process_figure(fixture.daemon, "VmRSS") / 1024);
    report_target("The daemon's peak resident memory", memory, "< 64 MiB", peak < 64);
}
