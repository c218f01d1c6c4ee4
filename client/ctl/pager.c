/* Runs $PAGER, or less, and feeds it. */
#include "client/ctl/pager.h"

#include "client/ctl/ctl.h"
#include "src/os/fd.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

/* A shell command, or NULL for no pager. PATH is not searched for less: it may lead into the
 * workspace, where the command under review could have left a program of that name. */
static const char *choose(void)
{
    static const struct {
        const char *path, *command;
    } defaults[] = {{"/usr/bin/less", "exec /usr/bin/less -FRX"},
                    {"/bin/less", "exec /bin/less -FRX"}};
    if (!isatty(STDOUT_FILENO))
        return NULL;
    const char *given = getenv("PAGER");
    if (given)
        return *given ? given : NULL;
    const char *terminal = getenv("TERM");
    for (size_t i = 0; terminal && strcmp(terminal, "dumb") != 0 && i < COUNT_OF(defaults); i++)
        if (access(defaults[i].path, X_OK) == 0)
            return defaults[i].command;
    return NULL;
}

/* The pager starts in / so that it finds nothing of the workspace's by a relative path. LESS makes
 * PAGER=less show colours. */
static _Noreturn void become(const char *command, int input)
{
    if (dup2(input, STDIN_FILENO) >= 0 && chdir("/") == 0 && setenv("LESS", "FRX", 0) == 0)
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
    _exit(EXIT_CANNOT_EXECUTE);
}

static void start(struct pager *pager)
{
    pager->started = true;
    const char *command = choose();
    int ends[2];
    if (!command || !fd_pipe(ends))
        return;
    const pid_t pid = fork();
    if (pid == 0)
        become(command, ends[0]);
    fd_close(&ends[0]);
    if (pid < 0) {
        fd_close(&ends[1]);
        return;
    }
    pager->pid = pid;
    pager->input = ends[1];
    /* The keyboard's signals are for the pager. If they ended this process, the shell would take
     * the terminal back from under it. */
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

bool pager_write(struct pager *pager, const struct buf *text)
{
    if (!pager->started && text->length > 0)
        start(pager);
    if (pager->pid > 0 && !text->failed)
        return fd_write_all(pager->input, text->data, text->length);
    if (pager->status == EXIT_SUCCESS)
        pager->status = ctl_print(text);
    return pager->status == EXIT_SUCCESS;
}

int pager_finish(struct pager *pager)
{
    if (pager->pid == 0)
        return pager->status;
    fd_close(&pager->input);
    int status = 0;
    while (waitpid(pager->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    pager->pid = 0;
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    if (code != EXIT_CANNOT_EXECUTE && code != EXIT_NOT_FOUND)
        return pager->status;
    ctl_say("cannot run the pager '%s'; correct PAGER, or set it empty for no pager", choose());
    return EXIT_REFUSED;
}
