/* What it costs to keep track of very many directories. */
#include "tests/bench/tree.h"

#include "src/os/file.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PACE_MS 50
#define TRUE "bash", "-c", "true"
#define RULE_SETS 10

static size_t directories(void)
{
    return fixture_scale(20000, 1000);
}

static size_t count_watches(void)
{
    AUTO_FREE char *pattern = fixture_format("/proc/%d/fdinfo/*", fixture.daemon);
    glob_t found;
    size_t count = 0;
    if (glob(pattern, GLOB_ERR, NULL, &found) != 0)
        fixture_fail("cannot list %s", pattern);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_BUF struct buf text = {0};
        if (!file_read(found.gl_pathv[i], GIB, &text) && errno != ENOENT)
            fixture_fail("cannot read %s: %s", found.gl_pathv[i], strerror(errno));
        for (const char *at = buf_text(&text); (at = strstr(at, "inotify wd:")); at++)
            count++;
    }
    globfree(&found);
    return count;
}

/* Each rule set hides another directory. */
void bench_watches(void)
{
    CLEANUP(session_close) struct session session;
    session_open(&session);
    AUTO_FREE char *cwd = tree_make("directories", directories(), 0, 0);
    const struct contender command = {.argv = ARGV(TRUE), .cwd = cwd, .session = &session};
    size_t under_one = 0;
    for (size_t i = 0; i < RULE_SETS; i++) {
        AUTO_FREE char *hidden = tree_directory(cwd, i);
        AUTO_JSON json_t *result = NULL;
        race_request(&command, json_pack("{s:[s]}", "deny_read", hidden), &result);
        if (i == 0) {
            tree_settle(&session, cwd);
            under_one = count_watches();
        }
    }
    const size_t held = count_watches();
    AUTO_BUF struct buf limit = {0};
    if (!file_read("/proc/sys/fs/inotify/max_user_watches", KIB, &limit))
        fixture_fail("cannot read the limit on watches: %s", strerror(errno));
    const double ratio = (double)held / (double)directories();
    AUTO_FREE char *result =
        fixture_format("%.2f× (%zu, %.0f%% of the user's; %zu after the first)", ratio, held,
                       100 * (double)held / strtod(buf_text(&limit), NULL), under_one);
    report_target("Watches held under ten rule sets ÷ the 20,000 directories", result, "≤ 1.1×",
                  ratio <= 1.1);
}

void bench_wide(void)
{
    CLEANUP(session_close) struct session session;
    session_open(&session);
    AUTO_FREE char *wide = tree_make("wide", fixture_scale(100000, 2000), 0, 0);
    tree_settle(&session, wide);
    struct contender field[] = {
        {"small workspace", sample_request, ARGV(TRUE), fixture.workspace, .session = &session},
        {"100,000 directories", sample_request, ARGV(TRUE), wide, .session = &session},
    };
    race_run("wide", field, COUNT_OF(field), fixture_scale(11, 3), PACE_MS);
    race_compare("Repeat command, 100,000 directories within three levels ÷ a small workspace",
                 &field[1], &field[0], BOUND_NONE, 0);
}

/* The host makes a file in every directory, and then removes them all. */
static void build_on_host(const struct contender *self)
{
    for (size_t i = 0; i < 2 * directories(); i++) {
        AUTO_FREE char *directory = tree_directory(self->cwd, i % directories());
        AUTO_FREE char *path = fixture_format("%s/a.o", directory);
        FILE *file = i < directories() ? fopen(path, "we") : NULL;
        if (i < directories() ? !file || fclose(file) != 0 : unlink(path) != 0)
            fixture_fail("cannot make or remove %s: %s", path, strerror(errno));
    }
}

static double sample_just_after_build(const struct contender *self)
{
    build_on_host(self);
    clock_pause(PACE_MS);
    return sample_request(self);
}

static double sample_after_build(const struct contender *self)
{
    build_on_host(self);
    clock_pause(1000);
    return sample_request(self);
}

void bench_host(void)
{
    CLEANUP(session_close) struct session session;
    session_open(&session);
    AUTO_FREE char *cwd = tree_make("directories", directories(), 0, 0);
    tree_settle(&session, cwd);
    struct contender field[] = {
        {"repeat command", sample_request, ARGV(TRUE), cwd, .session = &session},
        {"50 ms after the host's build", sample_just_after_build, ARGV(TRUE), cwd,
         .session = &session},
        {"1 s after it", sample_after_build, ARGV(TRUE), cwd, .session = &session},
    };
    race_run("host", field, COUNT_OF(field), fixture_scale(7, 1), PACE_MS);
    race_compare("The command 50 ms after a build on the host, 20,000 directories ÷ a repeat one",
                 &field[1], &field[0], BOUND_NONE, 0);
    race_compare("The same after 1 s", &field[2], &field[0], BOUND_NONE, 0);
}

static double sample_after_install(const struct contender *self)
{
    sample_process(&(struct contender){
        .argv = ARGV("bash", "-c", "rm -rf node_modules; mkdir -p node_modules/{1..500}/lib"),
        .cwd = self->cwd});
    clock_pause(500);
    return sample_request(self);
}

static double sample_bare_after_pause(const struct contender *self)
{
    clock_pause(500);
    return sample_process(self);
}

void bench_modules(void)
{
    CLEANUP(session_close) struct session session;
    session_open(&session);
    AUTO_FREE char *cwd = tree_make("directories", directories(), 0, 0);
    tree_settle(&session, cwd);
    struct contender field[] = {
        {"bare bash", sample_bare_after_pause, ARGV(TRUE), .cwd = cwd},
        {"after a new node_modules", sample_after_install, ARGV(TRUE), cwd, .session = &session},
    };
    race_run("modules", field, COUNT_OF(field), fixture_scale(11, 2), PACE_MS);
    race_compare("The command 0.5 s after the host replaces node_modules ÷ bare", &field[1],
                 &field[0], BOUND_AT_MOST, 3);
}
