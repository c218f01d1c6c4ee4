/* sbx-proxy's confinement, and what follows when it dies or misbehaves. */
#include "proto/proxy.h"
#include "src/enforce/kernel.h"
#include "tests/integration/harness/system.h"
#include "tests/integration/network/mock.h"
#include "tests/integration/network/port.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t proxy_pid(void)
{
    for (const pid_t *pid = system_processes(); *pid; pid++)
        if (system_parent(*pid) == daemon_pid() && strstr(system_command_line(*pid), "/sbx-proxy"))
            return *pid;
    return 0;
}

TEST(it_starts_with_the_first_connection_confined_and_ends_with_its_sandbox)
{
    const struct mock mock = mock_http();
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, mock.grant);
    ck_assert_int_eq(proxy_pid(), 0);
    assert_prints(client_run_in(client, sandbox, fmt("curl -sS %s/hello", mock.url)), "hello\n");
    const pid_t proxy = proxy_pid();
    const char *status = read_file(fmt("/proc/%d/status", (int)proxy));
    assert_contains(status, "Seccomp:\t2");
    assert_contains(status, "NoNewPrivs:\t1");
    client_result(client, "sandbox.close", js("{'sandbox':'%s'}", sandbox));
    WAIT_FOR(system_parent(proxy) != daemon_pid());
}

TEST(when_it_dies_the_sandbox_loses_the_network_and_nothing_else)
{
    const struct mock mock = mock_http();
    const char *fetch = fmt("curl -sS %s/hello", mock.url);
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, mock.grant);
    assert_ok(client_run_in(client, sandbox, fmt("%s; sleep 600 & echo $! >/tmp/pid", fetch)));
    const pid_t proxy = proxy_pid();
    ck_assert(proxy > 0 && kill(proxy, SIGKILL) == 0);
    WAIT_FOR(system_parent(proxy) != daemon_pid());
    const struct run failed = client_run_in(client, sandbox, fetch);
    ck_assert_int_ne(failed.exit_code, 0);
    assert_has_item(at(failed.result, "warnings"), "{'code':'proxy'}");
    assert_ok(client_run_in(client, sandbox, "kill -0 $(cat /tmp/pid) && touch a"));
    assert_prints(run_with(WORKSPACE_WRITE, fetch, mock.grant), "hello\n");
}

/* It stands for a proxy that a command has taken over: it asks for a host of its own choice. */
TEST(a_subverted_proxy_reaches_no_other_host)
{
    int port = 0;
    const int listener = listen_loopback(&port);
    sh(fmt("mkdir ../outside/bin; cp %s/{sbxd,sbx-init} ../outside/bin", fx.build));
    write_file("../outside/bin/sbx-proxy",
               fmt("#!/usr/bin/python3 -IS\n"
                   "import socket, struct\n"
                   "daemon = socket.socket(fileno=3)\n"
                   "while True:\n"
                   "    head, fds, _, _ = socket.recv_fds(daemon, 12, 1)\n"
                   "    kind, client, size = struct.unpack('III', head)\n"
                   "    size and daemon.recv(size, socket.MSG_WAITALL)\n"
                   "    if kind == %d:\n"
                   "        wish = b'\\0\\0\\0\\0' b'127.0.0.1:%d'.ljust(%zu, b'\\0')\n"
                   "        daemon.send(struct.pack('III', %d, client, len(wish)) + wish)\n"
                   "    if kind in (%d, %d):\n"
                   "        break\n",
                   PROXY_CLIENT, port, sizeof(struct proxy_wish), PROXY_OPEN, PROXY_OPENED,
                   PROXY_FAILED));
    chmod("../outside/bin/sbx-proxy", 0755);
    daemon_start(.program = fmt("%s/bin/sbxd", fx.outside));
    const char *connect = "cat </dev/tcp/127.0.0.1/${HTTP_PROXY##*:}";
    assert_has_item(
        at(run_with(WORKSPACE_WRITE, connect, allowing("127.0.0.1", 1)).result, "denials"),
        "{'rule':'allowlist'}");
    ck_assert(!was_dialled(listener));
    run_with(WORKSPACE_WRITE, connect, allowing("127.0.0.1", port));
    ck_assert(was_dialled(listener));
}

static const char *const attempts[] = {"open", "stat",    "socket", "connect",  "fast open",
                                       "fork", "execute", "signal", "map code", "pass descriptors"};

static bool attempt(const char *name, int fd, int port)
{
    const struct sockaddr_in to = {.sin_family = AF_INET,
                                   .sin_port = htons((uint16_t)port),
                                   .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (strcmp(name, "open") == 0)
        return open("file", O_RDONLY) >= 0;
    if (strcmp(name, "stat") == 0)
        return stat("file", &(struct stat){0}) == 0;
    if (strcmp(name, "socket") == 0)
        return socket(AF_UNIX, SOCK_STREAM, 0) >= 0;
    if (strcmp(name, "connect") == 0)
        return connect(fd, (const void *)&to, sizeof(to)) == 0;
    if (strcmp(name, "fast open") == 0)
        return sendto(fd, "x", 1, MSG_FASTOPEN, (const void *)&to, sizeof(to)) == 1 ||
               errno == EOPNOTSUPP;
    if (strcmp(name, "pass descriptors") == 0)
        return fd_send(fd, "x", 1, &fd, 1) == 1 || errno != EPERM;
    if (strcmp(name, "fork") == 0)
        return fork() >= 0;
    if (strcmp(name, "execute") == 0)
        return execl("/bin/true", "true", NULL) == 0;
    if (strcmp(name, "signal") == 0)
        return kill(getpid(), 0) == 0;
    return mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

TEST_EACH(its_filter_refuses_what_succeeds_without, attempts)
{
    AUTO_BUF struct buf filter = {0};
    int port = 0;
    listen_loopback(&port);
    sh("touch file");
    ck_assert(kernel_proxy_filter(&filter, &(struct error){0}));
    const struct sock_fprog program = {(unsigned short)(filter.length / sizeof(struct sock_filter)),
                                       (void *)filter.data};
    for (int confined = 0; confined < 2; confined++) {
        const pid_t child = fork();
        if (child == 0) {
            signal(SIGPIPE, SIG_IGN);
            const int fd = socket(AF_INET, SOCK_STREAM, 0);
            if (confined && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
                             prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0))
                _exit(2);
            _exit(attempt(attempts[_i], fd, port) ? 0 : 1);
        }
        int status = 0;
        ck_assert(waitpid(child, &status, 0) == child && WIFEXITED(status));
        ck_assert_int_eq(WEXITSTATUS(status), confined);
    }
}
