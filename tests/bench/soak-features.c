/* Undo, detached jobs and secrets in turn, with the daemon killed now and then. */
#include "tests/bench/soak.h"

#include "src/os/file.h"

#include <string.h>
#include <unistd.h>

#define JOBS_PER_ROUND 3
#define KILLS 10
#define SECRET "soak-4Fq9zR7mWx2LpV8cKd"

static const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    if (!text)
        fixture_fail("there is no %s in %s", name, json_dumps(object, 0));
    return text;
}

static json_t *run_whole(struct session *session, json_t *params)
{
    json_object_set_new(params, "stream", json_false());
    json_t *result = session_call(session, "exec", params);
    exec_check(result);
    return result;
}

static json_t *detach(struct session *session, json_t *params)
{
    json_object_set_new(params, "detach", json_true());
    return session_call(session, "exec", params);
}

static void check_stand_in(struct session *session, const char *cwd)
{
    json_t *params = exec_params(cwd, json_string("printf %s \"$TOKEN\""));
    json_object_set_new(
        params, "secrets",
        json_pack("[{s:s,s:s,s:[s]}]", "name", "TOKEN", "value", SECRET, "hosts", "a.test:443"));
    AUTO_JSON json_t *result = run_whole(session, params);
    const char *seen = text_of(result, "stdout");
    if (strlen(seen) != strlen(SECRET) || strcmp(seen, SECRET) == 0)
        fixture_fail("a command got \"%s\" in place of a stand-in", seen);
}

/* Kills the daemon under a job that has started and would not end by itself. */
static void kill_daemon(struct session *session, const char *cwd)
{
    const struct emitter emitter = {.length = {1, 0}, .hangs = true, .leaves_child = true};
    json_t *params = emitter_params(&emitter, cwd);
    json_object_set_new(params, "mode", json_string("read_only"));
    session_send(session, 2, "exec", params);
    CLEANUP(event_free) struct event event = {0};
    do
        session_next(session, &event);
    while (!event_result(&event) && event.message);
    fixture_kill_daemon();
    session_close(session);
    session_open(session);
}

/* What a round leaves in the daemon's stores must be there after a kill too. */
static void run_round(struct session *session, size_t round, bool kills)
{
    const char *cwd = soak_workspace(round);
    AUTO_FREE char *path = fixture_format("%s/undone", cwd);
    AUTO_FREE char *line = fixture_format("round %zu\n", round);
    AUTO_FREE char *echo = fixture_format("echo round %zu", round);
    AUTO_FREE char *edit = fixture_format("%s >undone", echo);
    check_stand_in(session, cwd);
    AUTO_JSON json_t *started = detach(session, exec_params(cwd, json_string(echo)));
    const char *job = text_of(started, "job");
    AUTO_JSON json_t *ended = session_call(session, "wait", json_pack("{s:s}", "job", job));
    exec_check(ended);
    json_decref(run_whole(session, exec_params(cwd, json_string(edit))));
    AUTO_BUF struct buf content = {0};
    if (!file_read(path, KIB, &content) || strcmp(buf_text(&content), line) != 0)
        fixture_fail("round %zu did not write its file", round);

    if (kills)
        kill_daemon(session, cwd);

    AUTO_JSON json_t *output = session_call(session, "output", json_pack("{s:s}", "job", job));
    if (strcmp(text_of(output, "data"), line) != 0)
        fixture_fail("round %zu kept the output %s", round, json_dumps(output, 0));
    json_decref(session_call(session, "undo", json_pack("{s:s}", "cwd", cwd)));
    if (access(path, F_OK) == 0)
        fixture_fail("round %zu was not undone", round);
}

void soak_features(void)
{
    const size_t each = 1 + soak_jobs() / 10 / JOBS_PER_ROUND / (KILLS + 1);
    struct session session;
    session_open(&session);
    for (size_t round = 0; round < 2; round++)
        run_round(&session, round, false);
    session_close(&session);
    const struct census baseline = census_baseline();
    const double start = clock_ms();
    session_open(&session);
    for (size_t round = 0; round < each * (KILLS + 1); round++)
        run_round(&session, round, round && round % each == 0);
    session_close(&session);
    AUTO_FREE char *result = fixture_format("%.1f s", (clock_ms() - start) / 1000);
    census_check(&baseline);
    AUTO_FREE char *measure =
        fixture_format("%zu rounds of a secret, a detached job and an undo; %d daemon kills",
                       each * (KILLS + 1), KILLS);
    report_target(measure, result, "nothing lost, no survivor or leak", true);
}
