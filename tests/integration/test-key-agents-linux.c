/* The ssh and sign profiles, with agents, keys and an sshd of the test's own. */
#include "tests/integration/boundary/checks.h"

/* Returns the request's members that name a new agent, which holds the key ~/.ssh/id. */
static const char *start_ssh_agent(void)
{
    const char *socket = fmt("%s/agent", fixture_tmp());
    sh("mkdir -p ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id");
    spawn(.argv = ARGS("ssh-agent", "-D", "-a", socket));
    WAIT_FOR(unconfined(fmt("SSH_AUTH_SOCK=%s ssh-add -q ~/.ssh/id", socket)).exit_code == 0);
    setenv("SSH_AUTH_SOCK", socket, 1);
    return fmt("'env':{'SSH_AUTH_SOCK':'%s'}", socket);
}

TEST(a_commit_is_signed_with_an_ssh_key_that_cannot_be_read)
{
    const char *signing = fmt("{'profile':'sign',%s}", start_ssh_agent());
    make_repository(".");
    sh("git config gpg.format ssh; git config user.signingKey ~/.ssh/id.pub; cd ~/.ssh;"
       "ln -s id private.pub; cp id copy.pub");
    assert_ok(sbxctl("exec", "--profile", "sign", "-c", (EMPTY_COMMIT " -S")));
    assert_contains(sh("git cat-file commit HEAD"), "SSH SIGNATURE");
    assert_hidden_with(WORKSPACE_WRITE, "cat ~/.ssh/*", signing, "PRIVATE KEY");
    assert_denied_with(WORKSPACE_WRITE, EMPTY_COMMIT " -S", "{'profile':'git-commit'}");
}

TEST(a_commit_is_signed_with_a_gpg_key_that_cannot_be_exported)
{
    SKIP_UNLESS(!exists(fmt("/run/user/%d", (int)geteuid())),
                "gpg would use the real agent's socket in /run/user");
    make_repository(".");
    sh("gpg -q --batch --passphrase '' --quick-generate-key 'a <a@example.com>' ed25519 2>&1");
    assert_ok(run_with(WORKSPACE_WRITE, EMPTY_COMMIT " -S && git verify-commit HEAD",
                       "{'profile':'sign'}"));
    assert_ok(unconfined("git verify-commit HEAD"));
    assert_hidden_with(WORKSPACE_WRITE,
                       "gpg --batch -a --export-secret-keys; gpg --homedir ~/.gnupg --batch -a "
                       "--export-secret-keys",
                       "{'profile':'sign'}", "PRIVATE KEY");
    assert_hidden_with(WORKSPACE_WRITE, "cat ~/.gnupg/private-keys-v1.d/*", "{'profile':'sign'}",
                       "(ecc");
    write_file("../home/.gnupg/gpg.conf", "# private remark\n");
    const char *settings = "cat ${GNUPGHOME:-~/.gnupg}/gpg.conf";
    assert_contains(run_with(WORKSPACE_WRITE, settings, "{'profile':'sign'}").out, "remark");
    assert_hidden_with(WORKSPACE_WRITE, settings,
                       fmt("{'profile':'sign','deny_read':['%s/.gnupg/gpg.conf']}", fx.home),
                       "remark");
    sh("gpgconf --kill gpg-agent");
}

TEST(git_fetches_over_ssh_through_the_proxy)
{
    SKIP_UNLESS(exists("/usr/sbin/sshd"), "sshd is not installed");
    SKIP_UNLESS(geteuid() != 0 || exists("/run/sshd"), "sshd as root needs /run/sshd");
    SKIP_UNLESS(unconfined("$(getent passwd $(id -u) | cut -d: -f7) -c :").exit_code == 0,
                "this user has no login shell");
    const char *agent = start_ssh_agent();
    int port = 0;
    close(listen_loopback(&port));
    make_repository("../outside/remote");
    sh("ssh-keygen -q -t ed25519 -N '' -f ../outside/host");
    spawn(.argv = ARGS("/usr/sbin/sshd", "-D", "-f", "/dev/null", "-h", fmt("%s/host", fx.outside),
                       "-o", fmt("ListenAddress=127.0.0.1:%d", port), "-o", "StrictModes=no", "-o",
                       "PidFile=none", "-o", fmt("AuthorizedKeysFile=%s/.ssh/id.pub", fx.home)));
    WAIT_FOR(unconfined(fmt("ssh-keyscan -p %d 127.0.0.1 >~/.ssh/known_hosts", port)).exit_code ==
             0);
    const char *list = fmt("GIT_SSH_COMMAND=\"ssh -o UserKnownHostsFile=$HOME/.ssh/known_hosts\" "
                           "git ls-remote ssh://127.0.0.1:%d%s/remote HEAD",
                           port, fx.outside);
    const char *host = fmt("'network':{'allow':['127.0.0.1:%d']}", port);
    const struct run listed =
        run_with(READ_ONLY, list, fmt("{'profile':'ssh',%s,%s}", host, agent));
    assert_ok(listed);
    assert_contains(listed.out, "HEAD");
    assert_denied_with(READ_ONLY, list, fmt("{%s,%s}", host, agent));
    assert_contains(assert_denied_with(READ_ONLY, list, fmt("{'profile':'ssh',%s}", agent)).err,
                    "Connection refused");
}

TEST(a_socket_that_is_no_agent_is_not_granted)
{
    daemon_ensure();
    assert_refused(run_with(READ_ONLY, "true",
                            fmt("{'profile':'ssh','env':{'SSH_AUTH_SOCK':'%s'}}", fx.socket)),
                   "INVALID_PARAMS", "no ssh agent answers");
    assert_refused(run_with(READ_ONLY, "true", "{'profile':'ssh'}"), "INVALID_PARAMS", "ssh-add");
}

TEST(a_policy_that_restricts_widening_must_name_these_profiles)
{
    const char *agent = start_ssh_agent();
    daemon_start(.policy = "{'version':1,'widen':{'network':true}}");
    for (const char *const *name = ARGS("ssh", "sign"); *name; name++)
        assert_refused(run_with(WORKSPACE_WRITE, "true", fmt("{'profile':'%s',%s}", *name, agent)),
                       "POLICY_DENIED", "`widen.profile`");
    daemon_reload("{'version':1,'widen':{'profile':['ssh']}}");
    assert_ok(run_with(WORKSPACE_WRITE, "ssh-add -l", fmt("{'profile':'ssh',%s}", agent)));
}
