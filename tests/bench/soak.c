/* A bounded soak. It fails on a lost or crossed byte, a survivor or a leak. */
#include "tests/bench/soak.h"

#include <string.h>
#include <sys/prctl.h>

#define CONNECTIONS 10

static void report_memory(const char *measure, const char *figure, long limit_mib)
{
    const long kib = process_figure(fixture.daemon, figure);
    AUTO_FREE char *result = fixture_format("%.1f MiB", (double)kib / 1024);
    AUTO_FREE char *target = fixture_format("< %ld MiB", limit_mib);
    report_target(measure, result, limit_mib ? target : NULL, kib < limit_mib * 1024);
}

/* Gives each waiting job its own line, and checks that it is the one to come back. */
static void release_jobs(struct session *session, long long first, long long count)
{
    CLEANUP(event_free) struct event event = {0};
    for (long long id = first; id < first + count; id++) {
        AUTO_FREE char *line = fixture_format("line for job %lld\n", id);
        session_send(session, 0, "write",
                     json_pack("{s:I,s:s,s:b}", "id", (json_int_t)id, "data", line, "close", true));
        AUTO_BUF struct buf echoed = {0};
        do {
            session_next(session, &event);
            if (event.id != id)
                fixture_fail("job %lld spoke when %lld was asked", event.id, id);
            buf_append(&echoed, buf_text(&event.output), event.output.length);
        } while (!event_result(&event));
        exec_check(event_result(&event));
        if (strcmp(buf_text(&echoed), line) != 0)
            fixture_fail("job %lld answered \"%s\"", id, buf_text(&echoed));
    }
}

static void soak_crowd(void)
{
    const long long each = (long long)fixture_scale(500, 100) / CONNECTIONS;
    const struct census baseline = census_baseline();
    struct session sessions[CONNECTIONS];
    const double start = clock_ms();
    for (long long i = 0; i < CONNECTIONS; i++) {
        session_open(&sessions[i]);
        for (long long id = 1 + i * each; id <= (i + 1) * each; id++) {
            json_t *params = exec_params(soak_workspace((size_t)id), json_pack("[s]", "cat"));
            json_object_set_new(params, "stdin", json_true());
            session_send(&sessions[i], id, "exec", params);
        }
    }
    /* None can end before its stdin closes, so when the last has started all are running. */
    CLEANUP(event_free) struct event event = {0};
    for (long long n = 0; n < CONNECTIONS * each; n++) {
        session_next(&sessions[n / each], &event);
        if (event_result(&event) || !event.message)
            fixture_fail("job %lld did not wait for its input", event.id);
    }
    AUTO_FREE char *result =
        fixture_format("all running after %.1f s", (clock_ms() - start) / 1000);
    for (long long i = 0; i < CONNECTIONS; i++) {
        release_jobs(&sessions[i], 1 + i * each, each);
        session_close(&sessions[i]);
    }
    census_check(&baseline);
    AUTO_FREE char *measure = fixture_format("%lld jobs at once", CONNECTIONS * each);
    report_target(measure, result, "no wrong byte, survivor or leak", true);
    report_memory("The daemon's peak memory meanwhile", "VmHWM", 0);
}

static void soak_stall(void)
{
    const size_t length = fixture_scale(GIB, 128 * MIB);
    const struct census baseline = census_baseline();
    struct emitter emitter = {.seed = 1, .length = {length, MIB}};
    struct session session;
    session_open(&session);
    session_send(&session, 1, "exec", emitter_params(&emitter, fixture.workspace));
    CLEANUP(event_free) struct event event = {0};
    size_t next_stall = 0;
    do {
        if (emitter.received[STREAM_STDOUT] >= next_stall) {
            clock_pause((unsigned)fixture_scale(2000, 250));
            next_stall += length / 4 + 1;
        }
        session_next(&session, &event);
        emitter_receive(&emitter, &event);
    } while (!event_result(&event));
    emitter_check_whole(&emitter, event_result(&event));
    session_close(&session);
    census_check(&baseline);
    AUTO_FREE char *measure =
        fixture_format("The daemon's peak memory, %zu MiB to a client that stalls", length / MIB);
    report_memory(measure, "VmHWM", 32);
}

static void soak_idle(void)
{
    const unsigned seconds = (unsigned)fixture_scale(15, 2);
    census_baseline();
    const long before = census_wakeups();
    clock_pause(seconds * 1000);
    const long wakeups = census_wakeups() - before;
    report_memory("The daemon's memory when idle, after two jobs", "VmRSS", 6);
    report_memory("The same without pages of files, which processes share", "RssAnon", 6);
    AUTO_FREE char *measure =
        fixture_format("Its wake-ups in %u s, once the pool has expired", seconds);
    AUTO_FREE char *result = fixture_format("%ld", wakeups);
    report_target(measure, result, "0", wakeups == 0);
}

int main(int argc, char **argv)
{
    static const struct part parts[] = {{"crowd", soak_crowd},
                                        {"churn", soak_churn},
                                        {"features", soak_features},
                                        {"stall", soak_stall},
                                        {"idle", soak_idle}};
    if (argc == 2 + EMITTER_ARGUMENTS && strcmp(argv[1], "--emit") == 0)
        return emitter_main(argv + 2);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    fixture_run(argc, argv, parts, COUNT_OF(parts));
    return EXIT_SUCCESS;
}
