/* sbxctl stop: stops the daemon, and waits until it has exited. */
#include "client/ctl/ctl.h"
#include "client/ctl/system.h"
#include "client/ctl/verbs.h"
#include "client/lib/failure.h"
#include "src/os/fd.h"

#include <string.h>

enum { JOBS_END_MS = 60000, EXIT_MS = 5000 };

static int print_outcome(const struct args *args, bool was_running)
{
    AUTO_JSON json_t *outcome = json_pack("{s:b}", "stopped", was_running);
    if (args_has(args, "json"))
        return ctl_print_json(outcome);
    if (!was_running)
        ctl_say("sbxd is not running");
    return EXIT_SUCCESS;
}

/* Waits for the process to exit, not just to disconnect. It holds its lock until then, and the
 * caller may want to start another daemon at once. */
static bool await_exit(struct sbx_client *client, int process, pid_t pid, struct sbx_error *error)
{
    const struct sbx_event *event = NULL;
    int got = 0;
    while ((got = sbx_next(client, JOBS_END_MS, &event, NULL)) > 0)
        continue;
    if (got == 0)
        return failure_set(error, FAILURE_CONNECTION,
                           "sbxd (pid %ld) is still ending its jobs; wait, or kill it", (long)pid);
    if (process >= 0)
        system_poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, EXIT_MS);
    return true;
}

static int run(const struct args *args)
{
    struct sbx_error error;
    AUTO_CLIENT struct sbx_client *client = ctl_connect(args, false, &error);
    if (!client && strcmp(error.code, FAILURE_NOT_RUNNING) == 0)
        return print_outcome(args, false);
    AUTO_JSON json_t *status = client ? ctl_call(client, "status", NULL, &error) : NULL;
    if (!status)
        return ctl_fail(args, &error);
    const pid_t pid = (pid_t)json_integer_value(json_object_get(status, "pid"));
    AUTO_CLOSE int process = system_watch_exit(pid);
    AUTO_JSON json_t *answer = ctl_call(client, "shutdown", NULL, &error);
    return answer && await_exit(client, process, pid, &error) ? print_outcome(args, true)
                                                              : ctl_fail(args, &error);
}

const struct verb verb_stop = {
    .name = "stop",
    .summary = "Stop the daemon, cancelling its jobs",
    .details = "Returns once it has gone. Succeeds when it is not running.\n",
    .flags = {ctl_json_flags, ctl_socket_flags},
    .run = run,
};
