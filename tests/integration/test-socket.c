/* sbxd's socket, from its creation to its removal, and the daemon's command line. */
#include "tests/integration/harness.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define ANOTHER_INSTANCE 3
#define NOBODY 65534

static unsigned permissions(const char *path)
{
    struct stat info;
    REQUIRE(lstat(path, &info) == 0, "%s is missing", path);
    return info.st_mode & 07777;
}

static bool listening(const char *path)
{
    AUTO_CLOSE int fd = client_dial(path);
    return fd >= 0;
}

static void expect_service_at(const char *path, struct process *daemon)
{
    WAIT_FOR(listening(path) || !process_running(daemon));
    assert_json(client_result(client_open_at(path), "status", NULL), "{'socket':%s,'pid':%d}",
                quoted(path), process_pid(daemon));
    kill(process_pid(daemon), SIGTERM);
    assert_ok(process_finish(daemon));
    ck_assert(!exists(path));
}

static void clear_umask(void)
{
    umask(0);
}

TEST(the_socket_is_private_whatever_the_umask)
{
    daemon_start(.hook = clear_umask);
    ck_assert_uint_eq(permissions(fx.socket), 0600);
    ck_assert_uint_eq(permissions(fmt("%s/run/sbx", fx.root)), 0700);
}

TEST(the_flag_wins_then_the_variable_then_the_runtime_directory)
{
    const char *flag = fmt("%s/a/flag.sock", fx.root), *named = fmt("%s/b/named.sock", fx.root);
    const char *variable = fmt("SBX_SOCKET=%s", named);
    expect_service_at(flag, spawn(.argv = ARGS(fx.sbxd, "--socket", flag), .env = ARGS(variable)));
    expect_service_at(named, spawn(.argv = ARGS(fx.sbxd), .env = ARGS(variable)));
    expect_service_at(fx.socket, spawn(.argv = ARGS(fx.sbxd), .env = ARGS("SBX_SOCKET")));
}

#ifdef __linux__
/* On a /tmp of the test's own, since the real one may hold somebody's daemon. */
TEST(without_a_runtime_directory_the_socket_is_private_under_tmp)
{
    const char *directory = fmt("/tmp/sbx-%u", geteuid());
    const char *script = fmt("set -e; mkdir -m 777 %s; sbxctl exec -m " FULL_ACCESS " echo ran;"
                             "stat -c %%a %s %s/sbx.sock; sbxctl stop >&2",
                             directory, directory, directory);
    struct process *session =
        spawn(.argv = ARGS(fx.bwrap, "--dev-bind", "/", "/", "--tmpfs", "/tmp", "--bind", fx.build,
                           fx.build, "--bind", fx.root, fx.root, "bash", "-c", script),
              .env = ARGS("SBX_SOCKET", "XDG_RUNTIME_DIR"));
    assert_prints(process_finish(session), "ran\n700\n600\n");
}
#endif

TEST(a_relative_socket_path_starts_at_the_current_directory)
{
    expect_service_at(fmt("%s/d é/s", fx.workspace),
                      spawn(.argv = ARGS(fx.sbxd, "--socket", "d é/s")));
}

TEST_AS_ROOT(a_peer_with_another_uid_is_refused)
{
    daemon_start();
    /* With the file permissions out of the way, only the daemon's own check is left. */
    sh("chmod 755 .. ../run ../run/sbx && chmod 666 \"$SBX_SOCKET\"");
    ck_assert_int_eq(seteuid(NOBODY), 0);
    struct client *stranger = client_open_at(fx.socket);
    ck_assert_int_eq(seteuid(0), 0);

    const char *request =
        fmt("%s\n", dump(js("{'jsonrpc':'2.0','id':1,'method':'exec','params':%s}",
                            dump(exec_params(FULL_ACCESS, "touch ran", NULL)))));
    fd_send(client_fd(stranger), request, strlen(request), NULL, 0);
    for (const json_t *frame; (frame = client_next(stranger));)
        ck_assert_msg(at(frame, "error"), "the stranger got %s", dump(frame));
    ck_assert_int_eq(daemon_counter("started"), 0);
    ck_assert(!exists("ran"));

    client_send_bytes(client_open(), request, strlen(request));
    WAIT_FOR(exists("ran"));
}

TEST_AS_ROOT(a_socket_directory_of_another_user_is_refused)
{
    const char *directory = fmt("%s/run/sbx", fx.root);
    make_directory(directory);
    ck_assert_int_eq(chown(directory, NOBODY, NOBODY), 0);
    const struct run refused = program(fx.sbxd);
    assert_exit(refused, 1);
    assert_contains(refused.err, directory);
    ck_assert(!exists(fx.socket));
}

