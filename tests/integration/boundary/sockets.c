#include "tests/integration/boundary/sockets.h"

#include "src/base/path.h"

#include <errno.h>
#include <sys/un.h>

const struct sandbox_kind sandboxes[SANDBOX_KINDS] = {
    {READ_ONLY, NULL},
    {WORKSPACE_WRITE, NULL},
    {WORKSPACE_WRITE, "{'network':'full'}"},
};

/* A copy, since a checkout under /tmp is hidden from commands. */
const char *sockets(const char *arguments)
{
    const char *script = fmt("%s/sockets.py", fx.outside);
    if (!exists(script))
        write_file(script, read_file(fmt("%s/tests/integration/boundary/sockets.py", fx.source)));
    return fmt("python3 -IS %s %s", script, arguments);
}

const char *unique(const char *name)
{
    return name[0] == '@' ? fmt("%s-%s", name, path_name(fx.root)) : name;
}

int host_socket(const char *name, int type)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t length = strlen(name);
    ck_assert_uint_lt(length, sizeof(address.sun_path));
    memcpy(address.sun_path, name, length + 1);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    const int fd = fd_socket(AF_UNIX, type);
    REQUIRE(bind(fd, (struct sockaddr *)&address,
                 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) == 0 &&
                (type == SOCK_DGRAM || listen(fd, 8) == 0),
            "cannot serve %s: %s", name, strerror(errno));
    return fd;
}

void expect_unreached(struct run confined, int listener, const char *command)
{
    REQUIRE(!was_dialled(listener), "the host's socket was reached by %s", describe(confined));
    assert_ok(unconfined(command));
    ck_assert(was_dialled(listener));
}

bool has_datagrams(void)
{
    return json_is_true(at(daemon_status(), "features.unix_datagrams"));
}
