/* The service files, and what needs no real manager. test-systemd-linux.c has one. */
#include "tests/integration/harness.h"

/* Copies the programs under a prefix, and returns its sbxctl. */
static const char *install_in(const char *name)
{
    const char *bin = fmt("%s/%s/bin", fx.root, name);
    make_directory(bin);
    assert_ok(program("cp", fx.sbxd, fx.sbxctl, bin));
    return fmt("%s/sbxctl", bin);
}

static json_t *read_plist(const char *path)
{
    const struct run reader = program(
        "python3", "-c",
        "import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], 'rb'))))",
        path);
    assert_ok(reader);
    return parse(reader.out);
}

TEST(the_plist_names_the_program_and_the_clients_socket)
{
    const char *prefix = "a <b> & \"c\" @LOG@ é";
    const struct run shown = program(install_in(prefix), "service", "show", "--manager", "launchd");
    assert_ok(shown);
    write_file("agent.plist", shown.out);
#ifdef __APPLE__
    sh("plutil -lint agent.plist");
#endif
    assert_json(read_plist("agent.plist"),
                "{'Label':'local.sbxd', 'ProgramArguments':[%s,'--socket',%s],"
                " 'Sockets':{'Listener':{'SockPathName':%s,'SockPathMode':384}},"
                " 'EnvironmentVariables':{'XDG_CONFIG_HOME':%s}, 'StandardErrorPath':%s}",
                quoted(fmt("%s/%s/bin/sbxd", fx.root, prefix)), quoted(fx.socket),
                quoted(fx.socket), quoted(getenv("XDG_CONFIG_HOME")),
                quoted(fmt("%s/sbxd.log", fx.state)));
}

TEST(launchd_is_given_the_agent_and_has_it_taken_away)
{
    /* A stand-in that starts the daemon at once, and keeps a record. */
    write_script("../outside/launchctl",
                 "[ \"$1\" = print ] || echo \"$*\" >> calls\n"
                 "case $1:$2 in\n"
                 "print:*/local.sbxd) exit 113 ;;\n"
                 "bootstrap:*) test -f \"$3\" && sbxctl classify -c true ;;\n"
                 "esac");
    setenv("PATH", fmt("%s:%s", fx.outside, getenv("PATH")), 1);
    const char *plist = fmt("%s/Library/LaunchAgents/local.sbxd.plist", fx.home);
    const char *domain = fmt("gui/%u", geteuid()), *agent = fmt("%s/local.sbxd", domain);

    assert_ok(program(fx.sbxctl, "service", "install", "--manager", "launchd"));
    assert_json(read_plist(plist), "{'Label':'local.sbxd'}");
    assert_ok(program(fx.sbxctl, "service", "uninstall", "--manager", "launchd"));
    ck_assert(!exists(plist));
    ck_assert_str_eq(read_file("calls"), fmt("bootout %s\nenable %s\nbootstrap %s %s\nbootout %s\n",
                                             agent, agent, domain, plist, agent));
}

TEST(a_daemon_too_busy_to_list_its_jobs_is_not_stopped)
{
    write_script("../outside/launchctl", "[ \"$2\" = \"${2%/local.sbxd}\" ] || exit 113");
    setenv("PATH", fmt("%s:%s", fx.outside, getenv("PATH")), 1);
    daemon_start_tuned("'max_connections':1");
    struct client *client = client_open();
    client_result(client, "status", NULL);
    const struct run refused = program(fx.sbxctl, "service", "install", "--manager", "launchd");
    ck_assert_int_ne(refused.exit_code, 0);
    assert_contains(refused.err, "--force");
    ck_assert_int_eq(int_at(client_result(client, "status", NULL), "pid"), daemon_pid());
}

TEST(without_a_manager_nothing_changes)
{
    const struct run refused = sbxctl("service", "install", "--manager", "systemd");
    assert_exit(refused, 125);
    assert_contains(refused.err, "also works without a service");
    ck_assert(!exists(fmt("%s/.config/systemd", fx.home)));
    ck_assert_int_eq(int_at(daemon_status(), "pid"), daemon_pid());
    assert_ok(sbxctl("service", "uninstall", "--manager", "systemd"));
}

TEST(bad_input_is_refused_by_name)
{
    const struct {
        struct run run;
        const char *part;
    } refusals[] = {
        {program(fx.sbxctl, "service"), "install, uninstall"},
        {program(fx.sbxctl, "service", "show", "--manager", "init"), "systemd or launchd"},
        {program(fx.sbxctl, "service", "show", "--socket", repeat("/s", 80)), "too long"},
        {program(fx.sbxctl, "service", "show", "--socket", "/s\\"), "backslash"},
        {program(install_in("a\nExecStartPre=x"), "service", "show"), "control characters"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        assert_exit(refusals[i].run, 125);
        assert_contains(refusals[i].run.err, refusals[i].part);
        ck_assert_str_eq(refusals[i].run.out, "");
    }
}

#ifdef __linux__
TEST(systemd_finds_no_fault_in_the_units)
{
    const struct run shown = program(install_in("my 100%u prefix"), "service", "show");
    assert_ok(shown);
    write_file("shown", shown.out);
    sh("awk '/^# sbxd\\.(socket|service)$/ { file = $2 } { print > file }' shown");
    const char *verify = "systemd-analyze --user --man=no verify ./sbxd.socket ./sbxd.service";
    const struct run verified = unconfined(verify);
    assert_ok(verified);
    assert_lacks(verified.err, "sbxd");

    /* The control: it does look for the program. */
    sh("rm -r ../my*");
    assert_contains(unconfined(verify).err, "my 100%u prefix/bin/sbxd");
}
#endif
