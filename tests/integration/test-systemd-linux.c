/* The service under a real `systemd --user`. with-session provides what that needs. */
#include "tests/integration/harness.h"

#include <sys/stat.h>

#define systemctl(...) assert_ok(program("systemctl", "--user", __VA_ARGS__))

/* with-session says here why it could not provide one. */
#define SKIP_WITHOUT_SESSION()                                                                     \
    SKIP_UNLESS(!getenv("SBX_TEST_NO_SESSION"), "%s", getenv("SBX_TEST_NO_SESSION"))

static struct process *manager;
static const char *installed; /* sbxctl */

static void start_manager(const char *prefix)
{
    const char *bin = fmt("%s/%s/bin", fx.root, prefix);
    make_directory(bin);
    assert_ok(program("cp", fx.sbxd, fx.sbxctl, fmt("%s/sbx-init", fx.build),
                      fmt("%s/sbx-proxy", fx.build), bin));
    installed = fmt("%s/sbxctl", bin);
    /* There is no journal, and the harness reads the daemon's log. The leak check at exit would
     * hang now and then: systemd follows SIGTERM with SIGCONT, which undoes the checker's stop. */
    write_file(fmt("%s/.config/systemd/user/sbxd.service.d/log.conf", fx.home),
               fmt("[Service]\nStandardError=append:%s\nEnvironment=LSAN_OPTIONS=detect_leaks=0\n",
                   fx.log));

    const char *systemd = exists("/lib/systemd/systemd") ? "/lib" : "/usr/lib";
    manager = spawn(.argv = ARGS(fmt("%s/systemd/systemd", systemd), "--user",
                                 "--unit=basic.target", "--log-target=console"),
                    .env = ARGS("SBX_SOCKET"), .log = fx.log);
    WAIT_FOR(!process_running(manager) ||
             unconfined("systemctl --user is-active basic.target").exit_code == 0);
    REQUIRE(process_running(manager), "systemd did not start");
}

static void stop_manager(void)
{
    systemctl("exit");
    assert_ok(process_finish(manager));
}

static void install(void)
{
    assert_ok(program(installed, "service", "install"));
}

static const char *property(const char *name)
{
    return sh(fmt("systemctl --user show --value -p %s sbxd.service | tr -d '\\n'", name));
}

static pid_t main_pid(void)
{
    return (pid_t)strtol(property("MainPID"), NULL, 10);
}

static json_t *status(void)
{
    const struct run asked = program(installed, "status", "--json");
    assert_ok(asked);
    return parse(asked.out);
}

static void assert_service_runs_commands(void)
{
    assert_prints(program(installed, "exec", "--no-autostart", "-c", "echo hi > f; cat f"), "hi\n");
    ck_assert_int_eq(int_at(status(), "pid"), main_pid());
}

static struct process *start_job(void)
{
    const char *command =
        "trap 'echo > trapped; exit' TERM; setsid sleep 731 & echo > running; wait";
    struct process *job = spawn(.argv = ARGS(installed, "exec", "--json", "-c", command));
    WAIT_FOR(exists("running") && survivors("sleep 731") == 1);
    return job;
}

static const char *const prefixes[] = {"my 100%u prefix é", "o'brien \"$HOME\" \\n [x]*"};

TEST_EACH(the_first_request_starts_the_installed_daemon, prefixes)
{
    SKIP_WITHOUT_SESSION();
    start_manager(prefixes[_i]);
    install();
    systemctl("stop", "sbxd.service");
    ck_assert_int_eq(main_pid(), 0);
    struct stat socket;
    ck_assert_int_eq(stat(fx.socket, &socket), 0);
    ck_assert_int_eq(socket.st_mode & 0777, 0600);

    assert_service_runs_commands();
    WAIT_FOR(strcmp(property("ActiveState"), "active") == 0);
    assert_prints(program("readlink", fmt("/proc/%d/exe", main_pid())),
                  fmt("%s/%s/bin/sbxd\n", fx.root, prefixes[_i]));
    systemctl("is-enabled", "sbxd.socket");

    assert_ok(program(installed, "service", "uninstall"));
    ck_assert(!exists(fx.socket));
    ck_assert_str_eq(property("LoadState"), "not-found");
    ck_assert_str_eq(sh("find ~/.config/systemd -name sbxd.socket -o -name sbxd.service"), "");
    stop_manager();
}

