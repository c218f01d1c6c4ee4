/* libsbx, through the shared library. */
#include "client/sbx.h"
#include "tests/integration/harness.h"

#include <poll.h>
#include <sys/wait.h>

#if defined(__SANITIZE_ADDRESS__)
#define SANITIZERS "-fsanitize=address,undefined"
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SANITIZERS "-fsanitize=address,undefined"
#endif
#endif
#ifndef SANITIZERS
#define SANITIZERS ""
#endif

static struct sbx_error error;

static struct sbx_client *connected(void)
{
    daemon_ensure();
    struct sbx_client *client = sbx_connect(NULL, 0, &error);
    REQUIRE(client, "%s", error.message);
    return client;
}

static int64_t start(struct sbx_client *client, const char *script, const char *options)
{
    const int64_t id = sbx_exec(client, WORKSPACE_WRITE, fx.workspace, ARGS("bash", "-c", script),
                                options ? tighten(options) : NULL, &error);
    REQUIRE(id > 0, "%s", error.message);
    return id;
}

static const struct sbx_event *next(struct sbx_client *client)
{
    const struct sbx_event *event = NULL;
    REQUIRE(sbx_next(client, PATIENCE_MS, &event, &error) == 1, "no event: %s", error.message);
    return event;
}

static const struct sbx_event *await(struct sbx_client *client, int64_t id,
                                     enum sbx_event_kind kind)
{
    for (;;) {
        const struct sbx_event *event = next(client);
        if (event->id == id && event->kind == kind)
            return event;
    }
}

TEST(it_starts_the_daemon_only_when_asked_and_leaves_no_child)
{
    ck_assert_ptr_null(sbx_connect(NULL, 0, &error));
    ck_assert_str_eq(error.code, "NOT_RUNNING");
    ck_assert_ptr_null(sbx_connect(NULL, 2, NULL));
    struct sbx_client *client = sbx_connect(NULL, SBX_AUTOSTART, &error);
    REQUIRE(client, "%s", error.message);
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
    assert_json(parse(keep(sbx_call(client, "status", NULL, &error))), "{'version':'%s'}",
                sbx_version());
    sbx_close(client);
}
END_TEST

TEST(commands_on_one_connection_keep_their_own_bytes)
{
    const size_t size = MIB;
    const char *data = noise(size);
    struct sbx_client *client = connected();
    const int64_t echo = start(client, "cat", "{'stdin':true}");
    const int64_t other = start(client, "echo é >&2; exit 3", NULL);
    ck_assert_int_gt(sbx_write(client, echo, data, size, true, &error), 0);
    AUTO_BUF struct buf echoed = {0};
    AUTO_BUF struct buf complaint = {0};
    for (int answers = 0; answers < 3;) {
        const struct sbx_event *event = next(client);
        if (event->kind == SBX_EVENT_STDOUT && event->id == echo)
            buf_append(&echoed, event->data, event->length);
        if (event->kind == SBX_EVENT_STDERR && event->id == other)
            buf_append(&complaint, event->data, event->length);
        ck_assert_ptr_null(event->error);
        if (event->kind == SBX_EVENT_RESULT) {
            ck_assert_int_eq(event->exit_status, event->id == echo    ? 0
                                                 : event->id == other ? 3
                                                                      : -1);
            answers++;
        }
    }
    ck_assert(echoed.length == size && memcmp(echoed.data, data, size) == 0);
    ck_assert_str_eq(buf_text(&complaint), "é\n");
    sbx_close(client);
}
END_TEST

TEST(pipes_belong_to_the_right_command)
{
    struct sbx_client *client = connected();
    for (int i = 1; i <= 4; i++)
        ck_assert_int_eq(start(client, i % 2 ? fmt("printf %d", i) : "cat",
                               i % 2 ? "{'pipes':true}" : "{'pipes':true,'stdin':'pipe'}"),
                         i);
    for (int started = 0; started < 4;) {
        const struct sbx_event *event = next(client);
        if (event->kind != SBX_EVENT_STARTED)
            continue;
        ck_assert((event->pipes[2] >= 0) == (event->id % 2 == 0));
        if (event->pipes[2] >= 0) {
            ck_assert(fd_write_all(event->pipes[2], fmt("%d", (int)event->id), 1));
            close(event->pipes[2]);
        }
        char byte = 0;
        poll(&(struct pollfd){.fd = event->pipes[0], .events = POLLIN}, 1, PATIENCE_MS);
        ck_assert_int_eq(read(event->pipes[0], &byte, 1), 1);
        ck_assert_int_eq(byte - '0', event->id);
        close(event->pipes[0]);
        close(event->pipes[1]);
        started++;
    }
    sbx_close(client);
}
END_TEST

