/* Remembered grants: sbxctl allow and revoke, their file, and when a grant is skipped. */
#include "tests/integration/harness.h"

#define WRITE "sbxctl exec -c 'echo x > ../outside/a'"
#define STORE "\"$(sbxctl status | sed -n 's/^grants *//p')\""

static struct run ctl(const char *script)
{
    daemon_ensure();
    return unconfined(script);
}

static void allow_outside(void)
{
    assert_ok(ctl("sbxctl allow --allow-write ../outside"));
    assert_ok(ctl(WRITE));
}

static void assert_refused_with(const char *script, const char *part)
{
    const struct run refused = ctl(script);
    ck_assert_msg(refused.exit_code == 125, "%s", describe(refused));
    assert_contains(refused.err, part);
}

static void assert_skipped(const char *part)
{
    const struct run plain = ctl("sbxctl exec -- true");
    assert_ok(plain);
    assert_contains(plain.err, part);
    ck_assert_int_eq(ctl(WRITE).exit_code, 1);
}

TEST(a_grant_lasts_until_it_is_revoked)
{
    ck_assert_int_eq(ctl(WRITE).exit_code, 1);
    allow_outside();
    assert_contains(ctl("mkdir sub; cd sub; sbxctl allow").out, "--allow-write /");
    assert_contains(ctl("sbxctl plan -- true").out, "remembered grants\n  --allow-write /");
    assert_ok(ctl("sbxctl exec -m read_only -- true"));
    ck_assert_int_eq(ctl("cd sub; sbxctl exec -c 'echo x > ../../outside/a'").exit_code, 1);
    assert_ok(ctl("sbxctl revoke --allow-write ../outside"));
    ck_assert_int_eq(ctl(WRITE).exit_code, 1);
    assert_refused_with("sbxctl revoke --allow-write ../outside", "is not remembered");
    assert_contains(ctl("sbxctl log --event allow").out, "--allow-write /");
    assert_contains(ctl("sbxctl log --event revoke").out, "--allow-write /");
}

TEST(the_hint_can_be_pasted_anywhere)
{
    const char *hint = strstr(ctl(WRITE).err, "sbxctl allow ");
    ck_assert_ptr_nonnull(hint);
    assert_ok(ctl(fmt("cd /; %.*s", (int)strcspn(hint, "\n"), hint)));
    assert_ok(ctl(WRITE));
}

TEST(last_takes_the_latest_denial)
{
    assert_refused_with("sbxctl allow --last", "no denial");
    ck_assert_int_eq(ctl(WRITE).exit_code, 1);
    assert_contains(ctl("mkdir sub; cd sub; sbxctl allow --last").out, "--allow-write /");
    assert_ok(ctl(WRITE));
}

TEST(last_takes_no_grant_that_lets_code_run_outside)
{
    sh("touch ~/.bashrc");
    ck_assert_int_eq(ctl("sbxctl exec -c 'echo x >>~/.bashrc'").exit_code, 1);
    assert_refused_with("sbxctl allow --last", "start-up files");
    assert_contains(ctl("sbxctl allow --allow-write ~/.bashrc 2>&1").out, "start-up files");
}

TEST(what_could_not_work_is_refused)
{
    assert_refused_with("sbxctl allow --allow-write ../missing", "does not exist");
    assert_refused_with("sbxctl allow --allow-write ~", "home directory");
    assert_refused_with("sbxctl allow --profile nonesuch", "no profile");
    assert_refused_with("ln -s ../outside link; sbxctl allow --allow-write link", "symlink");
    assert_contains(ctl("sbxctl allow").out, "Nothing is remembered");
}

TEST(a_command_cannot_grant)
{
    const char *attempt = "sbxctl allow --no-autostart --allow-write ../outside";
    write_file("attempt", attempt);
    assert_ok(ctl("cp \"$(command -v sbxctl)\" . && ./sbxctl --version"));
    assert_refused_with("sbxctl exec -e SBX_SOCKET -c \"./$(cat attempt)\"", "sbxctl: ");
    ck_assert_int_eq(ctl(WRITE).exit_code, 1);
    assert_ok(ctl(fmt("./%s", attempt)));
    assert_contains(ctl("cat " STORE).out, "outside");
    assert_lacks(ctl("sbxctl exec -- cat " STORE).out, "outside");
    ctl("sbxctl exec -- rm -f " STORE);
    assert_ok(ctl(WRITE));
}

