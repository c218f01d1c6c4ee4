/* Many jobs, with random cancels, timeouts and disconnects. The choices are seeded. */
#include "tests/bench/soak.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CLIENTS 4
#define BATCH 5 /* jobs at once on a connection */
#define PHASES 10
#define GROWTH_MAX_KIB 2048

enum fate { FATE_FINISH, FATE_CANCEL, FATE_TIMEOUT, FATE_DISCONNECT, FATES };

struct job {
    struct emitter emitter;
    size_t patience; /* its events to let pass before a cancel; 0 cancels with the request */
    enum fate fate;
    bool done;
};

struct tally {
    _Atomic size_t jobs[FATES], bytes;
};
static struct tally *tally;

size_t soak_jobs(void)
{
    const char *given = getenv("SOAK_JOBS");
    return given && *given ? strtoul(given, NULL, 10) : fixture_scale(20000, 1000);
}

static size_t pick(size_t below)
{
    return (size_t)lrand48() % below;
}

static void cancel(struct session *session, long long id)
{
    session_send(session, 0, "cancel", json_pack("{s:I}", "id", (json_int_t)id));
}

static void start_job(struct session *session, struct job *job, long long id)
{
    static const enum fate fates[] = {FATE_FINISH, FATE_FINISH, FATE_FINISH, FATE_CANCEL,
                                      FATE_TIMEOUT};
    *job = (struct job){.fate = fates[pick(COUNT_OF(fates))]};
    job->emitter.seed = pick(1U << 30);
    job->emitter.length[STREAM_STDOUT] = 1 + pick((size_t)1 << pick(20));
    job->emitter.length[STREAM_STDERR] = pick((size_t)1 << pick(14));
    job->emitter.hangs = job->fate != FATE_FINISH && pick(4) != 0;
    job->emitter.leaves_child = pick(4) == 0;
    job->patience = pick(3);

    json_t *params = emitter_params(&job->emitter, soak_workspace(pick(2)));
    if (pick(10) == 0)
        json_object_set_new(params, "mode",
                            json_string(pick(2) ? "read_only" : "danger_full_access"));
    if (job->fate == FATE_TIMEOUT)
        json_object_set_new(params, "timeout", json_integer(1 + (json_int_t)pick(30)));
    session_send(session, id, "exec", params);
    if (job->fate == FATE_CANCEL && job->patience == 0)
        cancel(session, id);
}

static void finish_job(struct job *job, const json_t *result)
{
    const char *status = json_string_value(json_object_get(result, "status"));
    enum fate outcome = FATE_FINISH;
    if (status && strcmp(status, "cancelled") == 0)
        outcome = FATE_CANCEL;
    else if (status && strcmp(status, "timed_out") == 0)
        outcome = FATE_TIMEOUT;
    /* One that does not hang may outrun its fate. */
    if (outcome != job->fate && (outcome != FATE_FINISH || job->emitter.hangs))
        fixture_fail("a job ended in the wrong way: %s", json_dumps(result, 0));
    if (outcome == FATE_FINISH)
        emitter_check_whole(&job->emitter, result);
    tally->jobs[outcome]++;
    job->done = true;
}

/* Runs BATCH jobs together, and now and then hangs up on them. */
static void run_batch(struct session *session, long long first_id)
{
    struct job jobs[BATCH];
    for (size_t i = 0; i < BATCH; i++)
        start_job(session, &jobs[i], first_id + (long long)i);

    CLEANUP(event_free) struct event event = {0};
    size_t left = BATCH;
    for (size_t events = pick(8) ? SIZE_MAX : pick(3 * (size_t)BATCH); left && events; events--) {
        session_next(session, &event);
        const json_t *result = event_result(&event);
        if (event.id < first_id || event.id >= first_id + BATCH || jobs[event.id - first_id].done)
            fixture_fail("a frame came for request %lld, which is not running", event.id);
        struct job *job = &jobs[event.id - first_id];
        if (result) {
            finish_job(job, result);
            left--;
            continue;
        }
        emitter_receive(&job->emitter, &event);
        tally->bytes += event.output.length;
        if (job->fate == FATE_CANCEL && job->patience && --job->patience == 0)
            cancel(session, event.id);
    }
    if (left) {
        tally->jobs[FATE_DISCONNECT] += left;
        session_close(session);
        session_open(session);
    }
}

static void run_phase(size_t phase)
{
    const size_t batches = soak_jobs() / PHASES / CLIENTS / BATCH;
    pid_t clients[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i] = process_fork();
        if (clients[i] != 0)
            continue;
        srand48((long)(phase * CLIENTS + i));
        struct session session;
        session_open(&session);
        for (size_t batch = 0; batch < batches; batch++)
            run_batch(&session, 1 + (long long)batch * BATCH);
        _exit(EXIT_SUCCESS);
    }
    for (size_t i = 0; i < CLIENTS; i++)
        process_finish(clients[i], "a client");
}

void soak_churn(void)
{
    tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (tally == MAP_FAILED)
        fixture_fail("out of memory");
    const struct census baseline = census_baseline();
    long memory[PHASES];
    double elapsed = 0;
    AUTO_BUF struct buf series = {0};
    for (size_t phase = 0; phase < PHASES; phase++) {
        const double start = clock_ms();
        run_phase(phase);
        elapsed += clock_ms() - start;
        memory[phase] = census_check(&baseline).memory_kib;
        buf_printf(&series, "%.1f ", (double)memory[phase] / 1024);
    }
    buf_puts(&series, "MiB");
    /* The first phases bring the allocator to its working size. */
    if (memory[PHASES - 1] - memory[2] > GROWTH_MAX_KIB)
        fixture_fail("the daemon's memory grows: %s", buf_text(&series));

    const size_t finished = tally->jobs[FATE_FINISH], cancelled = tally->jobs[FATE_CANCEL],
                 timed_out = tally->jobs[FATE_TIMEOUT], dropped = tally->jobs[FATE_DISCONNECT];
    AUTO_FREE char *measure = fixture_format(
        "%zu jobs: %zu finished, %zu cancelled, %zu timed out, %zu disconnected",
        finished + cancelled + timed_out + dropped, finished, cancelled, timed_out, dropped);
    AUTO_FREE char *result =
        fixture_format("%.1f s, %zu MiB checked", elapsed / 1000, tally->bytes / MIB);
    report_target(measure, result, "no wrong byte, survivor or leak", true);
    report_target("The daemon's memory after each tenth", buf_text(&series), "flat", true);
}