TEST(it_reloads_restarts_and_comes_back_from_a_crash)
{
    SKIP_WITHOUT_SESSION();
    start_manager("prefix");
    install();
    const pid_t first = main_pid();
    write_policy("{'version':1}");
    systemctl("reload", "sbxd.service");
    WAIT_FOR(json_is_true(at(status(), "policy.loaded")));
    ck_assert_int_eq(main_pid(), first);

    systemctl("restart", "sbxd.service");
    assert_service_runs_commands();
    const pid_t second = main_pid();
    ck_assert_int_ne(second, first);

    kill(second, SIGKILL);
    WAIT_FOR(main_pid() != 0 && main_pid() != second);
    assert_service_runs_commands();
    stop_manager();
}

TEST(stopping_it_ends_jobs_and_answers_them)
{
    SKIP_WITHOUT_SESSION();
    start_manager("prefix");
    install();
    struct process *job = start_job();
    systemctl("stop", "sbxd.service");
    assert_json(parse(process_finish(job).out), "{'status':'cancelled'}");
    ck_assert(exists("trapped"));
    ck_assert_uint_eq(survivors("sleep 731"), 0);
    ck_assert_str_eq(property("Result"), "success");
    stop_manager();
}

TEST(nothing_of_the_service_leaks_into_commands)
{
    SKIP_WITHOUT_SESSION();
    start_manager("prefix");
    install();
    ck_assert_str_eq(property("Delegate"), "yes");
    ck_assert_str_eq(property("OOMPolicy"), "continue");
    const char *inherited = "env --list-signal-handling true 2>&1;"
                            "grep NoNewPrivs /proc/self/status; ls /proc/$$/fd;"
                            "env | grep -E '^(LISTEN_|NOTIFY_|JOURNAL_|INVOCATION_)' || true";
    assert_prints(program(installed, "exec", "-m", FULL_ACCESS, "-c", inherited),
                  "NoNewPrivs:\t0\n0\n1\n2\n");
    const struct run doctor = program(installed, "doctor", "--json");
    assert_ok(doctor);
    assert_has_item(at(parse(doctor.out), "layers"), "{'name':'service','state':'on'}");
    stop_manager();
}

TEST(the_doctor_sees_a_service_that_does_not_listen)
{
    SKIP_WITHOUT_SESSION();
    start_manager("prefix");
    install();
    systemctl("stop", "sbxd.socket", "sbxd.service");
    const struct run doctor = program(installed, "doctor", "--json");
    assert_has_item(at(parse(doctor.out), "layers"), "{'name':'service','state':'off'}");
    assert_contains(doctor.out, "installed, but stopped");
    stop_manager();
}

TEST(it_takes_over_from_an_autostarted_daemon_but_spares_its_work)
{
    SKIP_WITHOUT_SESSION();
    start_manager("prefix");
    struct process *job = start_job();
    const pid_t autostarted = (pid_t)int_at(status(), "pid");
    const struct run refused = program(installed, "service", "install");
    assert_exit(refused, 125);
    assert_contains(refused.err, "--force");
    ck_assert(process_running(job));

    assert_ok(program(installed, "service", "install", "--force"));
    assert_json(parse(process_finish(job).out), "{'status':'cancelled'}");
    WAIT_FOR(!system_alive(autostarted));
    assert_service_runs_commands();
    install();
    assert_service_runs_commands();
    stop_manager();
}

TEST(it_uses_the_installers_policy_and_socket)
{
    SKIP_WITHOUT_SESSION();
    start_manager("prefix");
    const char *config = fmt("%s/my 50%% \"config\"", fx.root);
    setenv("XDG_CONFIG_HOME", config, 1);
    setenv("SBX_SOCKET", fmt("%s/run/a %%u $b/s", fx.root), 1);
    setenv("https_proxy", "http://user:password@proxy.invalid", 1);
    const struct run done = program(installed, "service", "install");
    assert_ok(done);
    assert_contains(done.out, "does not get this shell's https_proxy");
    assert_lacks(read_file(fmt("%s/systemd/user/sbxd.service", config)), "password");
    assert_service_runs_commands();
    ck_assert_str_eq(text_at(status(), "policy.path"), fmt("%s/sbx/policy.json", config));
    assert_ok(program(installed, "service", "uninstall"));
    ck_assert_str_eq(property("LoadState"), "not-found");
    stop_manager();
}

TEST(a_service_that_cannot_start_fails_the_install_until_mended)
{
    SKIP_WITHOUT_SESSION();
    start_manager("prefix");
    write_policy("{'version':1,'no_such_key':1}");
    const struct run failed = program(installed, "service", "install");
    assert_exit(failed, 125);
    assert_contains(failed.err, "journalctl --user -u sbxd");
    write_policy("{'version':1}");
    install();
    assert_service_runs_commands();
    stop_manager();
}
