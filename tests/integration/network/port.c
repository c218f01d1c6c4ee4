#include "tests/integration/network/port.h"

#include "tests/integration/harness.h"

#include <netinet/in.h>

int reserve_port(void)
{
    const int fd = fd_socket(AF_INET, SOCK_STREAM);
    struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(at);
    ck_assert(fd >= 0 && bind(fd, (struct sockaddr *)&at, size) == 0 &&
              getsockname(fd, (struct sockaddr *)&at, &size) == 0);
#ifdef __linux__
    /* While this stays bound no other test is given the port, yet a listener can share it. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
#else
    close(fd);
#endif
    return ntohs(at.sin_port);
}
