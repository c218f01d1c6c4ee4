/* Changes the settings of the caller's terminal, and restores them, even on a fatal signal. */
#include "client/ctl/terminal.h"

#include "src/base/macro.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* Static, because a signal handler needs it. */
static struct termios original;
static volatile sig_atomic_t held_fd, held = TERMINAL_UNTOUCHED;

struct terminal_dimensions terminal_dimensions(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct winsize size;
        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
            return (struct terminal_dimensions){size.ws_row, size.ws_col};
    }
    return (struct terminal_dimensions){24, 80};
}

bool terminal_in_foreground(int fd)
{
    const pid_t group = tcgetpgrp(fd);
    return group <= 0 || group == getpgrp();
}

bool terminal_adds_returns(int fd)
{
    struct termios settings;
    return tcgetattr(fd, &settings) == 0 && (settings.c_oflag & OPOST) &&
           (settings.c_oflag & ONLCR);
}

enum terminal_hold terminal_held(void)
{
    return (enum terminal_hold)held;
}

void terminal_restore(void)
{
    if (held != TERMINAL_UNTOUCHED && terminal_in_foreground(held_fd))
        tcsetattr(held_fd, TCSANOW, &original);
    held = TERMINAL_UNTOUCHED;
}

static void restore_and_die(int number)
{
    terminal_restore();
    raise(number);
}

static void guard_against_fatal_signals(void)
{
    static const int harmless[] = {
        SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH,
#ifdef __APPLE__
        SIGINFO, SIGIO,
#endif
    };
    sigset_t spared;
    sigemptyset(&spared);
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        sigaddset(&spared, harmless[i]);
    const struct sigaction guard = {.sa_handler = restore_and_die, .sa_flags = (int)SA_RESETHAND};
    for (int number = 1; number < NSIG; number++) {
        struct sigaction before;
        if (sigismember(&spared, number) == 0 && sigaction(number, NULL, &before) == 0 &&
            before.sa_handler == SIG_DFL)
            sigaction(number, &guard, NULL);
    }
}

static void apply(void)
{
    struct termios settings = original;
    if (held == TERMINAL_RAW)
        cfmakeraw(&settings);
    else
        settings.c_oflag &= ~(tcflag_t)OPOST;
    if (held == TERMINAL_SILENT)
        settings.c_lflag &= ~(tcflag_t)ECHO;
    tcsetattr(held_fd, TCSANOW, &settings);
}

void terminal_take(int fd, enum terminal_hold hold)
{
    if (terminal_held() >= hold || !terminal_in_foreground(fd))
        return;
    if (held == TERMINAL_UNTOUCHED) {
        if (tcgetattr(fd, &original) != 0)
            return;
        held_fd = fd;
        guard_against_fatal_signals();
    }
    held = (sig_atomic_t)hold;
    apply();
}

void terminal_resume(void)
{
    if (held != TERMINAL_UNTOUCHED && terminal_in_foreground(held_fd))
        apply();
    else
        held = TERMINAL_UNTOUCHED;
}
