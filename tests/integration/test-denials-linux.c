/* What a result says was refused, and that each suggested grant works. */
#include "tests/integration/harness.h"

#define EXPLAIN "{'explain':true}"

static json_t *denials(struct run ended)
{
    ck_assert_msg(ended.result != NULL, "%s", describe(ended));
    return at(ended.result, "denials");
}

static const struct {
    const char *command, *target, *rule;
} writes[] = {
    {"echo > node_modules/p/new", "ws/node_modules/p/new", "carve_out"},
    {"echo >> node_modules/p/a", "ws/node_modules/p/a", "carve_out"},
    {"cd node_modules && mkdir q", "ws/node_modules/q", "carve_out"},
    {"rm node_modules/p/a", "ws/node_modules/p/a", "carve_out"},
    {"chmod +x node_modules/p/a", "ws/node_modules/p/a", "carve_out"},
    {"ln -s a .claude/link", "ws/.claude/link", "carve_out"},
    {"echo > ../outside/new", "outside/new", NULL},
    {"echo > out/new", "outside/new", NULL},
    {"mv ../outside/a ../outside/b", "outside/a", NULL},
};

TEST_EACH(explain_reports_a_write_with_a_grant_that_allows_it, writes)
{
    sh("mkdir -p node_modules/p .claude; touch node_modules/p/a ../outside/a; ln -s ../outside "
       "out");
    const char *command = writes[_i].command;
    assert_json(denials(run(WORKSPACE_WRITE, command)), "[]");
    const struct run explained = run_with(WORKSPACE_WRITE, command, EXPLAIN);
    assert_exit(explained, 1);
    const json_t *denial = at(denials(explained), "0");
    assert_json(denial, "{'kind':'write','target':'%s/%s'}", fx.root, writes[_i].target);
    if (writes[_i].rule)
        ck_assert_str_eq(text_at(denial, "rule"), writes[_i].rule);

    json_t *params = exec_params(WORKSPACE_WRITE, command, EXPLAIN);
    ck_assert_int_eq(json_object_update(params, at(denial, "grant")), 0);
    assert_json(run_params(params).result, "{'exit_code':0,'denials':[]}");
}

TEST(a_commit_is_pointed_to_its_profile)
{
    sh("git init -q; touch a");
    assert_has_item(denials(assert_denied_with(WORKSPACE_WRITE, "git add a", EXPLAIN)),
                    "{'kind':'write','grant':{'profile':'git-commit'}}");
}

static const char *const guarded_writes[] = {
    "echo > .git/hooks/a", "echo >> .git/config", "echo > ~/new", "echo >> .env", "echo > ~/.ssh/a",
};

TEST_EACH(a_suggested_grant_is_never_a_dead_end, guarded_writes)
{
    sh("git init -q; mkdir -p .git/hooks ~/.ssh; touch .env");
    const char *command = guarded_writes[_i];
    const json_t *grant = at(denials(run_with(WORKSPACE_WRITE, command, EXPLAIN)), "0.grant");
    ck_assert_ptr_nonnull(grant);
    assert_ok(json_is_null(grant) ? unconfined(command)
                                  : run_with(WORKSPACE_WRITE, command, dump(grant)));
}

TEST(read_only_reports_a_write_to_the_workspace)
{
    const json_t *found = denials(assert_denied_with(READ_ONLY, "echo > a", EXPLAIN));
    assert_json(found, "[{'kind':'write','target':'%s/a'}]", fx.workspace);
    ck_assert_ptr_null(at(found, "0.grant.allow_write"));
}

TEST(nothing_is_guessed_or_invented)
{
    sh("mkdir node_modules");
    const char *command = "echo > a; echo > /tmp/a; echo > /dev/null; echo > $XDG_CACHE_HOME/a;"
                          "echo > missing/a; mkdir -p node_modules ../outside; rm -f ../outside/no;"
                          "echo 'touch: /etc/a: Read-only file system' > /dev/stderr; exit 1";
    assert_json(run_with(WORKSPACE_WRITE, command, EXPLAIN).result, "{'exit_code':1,'denials':[]}");
}