TEST(a_second_daemon_leaves_the_first_alone)
{
    daemon_start();
    const struct run second = program(fx.sbxd);
    assert_exit(second, ANOTHER_INSTANCE);
    assert_contains(second.err, fx.socket);
    ck_assert_int_eq(int_at(daemon_status(), "pid"), daemon_pid());
}

static size_t count_running(struct process *const *rivals, size_t count)
{
    size_t running = 0;
    for (size_t i = 0; i < count; i++)
        running += process_running(rivals[i]);
    return running;
}

TEST_LOOP(of_simultaneous_starts_exactly_one_serves, 2)
{
    const bool stale = _i;
    if (stale)
        close(listen_unix(fx.socket));
    struct process *rivals[8];
    for (size_t i = 0; i < COUNT_OF(rivals); i++)
        rivals[i] = spawn(.argv = ARGS(fx.sbxd));
    WAIT_FOR(count_running(rivals, COUNT_OF(rivals)) <= 1);
    ck_assert_uint_eq(count_running(rivals, COUNT_OF(rivals)), 1);
    for (size_t i = 0; i < COUNT_OF(rivals); i++) {
        if (process_running(rivals[i]))
            expect_service_at(fx.socket, rivals[i]);
        else
            assert_exit(process_finish(rivals[i]), ANOTHER_INSTANCE);
    }
}

TEST(the_socket_of_a_killed_daemon_is_recovered)
{
    assert_ok(run(WORKSPACE_WRITE, "true"));
    daemon_end(SIGKILL);
    ck_assert(exists(fx.socket));
    daemon_start();
    assert_prints(run(WORKSPACE_WRITE, "echo again"), "again\n");
}

TEST(a_file_in_the_sockets_place_is_kept)
{
    write_file(fx.socket, "precious");
    const struct run refused = program(fx.sbxd);
    assert_exit(refused, 1);
    assert_contains(refused.err, fx.socket);
    ck_assert_str_eq(read_file(fx.socket), "precious");
}

TEST(another_programs_live_socket_is_kept)
{
    const int listener = listen_unix(fx.socket);
    const struct run refused = program(fx.sbxd);
    ck_assert_int_gt(refused.exit_code, 0);
    assert_contains(refused.err, fx.socket);
    ck_assert(listening(fx.socket) && was_dialled(listener));
}

TEST(the_longest_path_serves_and_a_longer_one_is_refused_by_name)
{
    const size_t room = sizeof(((struct sockaddr_un *)NULL)->sun_path) - 1 - strlen(fx.outside) - 1;
    const char *longest = fmt("%s/%s", fx.outside, repeat("s", room));
    const struct run refused = program(fx.sbxd, "--socket", fmt("%sx", longest));
    ck_assert_int_gt(refused.exit_code, 0);
    assert_contains(refused.err, fmt("%sx", longest));
    assert_contains(refused.err, "too long");
    assert_prints(unconfined("ls -A ../outside"), "");
    expect_service_at(longest, spawn(.argv = ARGS(fx.sbxd, "--socket", longest)));
}

TEST(shutdown_is_answered_and_removes_the_socket)
{
    struct client *bystander = client_open(), *client = client_open();
    client_result(bystander, "status", NULL);
    ck_assert_str_eq(dump(client_result(client, "shutdown", NULL)), "{}");
    ck_assert_ptr_null(client_next(client));
    ck_assert_ptr_null(client_next(bystander));
    assert_ok(daemon_end(0));
    ck_assert(!exists(fx.socket));
}

TEST(an_interrupt_stops_the_daemon_cleanly)
{
    daemon_start();
    assert_ok(daemon_end(SIGINT));
    ck_assert(!exists(fx.socket));
}

TEST(help_and_version_start_nothing)
{
    const struct run help = program(fx.sbxd, "--help");
    assert_ok(help);
    for (const char *const *flag = ARGS("--socket", "--bwrap", "--config", "--check"); *flag;
         flag++)
        assert_contains(help.out, *flag);
    assert_contains(program(fx.sbxd, "--version").out, SBX_VERSION);
    ck_assert(!exists(fx.socket));
}

static const char *const misuses[][2] = {
    {"--sokcet", "--sokcet"},
    {"--socket", "--socket"},
    {"stray", "stray"},
    {"--platform=amiga", "amiga"},
};

TEST_EACH(a_bad_command_line_is_named, misuses)
{
    const struct run refused = program(fx.sbxd, misuses[_i][0]);
    assert_exit(refused, 2);
    assert_contains(refused.err, misuses[_i][1]);
    ck_assert(!exists(fx.socket));
}

static void close_standard_streams(void)
{
    for (int fd = 0; fd < 3; fd++)
        close(fd);
}

TEST(a_daemon_started_without_standard_streams_works)
{
    daemon_start(.hook = close_standard_streams);
    for (size_t i = 0; i < COUNT_OF(all_modes); i++)
        assert_prints(run(all_modes[i], "cat; echo fine"), "fine\n");
}
