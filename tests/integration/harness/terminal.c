#include "tests/integration/harness/terminal.h"

#include "tests/integration/harness/value.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void test_terminal_open(struct test_terminal *terminal)
{
    terminal->length = 0;
    terminal->master = posix_openpt(O_RDWR | O_NOCTTY);
    ck_assert(terminal->master >= 0 && grantpt(terminal->master) == 0 &&
              unlockpt(terminal->master) == 0);
    fcntl(terminal->master, F_SETFD, FD_CLOEXEC);
    terminal->name = fmt("%s", ptsname(terminal->master));
    terminal->slave = open(terminal->name, O_RDWR | O_NOCTTY | O_CLOEXEC);
}

bool test_terminal_shows(struct test_terminal *terminal, const char *part)
{
    struct pollfd watched = {.fd = terminal->master, .events = POLLIN};
    const ssize_t got = poll(&watched, 1, 0) > 0
                            ? read(terminal->master, terminal->shown + terminal->length,
                                   sizeof(terminal->shown) - terminal->length - 1)
                            : 0;
    terminal->length += got > 0 ? (size_t)got : 0;
    terminal->shown[terminal->length] = '\0';
    return strstr(terminal->shown, part) != NULL;
}