TEST(cancel_and_close_end_commands)
{
    struct sbx_client *client = connected();
    const int64_t first = start(client, "trap 'exit 0' TERM; sleep 600 & echo up; wait", NULL);
    await(client, first, SBX_EVENT_STDOUT);
    const struct sbx_event *event = NULL;
    ck_assert_int_eq(sbx_next(client, 0, &event, &error), 0);
    ck_assert_ptr_null(sbx_call(client, "status", NULL, &error));
    assert_contains(error.message, "another request is unanswered");
    sbx_cancel(client, first, &error);
    ck_assert_int_eq(await(client, first, SBX_EVENT_RESULT)->exit_status, 143);
    await(client, start(client, "sleep 600", NULL), SBX_EVENT_STARTED);
    sbx_close(client);
    WAIT_FOR(daemon_counter("running") == 0);
}
END_TEST

TEST(errors_leave_the_connection_usable)
{
    struct sbx_client *client = connected();
    ck_assert_int_eq(sbx_send(client, "exec", "{oops", &error), -1);
    ck_assert_str_eq(error.code, "INVALID_PARAMS");
    ck_assert_int_eq(sbx_exec(client, READ_ONLY, "/", ARGS("echo", "\xff"), NULL, &error), -1);
    assert_contains(error.message, "argv[1]");
    ck_assert_int_eq(sbx_write(client, 1, "", 5 * MIB, false, &error), -1);
    ck_assert_str_eq(error.code, "LIMIT_EXCEEDED");
    ck_assert_ptr_null(sbx_call(client, "nonesuch", NULL, &error));
    ck_assert_str_eq(error.code, "METHOD_NOT_FOUND");
    const int64_t id = start(client, "true", "{'timeuot':1}");
    assert_contains(await(client, id, SBX_EVENT_ERROR)->error->message, "timeuot");
    ck_assert_int_eq(await(client, start(client, "true", NULL), SBX_EVENT_RESULT)->exit_status, 0);
    sbx_close(client);
}
END_TEST

TEST(a_lost_daemon_is_an_error_and_no_signal)
{
    signal(SIGPIPE, SIG_DFL);
    struct sbx_client *client = connected();
    daemon_end(SIGKILL);
    ck_assert_ptr_null(sbx_call(client, "status", NULL, &error));
    ck_assert_str_eq(error.code, "CONNECTION_ERROR");
    sbx_close(client);
}
END_TEST

TEST(a_listener_that_is_not_sbxd_is_named)
{
    const int listener = listen_unix("impostor");
    struct sbx_client *client = sbx_connect("impostor", 0, &error);
    REQUIRE(client, "%s", error.message);
    AUTO_CLOSE int peer = fd_accept(listener);
    ck_assert(fd_write_all(peer, "220 hello\r\n", 11));
    ck_assert_ptr_null(sbx_call(client, "status", NULL, &error));
    assert_contains(error.message, "check that the socket is sbxd's");
    sbx_close(client);
}
END_TEST

TEST(the_documented_example_builds_against_an_installation)
{
    const char *stage = fmt("%s/stage", fx.root);
    assert_ok(program("meson", "install", "-C", fx.build, "--no-rebuild", "--destdir", stage));
    const char *found = sh("find ../stage ! -type d");
    static const char *const installed[] = {"/include/sbx.h\n",
                                            "/man1/sbxctl.1\n",
                                            "/man1/sbxd.1\n",
                                            "/completions/sbxctl\n",
                                            "/zsh/site-functions/_sbxctl\n",
                                            "/vendor_completions.d/sbxctl.fish\n"};
    for (size_t i = 0; i < COUNT_OF(installed); i++)
        assert_contains(found, installed[i]);

    const char *libdir = sh(fmt("printf %%s \"$(dirname \"$(find %s -name pkgconfig)\")\"", stage));
    setenv("PKG_CONFIG_SYSROOT_DIR", stage, 1);
    setenv("PKG_CONFIG_LIBDIR", fmt("%s/pkgconfig", libdir), 1);
    assert_prints(program("pkg-config", "--modversion", "libsbx"), SBX_VERSION "\n");
    write_file("example.c", sh(fmt("awk '/^```$/ { on = 0 } on; /^```c$/ { on = 1 }' "
                                   "'%s/docs/library.md'",
                                   fx.source)));
    sh(fmt("cc -std=c99 -Wall -Wextra -pedantic -Werror " SANITIZERS " example.c -o example "
           "$(pkg-config --cflags --libs libsbx) -Wl,-rpath,%s",
           libdir));
    const struct run ran = program("./example", "sh", "-c", "echo hello; exit 6");
    assert_exit(ran, 6);
    ck_assert_str_eq(ran.out, "hello\n");
    assert_contains(system_command_line((pid_t)int_at(daemon_status(), "pid")), stage);

#ifdef __linux__
    assert_contains(sh("readelf -d example"), "[libsbx.so.0]");
    ck_assert_str_eq(
        sh(fmt("nm -D --defined-only %s/libsbx.so | awk '$2 == \"T\" || $3 !~ /^_/ { print $3 }' | "
               "LC_ALL=C sort",
               libdir)),
        sh(fmt("grep -o 'sbx_[a-z]*(' '%s/client/sbx.h' | tr -d '(' | LC_ALL=C sort -u",
               fx.source)));
#endif
}
END_TEST
