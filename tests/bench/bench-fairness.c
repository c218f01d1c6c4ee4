/* The longest wait of one client while others send large requests and get large results. */
#include "tests/bench/race.h"

#include "src/os/fd.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAIT_TARGET_MS 20

/* Reads answers without parsing them, so that the processors stay free for the daemon. */
static void drain(const struct session *session, size_t least)
{
    static char chunk[256 * KIB];
    size_t total = 0;
    shutdown(session->fd, SHUT_WR);
    for (ssize_t got; (got = read(session->fd, chunk, sizeof(chunk))) > 0;)
        total += (size_t)got;
    if (total < least)
        fixture_fail("sbxd answered with %zu bytes, not at least %zu", total, least);
}

static void large_results(struct session *session)
{
    for (int id = 1; id <= 4; id++) {
        json_t *params =
            exec_params(fixture.workspace, json_string("head -c 16M /dev/zero | tr '\\0' '\\1'"));
        json_object_update_new(params, json_pack("{s:b,s:s}", "stream", 0, "max_output", "16M"));
        session_send(session, id, "exec", params);
    }
    drain(session, 16 * MIB * 6 * 4);
}

static void large_frame(struct session *session)
{
    json_t *values = json_array();
    for (int i = 0; i < 199000; i++)
        json_array_append_new(values, json_string("\1\1\1\1\1\1"));
    session_send(session, 1, "jobs", values);
    drain(session, 1);
}

static void large_batch(struct session *session)
{
    AUTO_BUF struct buf batch = {0};
    for (int id = 0; id < 1024; id++)
        buf_printf(&batch, "%c{\"jsonrpc\":\"2.0\",\"id\":%d,\"method\":\"status\"}",
                   id ? ',' : '[', id);
    buf_puts(&batch, "]\n");
    if (!fd_write_all(session->fd, batch.data, batch.length))
        fixture_fail("cannot send the batch");
    drain(session, 512 * KIB);
}

static void large_command(struct session *session)
{
    static char command[MIB] = "true #";
    memset(command + strlen(command), 1, sizeof(command) - 1 - strlen(command));
    session_send(session, 1, "plan", exec_params(fixture.workspace, json_string(command)));
    session_send(session, 2, "exec", exec_params(fixture.workspace, json_string(command)));
    drain(session, 1);
}

static void measure(const char *name, void (*load)(struct session *session))
{
    struct session session;
    const pid_t child = process_fork();
    session_open(&session);
    if (child == 0) {
        load(&session);
        _exit(EXIT_SUCCESS);
    }
    double longest = 0;
    for (siginfo_t ended = {0}; !ended.si_pid;
         waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT)) {
        const double start = clock_ms();
        json_decref(session_call(&session, "approvals", json_object()));
        const double waited = clock_ms() - start;
        longest = waited > longest ? waited : longest;
        clock_pause(1);
    }
    process_finish(child, name);
    session_close(&session);
    AUTO_FREE char *label = fixture_format("Another client's longest wait, during %s", name);
    AUTO_FREE char *result = fixture_format("%.1f ms", longest);
    report_target(label, result, "≤ 20 ms", longest <= WAIT_TARGET_MS);
}

void bench_fairness(void)
{
    measure("four results of 16 MiB of control characters", large_results);
    measure("a frame of 7.4 MiB and 199,000 values", large_frame);
    measure("a batch of 1,024 calls", large_batch);
    measure("`plan` and `exec` of a 1 MiB command", large_command);
    AUTO_FREE char *peak =
        fixture_format("%ld MiB", process_figure(fixture.daemon, "VmHWM") / 1024);
    report_target("The daemon's peak memory during those", peak, NULL, true);
}
