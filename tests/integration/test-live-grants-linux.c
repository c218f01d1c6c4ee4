/* Remembered grants in a sandbox that is already open. */
#include "tests/integration/boundary/checks.h"
#include "tests/integration/network/mock.h"
#include "tests/integration/network/port.h"
#include "tests/integration/undo.h"

#define SERVE                                                                                      \
    "mkdir /tmp/site; echo up >/tmp/site/state; "                                                  \
    "python3 -IS -m http.server -d /tmp/site -b 127.0.0.1 8000 >/dev/null 2>&1 & "                 \
    "until curl -s 127.0.0.1:8000 >/dev/null; do sleep 0.02; done"
#define FETCH "curl -sS localhost:8000/state"

static const char *writing(const char *path)
{
    return fmt("'allow_write':['%s']", path);
}

TEST(a_grant_reaches_the_next_command_and_the_server_stays_up)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    const char *write = "echo a >../outside/a";
    sh("echo " SECRET " >.env");
    const struct run before = client_run_in(client, sandbox, "id -u; id -g;" SERVE);
    assert_exit(client_run_in(client, sandbox, write), 1);
    must("allow", writing(fx.outside));
    const struct run first = client_run_in(client, sandbox, fmt("%s; id -u; id -g", write));
    assert_prints(first, before.out);
    assert_has_item(at(first.result, "warnings"), "{'code':'process'}");
    ck_assert(exists("../outside/a"));
    assert_prints(client_run_in(client, sandbox, "echo still >/tmp/site/state;" FETCH), "still\n");

    /* Nothing else has been opened. */
    assert_exit(client_run_in(client, sandbox, "touch ../other"), 1);
    assert_exit(client_run_in(client, sandbox, "grep -qs " SECRET " .env && exit 0; exit 1"), 1);
    assert_prints(client_run_in(client, sandbox, "grep -c : /proc/net/dev"), "1\n");
    assert_contains(client_run_in(client, sandbox, "grep CapEff /proc/self/status").out,
                    "0000000000000000");
    assert_ok(unconfined("touch ../other && grep -q " SECRET " .env"));
    client_result(client, "sandbox.close", js("{'sandbox':'%s'}", sandbox));
    assert_json(client_result(client, "jobs", NULL), "{'sandboxes':[]}");
}

TEST(hosts_are_added_one_by_one)
{
    const struct mock one = mock_http();
    const struct mock two = mock_http();
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    const char *fetch_two = fmt("curl -sSf --noproxy '' %s/hello", two.url);
    assert_ok(client_run_in(client, sandbox, SERVE));
    must("allow", fmt("'network':{'allow':['127.0.0.1:%d']}", one.port));
    assert_prints(client_run_in(client, sandbox, fmt("curl -sS %s/hello", one.url)), "hello\n");
    assert_json(client_run_in(client, sandbox, fetch_two).result,
                "{'exit_code':22,'denials':[{'kind':'network'}]}");
    must("allow", fmt("'network':{'allow':['127.0.0.1:%d']}", two.port));
    assert_prints(
        client_run_in(client, sandbox, fmt("%s; curl -sS %s/hello;" FETCH, fetch_two, one.url)),
        "hello\nhello\nup\n");
    must("revoke", "'all':true");
    assert_exit(client_run_in(client, sandbox, fmt("curl -s %s/hello", one.url)), 7);
}

TEST(a_revoked_grant_ends_all_that_runs_and_the_sandbox_goes_on)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    assert_ok(client_run_in(client, sandbox, SERVE));
    must("allow", writing(fx.outside));
    assert_ok(client_run_in(client, sandbox,
                            "exec 3>../outside/lock; flock 3; sleep 600 >/dev/null 2>&1 &"));
    const int job =
        client_request(client, "exec", js("{'sandbox':'%s','command':'sleep 600'}", sandbox));
    client_event(client, job, "started");
    assert_exit(unconfined("flock -n ../outside/lock true"), 1);
    must("revoke", writing(fx.outside));
    ck_assert_int_ne(client_finish(client, job).exit_code, 0);
    WAIT_FOR(unconfined("flock -n ../outside/lock true").exit_code == 0);
    assert_exit(client_run_in(client, sandbox, "touch ../outside/a"), 1);
    assert_ok(client_run_in(client, sandbox, "touch a"));
}

TEST(a_workspace_under_tmp_keeps_its_masks_and_a_planted_link_leads_nowhere)
{
    const char *workspace = fmt("%s/w", fixture_tmp());
    const char *granted = fmt("%s-granted", fixture_tmp());
    sh(fmt("mkdir %s; echo " SECRET " >%s/.env", workspace, workspace));
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, fmt("{'cwd':'%s'}", workspace));
    assert_ok(client_run_in(client, sandbox, fmt("ln -s %s %s", fx.home, granted)));
    client_result(client, "allow", js("{'cwd':'%s','allow_write':['%s']}", workspace, fx.outside));
    assert_prints(client_run_in(client, sandbox,
                                fmt("touch a %s/a; grep -s " SECRET " .env; readlink %s",
                                    fx.outside, granted)),
                  fmt("%s\n", fx.home));
    ck_assert(exists(fmt("%s/a", workspace)) && exists("../outside/a"));

    sh(fmt("mkdir %s", granted));
    client_result(client, "allow", js("{'cwd':'%s','allow_write':['%s']}", workspace, granted));
    const struct run ended = client_run_in(client, sandbox, fmt("touch %s/b", granted));
    sh(fmt("rmdir %s", granted));
    assert_refused(ended, "EXECUTION_ERROR", "cannot be kept");
    ck_assert(!exists(fmt("%s/b", fx.home)));
}

TEST(generations_without_processes_do_not_pile_up)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    for (int i = 0; i < 36; i++) {
        const char *path = fmt("%s/%d", fx.outside, i);
        sh(fmt("mkdir %s", path));
        must("allow", writing(path));
        assert_ok(client_run_in(client, sandbox, fmt("touch %s/a", path)));
    }
}

TEST(a_grant_from_an_earlier_daemon_applies_from_the_first_command)
{
    must("allow", writing(fx.outside));
    daemon_stop();
    daemon_start();
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    assert_json(client_run_in(client, sandbox, "touch ../outside/a").result,
                "{'exit_code':0,'warnings':[]}");
}

TEST(a_grant_that_a_wider_one_replaced_can_still_be_revoked)
{
    const char *host = "'network':{'allow':['example.invalid']}";
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    must("allow", host);
    assert_ok(client_run_in(client, sandbox, "exec 3>lock; flock 3; sleep 600 >/dev/null 2>&1 &"));
    must("allow", "'network':'full'");
    assert_exit(client_run_in(client, sandbox, "flock -n lock true"), 1);
    must("revoke", host);
    WAIT_FOR(unconfined("flock -n lock true").exit_code == 0);
}

TEST(an_approval_covers_no_grant_that_came_after_the_question)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, "{'approval':'unsafe'}");
    const json_t *write = js("{'sandbox':'%s','command':'touch ../outside/a'}", sandbox);
    for (int round = 0; round < 2; round++) {
        const int id = client_request(client, "exec", write);
        client_event(client, id, "approval");
        if (round == 0)
            must("allow", writing(fx.outside));
        client_result(client, "approve", js("{'id':%d}", id));
        const struct run ended = client_finish(client, id);
        if (round == 0)
            assert_refused(ended, "POLICY_DENIED", "send it again");
        ck_assert(exists("../outside/a") == (round == 1));
    }
}