static const struct {
    const char *change, *warning;
} changes[] = {
    {"rm -r ../outside", "no longer exists"},
    {"mv ../outside ../moved; ln -s moved ../outside", "symlink"},
    {"mv ../outside ../moved; mkdir ../outside", "replaced"},
    {"echo '{' > " STORE, "no remembered grant applies"},
    {"echo '{\"version\":2}' > " STORE, "newer sbx"},
    {"sed -i.old 's/\"allow_write\"/\"profile\"/' " STORE, "no profile"},
};

TEST_EACH(a_grant_that_no_longer_applies_is_skipped, changes)
{
    allow_outside();
    assert_ok(ctl(changes[_i].change));
    assert_skipped(changes[_i].warning);
}

TEST(another_directory_does_not_inherit_grants)
{
    assert_ok(ctl("mkdir a b; cd a; sbxctl allow --workspace . --allow-write ../../outside"));
    assert_ok(ctl("sbxctl exec -C a -- touch ../../outside/a"));
    const struct run swapped = ctl("mv a c; mv b a; sbxctl exec -C a -- touch ../../outside/a");
    ck_assert_int_eq(swapped.exit_code, 1);
    assert_contains(swapped.err, "another directory");
}

TEST(a_damaged_file_is_kept)
{
    allow_outside();
    assert_refused_with("echo mine > " STORE "; sbxctl allow --profile npm", "grants.json");
    assert_prints(ctl("cat " STORE), "mine\n");
    assert_contains(ctl("sbxctl status").out, "grants.json:1");
}

TEST(an_explicit_none_wins)
{
    assert_ok(ctl("sbxctl allow --allow-host a.test"));
    assert_contains(ctl("sbxctl plan -- true").out, "a.test");
    assert_lacks(ctl("sbxctl plan --network none -- true").out, "a.test");
}

static const char *const removals[] = {"sbxctl revoke --all", "rm " STORE};

TEST_EACH(a_running_command_ends_with_its_grant, removals)
{
    allow_outside();
    const struct run ended = ctl(fmt("sbxctl exec -c 'touch ready; sleep 600' &"
                                     "until [ -e ready ]; do sleep 0.02; done; %s; wait",
                                     removals[_i]));
    assert_contains(ended.err, "was revoked");
}

TEST(a_safe_command_gets_no_grant)
{
    allow_outside();
    assert_lacks(ctl("sbxctl plan --approval unsafe -- ls").out, "remembered grants");
    assert_contains(ctl("sbxctl plan --approval unsafe -- touch a").out, "remembered grants");
}

TEST(grants_stay_within_widen)
{
    allow_outside();
    daemon_reload("{'version':1,'widen':false}");
    assert_skipped("widen.allow_write");
    assert_refused_with("sbxctl allow --allow-host a.test", "widen.network");
}

TEST(a_taken_port_breaks_no_command)
{
    int port = 0;
    listen_loopback(&port);
    assert_ok(ctl(fmt("sbxctl allow --publish %d", port)));
    assert_skipped("port is taken");
}

TEST(an_always_does_not_cover_a_later_grant)
{
    const char *params = "{'approval':'unsafe'}";
    struct client *client = client_open();
    int id = client_request(client, "exec", exec_params(WORKSPACE_WRITE, "touch a", params));
    assert_json(client_next(client), "{'method':'approval'}");
    client_act(client, "approve", id, "{'decision':'always'}");
    assert_ok(client_finish(client, id));
    assert_ok(ctl("sbxctl allow --allow-host a.test"));
    client = client_open();
    id = client_request(client, "exec", exec_params(WORKSPACE_WRITE, "touch a", params));
    assert_json(client_next(client),
                "{'method':'approval','params':{'id':%d,"
                "'grants':{'remembered':{'allow_host':['a.test']}}}}",
                id);
}
