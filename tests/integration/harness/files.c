#include "tests/integration/harness/files.h"

#include "src/base/path.h"
#include "src/os/dirs.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "tests/integration/harness/value.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define FILE_MAX (256 * MIB)

static const char *absolute(const char *path)
{
    return keep(dirs_absolute(path));
}

void make_directory(const char *path)
{
    REQUIRE(file_make_directories(absolute(path)), "cannot create %s: %s", path, strerror(errno));
}

void write_bytes(const char *path, const void *data, size_t length)
{
    make_directory(keep(path_parent(absolute(path))));
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    REQUIRE(fd >= 0 && fd_write_all(fd, data, length), "cannot write %s: %s", path,
            strerror(errno));
}

void write_file(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

const char *write_script(const char *path, const char *body)
{
    write_file(path, fmt("#!/bin/bash\n%s\n", body));
    REQUIRE(chmod(path, 0755) == 0, "cannot chmod %s: %s", path, strerror(errno));
    return absolute(path);
}

const char *read_file(const char *path)
{
    struct buf text = {0};
    REQUIRE(file_read(path, FILE_MAX, &text), "cannot read %s: %s", path, strerror(errno));
    return keep(buf_take(&text));
}

bool exists(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

bool file_contains(const char *path, const char *part)
{
    AUTO_BUF struct buf text = {0};
    return file_read(path, FILE_MAX, &text) && strstr(buf_text(&text), part);
}

const char *noise(size_t length)
{
    char *bytes = keep(calloc(length + 1, 1));
    uint64_t state = 1;
    for (size_t i = 0; i < length; i++) {
        state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        bytes[i] = (char)(state >> 56);
    }
    return bytes;
}

static int listen_at(const struct sockaddr *address, socklen_t size)
{
    const int fd = fd_socket(address->sa_family, SOCK_STREAM);
    REQUIRE(fd >= 0 && bind(fd, address, size) == 0 && listen(fd, 128) == 0, "cannot listen: %s",
            strerror(errno));
    return fd;
}

int listen_loopback(int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);
    const int fd = listen_at((struct sockaddr *)&address, size);
    REQUIRE(getsockname(fd, (struct sockaddr *)&address, &size) == 0, "%s", strerror(errno));
    *port = ntohs(address.sin_port);
    return fd;
}

int listen_unix(const char *path)
{
    struct sockaddr_un address;
    struct error err;
    make_directory(keep(path_parent(absolute(path))));
    REQUIRE(dirs_socket_address(path, &address, &err), "%s", err.text);
    return listen_at((struct sockaddr *)&address, sizeof(address));
}

bool was_dialled(int listener)
{
    return poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 0) > 0;
}
