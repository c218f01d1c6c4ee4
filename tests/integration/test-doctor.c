#include "tests/integration/harness.h"

static json_t *layer(const json_t *report, const char *name)
{
    json_t *found = find_match(at(report, "layers"), js("{'name':%s}", quoted(name)));
    REQUIRE(found, "no layer %s in %s", name, dump(report));
    return found;
}

static const char *remedy_for(struct run doctor, const char *name)
{
    assert_exit(doctor, 1);
    const json_t *report = parse(doctor.out);
    assert_json(report, "{'ok':false}");
    assert_json(layer(report, name), "{'state':'off','required':true}");
    return text_at(layer(report, name), "detail");
}

TEST(every_wall_holds_and_nothing_is_left)
{
    const struct run doctor = sbxctl("doctor", "--json", "-C", ".");
    assert_ok(doctor);
    const json_t *report = parse(doctor.out);
    assert_json(report, "{'ok':true}");
    const char *const *name =
        ARGS("daemon", "policy", "audit", "sandbox", "files", "carve-outs", "secrets", "network",
             "daemon-socket", "processes", "temp-files");
    for (; *name; name++)
        assert_json(layer(report, *name), "{'state':'on','required':true}");
    assert_json(layer(report, "service"), "{'required':false}");
    assert_json(layer(report, "here-documents"), "{'state':'on','required':false}");
    ck_assert_int_eq(daemon_counter("finished"), 4);
    ck_assert_str_eq(sh("ls -A"), "");
}

TEST(it_starts_the_daemon_and_speaks_plainly)
{
    const struct run doctor = program(fx.sbxctl, "doctor");
    assert_ok(doctor);
    assert_contains(doctor.out, "\nsecrets        on       reading .env was refused\n");
    assert_contains(doctor.out, "The sandbox works.");
}

TEST(a_wall_that_the_policy_took_down_is_off)
{
    daemon_start(.policy = fmt("{'version':1,'writable_roots':[%s]}", quoted(fx.outside)));
    const struct run doctor = sbxctl("doctor", "--json", "-C", fx.outside);
    assert_contains(remedy_for(doctor, "files"), "succeeded");
    assert_json(layer(parse(doctor.out), "network"), "{'state':'on'}");
}

static struct run doctor_with(const char *name, const char *script)
{
    write_script(fmt("../outside/%s", name), script);
    daemon_start(.env = ARGS(fmt("PATH=%s:/usr/bin:/bin", fx.outside)));
    return sbxctl("doctor", "--json");
}

TEST(a_mktemp_that_fails_is_off)
{
    assert_contains(remedy_for(doctor_with("mktemp", "echo no room >&2; exit 1"), "temp-files"),
                    "\nno room");
}

static const char *const tools[][2] = {{"zsh", "here-documents"}, {"cc", "toolchain"}};

TEST_EACH(a_tool_that_fails_is_named, tools)
{
    const struct run doctor = doctor_with(tools[_i][0], "exit 1");
    assert_ok(doctor);
    const json_t *found = layer(parse(doctor.out), tools[_i][1]);
    assert_json(found, "{'state':'off','required':false}");
    assert_contains(text_at(found, "detail"), fmt("\n%s failed", tools[_i][0]));
}

TEST(a_daemon_that_cannot_start_is_the_finding)
{
    write_policy("{'version':1,'no_such_key':1}");
    assert_contains(remedy_for(program(fx.sbxctl, "doctor", "--json"), "daemon"), "no_such_key");
}

TEST(a_place_that_is_missing_is_named)
{
    assert_contains(remedy_for(sbxctl("doctor", "--json", "-C", "absent"), "sandbox"), "/absent");
}

#ifdef __linux__
TEST(a_missing_bubblewrap_gets_its_remedy)
{
    daemon_start(.bwrap = fmt("%s/absent", fx.outside));
    assert_contains(remedy_for(sbxctl("doctor", "--json"), "sandbox"), "Install bubblewrap");
}

TEST(an_old_bubblewrap_gets_its_remedy)
{
    daemon_start(.bwrap = write_script("../outside/bwrap",
                                       "echo \"bwrap: Unknown option $1\" >&2; exit 1"));
    assert_contains(remedy_for(sbxctl("doctor", "--json"), "sandbox"), "too old");
}

/* In these two, an outer bubblewrap plays the host, so the kernel's refusal is real. */
#define CONTAINED(...)                                                                             \
    program(fx.bwrap, "--unshare-user", "--dev-bind", "/", "/", __VA_ARGS__, fx.sbxctl, "doctor",  \
            "--json")

TEST(a_covered_proc_gets_its_remedy)
{
    assert_contains(remedy_for(CONTAINED("--ro-bind", "/dev/null", "/proc/uptime"), "sandbox"),
                    "systempaths=unconfined");
}

TEST(user_namespaces_that_are_off_get_their_remedy)
{
    const char *switch_off = "echo 0 > /proc/sys/user/max_user_namespaces && "
                             "exec setpriv --inh-caps=-all --ambient-caps=-all \"$@\"";
    const struct run doctor =
        CONTAINED("--cap-add", "CAP_SYS_RESOURCE", "sh", "-c", switch_off, "sh");
    assert_contains(remedy_for(doctor, "sandbox"), "sysctl -w user.max_user_namespaces=");
}
#endif
