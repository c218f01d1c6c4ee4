/* Looks at sbxd's file whenever a client comes to an idle daemon. */
#include "daemon/upgrade.h"

#include "daemon/core/current-policy.h"
#include "daemon/core/log.h"
#include "daemon/core/state.h"
#include "daemon/jobs/open-sandbox.h"
#include "daemon/jobs/table.h"
#include "daemon/rpc/listener.h"
#include "src/os/dirs.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *program;
static struct stat running;

void upgrade_start(void)
{
    program = dirs_self();
    if (program && stat(program, &running) != 0) {
        free(program);
        program = NULL;
    }
}

/* A file that is missing, or not yet executable, is still being installed. */
static bool is_replaced(void)
{
    struct stat now;
    return program && stat(program, &now) == 0 && now.st_size > 0 &&
           (now.st_ino != running.st_ino || now.st_mtime != running.st_mtime) &&
           access(program, X_OK) == 0;
}

/* A successor that finds no policy file takes the defaults, which may be looser. */
static bool would_lose_policy(void)
{
    static bool lost;
    const bool was_lost = lost;
    const char *file = current_policy_file();
    lost = file && access(file, F_OK) != 0;
    if (lost && !was_lost)
        log_line(LOG_WARNING,
                 "not giving way to the new %s, since %s is gone; put it back, or run `sbxctl "
                 "stop` to take the defaults",
                 program, file);
    return lost;
}

bool upgrade_if_due(void)
{
    if (connection_count() > 0 || !table_empty() || open_sandbox_count() > 0 || !is_replaced() ||
        would_lose_policy())
        return false;
    log_line(LOG_INFO, "%s has been replaced; giving way to the new one", program);
    listener_hold();
    daemon_stop();
    return true;
}

bool upgrade_finish(const char *const *argv)
{
    if (!listener_is_held())
        return true;
    if (listener_bequeath())
        execv(program, (char *const *)argv);
    log_line(LOG_ERROR, "cannot run the new %s: %s; install sbx again", program, strerror(errno));
    listener_close();
    return false;
}