TEST(repeats_are_merged_and_the_list_is_bounded)
{
    const struct run same =
        run_with(WORKSPACE_WRITE, "for i in {1..100}; do : > ../outside/a; done", EXPLAIN);
    assert_json(denials(same), "[{}]");
    const struct run many =
        run_with(WORKSPACE_WRITE, "for i in {1..100}; do : > ../outside/$i; done", EXPLAIN);
    ck_assert_uint_eq(json_array_size(denials(many)), 64);
    assert_has_item(at(many.result, "warnings"), "{'code':'truncated'}");
}

TEST(a_target_can_be_any_bytes)
{
    const char *command = "echo > ../outside/$'\\e[2J\\xff'";
    assert_json(denials(run_with(WORKSPACE_WRITE, command, EXPLAIN)), "[{'kind':'write'}]");
    const struct run shown = sbxctl("exec", "--explain", "-c", fmt("exec 2>&-; %s", command));
    assert_contains(shown.err, "denied: write");
    assert_lacks(shown.err, "\033");
}

TEST_EACH(a_refused_socket_is_always_reported, sandboxed_modes)
{
    const char *path = fmt("%s/db", fx.outside);
    const char *dial = "socat -u /dev/null UNIX-CONNECT:../outside/db";
    listen_unix(path);
    const json_t *found = denials(assert_denied(sandboxed_modes[_i], dial));
    assert_json(found, "[{'kind':'socket','target':'%s','grant':{'policy':{'sockets':['%s']}}}]",
                path, path);
    daemon_reload(fmt("{'version':1,'sockets':%s}", dump(at(found, "0.grant.policy.sockets"))));
    assert_json(run(sandboxed_modes[_i], dial).result, "{'exit_code':0,'denials':[]}");
}

TEST(a_refused_connection_is_reported_even_without_a_network)
{
    int port = 0;
    listen_loopback(&port);
    const char *dial = fmt("exec 3<>/dev/tcp/127.0.0.1/%d", port);
    const json_t *found = denials(assert_denied(WORKSPACE_WRITE, dial));
    assert_json(found, "[{'kind':'network'}]");
    assert_ok(run_with(WORKSPACE_WRITE, dial, dump(at(found, "0.grant"))));
}

TEST(the_proxys_refusal_is_reported_with_a_grant_that_allows_it)
{
    int port = 0;
    const int listener = listen_loopback(&port);
    const char *tunnel = fmt("socat -t 0 -u /dev/null PROXY:127.0.0.1:127.0.0.1:%d,"
                             "proxyport=${http_proxy##*:}",
                             port);
    const json_t *found =
        denials(run_with(WORKSPACE_WRITE, tunnel, "{'network':{'allow':['a.test']}}"));
    assert_json(found, "[{'kind':'network','target':'127.0.0.1:%d'}]", port);
    ck_assert(!was_dialled(listener));
    assert_json(run_with(WORKSPACE_WRITE, tunnel, dump(at(found, "0.grant"))).result,
                "{'exit_code':0,'denials':[]}");
}

TEST(in_an_open_sandbox_a_denial_goes_to_its_own_command)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, EXPLAIN);
    assert_json(denials(client_run_in(client, sandbox, "echo > ../outside/a")), "[{}]");
    assert_json(denials(client_run_in(client, sandbox, "true")), "[]");
    assert_json(denials(client_run_in(client, sandbox, "echo > ../outside/a")), "[{}]");
}

TEST(sbxctl_hints_only_when_the_command_failed)
{
    make_directory("node_modules");
    const struct run failed = sbxctl("exec", "--explain", "touch", "node_modules/a");
    assert_exit(failed, 1);
    ck_assert_str_eq(failed.out, "");
    assert_contains(failed.err, "--profile npm");
    listen_unix(fmt("%s/db", fx.outside));
    const char *dial = "socat -u /dev/null UNIX-CONNECT:../outside/db 2>/dev/null";
    assert_contains(sbxctl("exec", "-c", dial).err, "sockets");
    ck_assert_str_eq(sbxctl("exec", "-c", fmt("%s; true", dial)).err, "");
}
