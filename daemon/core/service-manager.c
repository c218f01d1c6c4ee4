/* Socket activation for systemd and launchd, and state notifications for systemd. */
#include "daemon/core/service-manager.h"

#include "src/os/fd.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <uv.h>

#ifdef __APPLE__
#include <launch.h>

int service_manager_socket(void)
{
    int *fds = NULL;
    size_t count = 0;
    if (launch_activate_socket("Listener", &fds, &count) != 0)
        return -1;
    const int fd = count > 0 ? fds[0] : -1;
    for (size_t i = 1; i < count; i++)
        close(fds[i]);
    free(fds);
    return fd;
}
#else
#define FIRST_PASSED_FD 3

int service_manager_socket(void)
{
    const char *pid = getenv("LISTEN_PID");
    const char *count = getenv("LISTEN_FDS");
    return pid && count && strtol(pid, NULL, 10) == getpid() && strtol(count, NULL, 10) >= 1
               ? FIRST_PASSED_FD
               : -1;
}
#endif

void service_manager_notify(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path || (path[0] != '/' && path[0] != '@') || strlen(path) >= sizeof(address.sun_path))
        return;
    const size_t length = strlen(path);
    memcpy(address.sun_path, path, length);
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    AUTO_CLOSE int fd = fd_socket(AF_UNIX, SOCK_DGRAM);
    if (fd >= 0)
        sendto(fd, state, strlen(state), MSG_DONTWAIT, (const struct sockaddr *)&address,
               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
}

void service_manager_notify_reloading(void)
{
    char state[64];
    snprintf(state, sizeof(state), "RELOADING=1\nMONOTONIC_USEC=%llu",
             (unsigned long long)(uv_hrtime() / 1000));
    service_manager_notify(state);
}
