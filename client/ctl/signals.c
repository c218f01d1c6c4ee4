/* Turns signals into records on a pipe, which a poll loop can read. */
#include "client/ctl/signals.h"

#include "src/os/fd.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static int ends[2] = {-1, -1};
static const int *listed;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    const int saved = errno;
    const unsigned char record[] = {(unsigned char)number, info->si_pid == 0};
    /* A failure is ignored: a full pipe already holds thousands of unread signals. */
    const ssize_t ignored = write(ends[1], record, sizeof(record));
    (void)ignored;
    errno = saved;
}

int signals_catch(const int *numbers)
{
    if (!fd_pipe(ends) || !fd_set_nonblocking(ends[0]) || !fd_set_nonblocking(ends[1]))
        return -1;
    const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    for (listed = numbers; *numbers; numbers++) {
        struct sigaction before;
        if (sigaction(*numbers, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(*numbers, &action, NULL);
    }
    return ends[0];
}

bool signals_next(struct caught_signal *caught)
{
    unsigned char record[2];
    if (read(ends[0], record, sizeof(record)) != sizeof(record))
        return false;
    *caught = (struct caught_signal){.number = record[0], .from_terminal = record[1]};
    return true;
}

void signals_release(void)
{
    for (; listed && *listed; listed++) {
        struct sigaction now;
        if (sigaction(*listed, NULL, &now) == 0 && now.sa_handler != SIG_IGN)
            signal(*listed, SIG_DFL);
    }
    for (struct caught_signal caught; signals_next(&caught);)
        raise(caught.number);
    fd_close(&ends[0]);
    fd_close(&ends[1]);
}

void signals_raise_default(int number)
{
    struct sigaction before;
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &before);
    raise(number);
    sigaction(number, &before, NULL);
}
