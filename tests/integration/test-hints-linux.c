/* The hints that sbxctl prints: each names the cause, and works when it is followed. */
#include "tests/integration/harness.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CAUTION "lets a command run code outside the sandbox"
#define REPOSITORY "git init -q -b main; git config user.name a; git config user.email a@a.test;"

/* The rest of the line after `lead`, or NULL. */
static const char *after(const char *text, const char *lead)
{
    const char *start = strstr(text, lead);
    start = start ? start + strlen(lead) : NULL;
    return start ? fmt("%.*s", (int)strcspn(start, "\n"), start) : NULL;
}

static struct run exec_with(const char *flags, const char *command)
{
    daemon_ensure();
    write_file("../command", command);
    return unconfined(fmt("sbxctl exec %s -c \"$(cat ../command)\"", flags));
}

/* The command fails, and succeeds once the hint is followed. Returns what the failure printed. */
static const char *follow(const char *flags, const char *command)
{
    const struct run failed = exec_with(flags, command);
    const char *more = after(failed.err, "add: ");
    ck_assert_msg(failed.exit_code != 0 && failed.exit_code != 125 && more, "%s", describe(failed));
    if (after(failed.err, "before that, run: "))
        sh(after(failed.err, "before that, run: "));
    assert_ok(exec_with(fmt("%s %s", strstr(failed.err, "drop --") ? "" : flags, more), command));
    return failed.err;
}

static const struct {
    const char *set_up, *flags, *command, *hint; /* the hint is how the flags end */
    bool risky;
} writes[] = {
    {"mkdir node_modules", "", "touch node_modules/a", "--profile npm", false},
    {"mkdir node_modules", "", "node -e 'fs.mkdirSync(`node_modules/a`)'", "--profile npm", false},
    {"mkdir node_modules", "", "seq 300000 >&2; touch node_modules/a", "--profile npm", false},
    {"mkdir .next", "", "touch .next/a", "--profile next", false},
    {"", "", "python3 -c 'open(\"../outside/a\", \"w\")'", "/outside", false},
    {"", "", "/bin/sh -c 'echo > ../outside/a'", "/outside", false},
    {"mkdir '../outside/a b'", "", "echo > '../outside/a b/c'", "/outside/a b'", false},
    {"touch ../outside/a", "", "rm ../outside/a", "/outside", false},
    {"", "", "cp /etc/passwd ../outside/", "/outside", false},
    {"", "-m read_only", "touch a", "--mode workspace_write", false},
    {"", "--explain", "cd ..; echo 2>&- > outside/a", "/outside", false},
    {"mkdir node_modules", "-m read_only", "touch node_modules/a ../outside/a", "npm", false},
    {"mkdir -p ~/.local/share", "", "mkdir -p ~/.local/share/tool/store", "/share/tool", false},
    {"mkdir -p ~/.local/share", "--explain", "mkdir -p ~/.local/share/tool", "/share/tool", false},
    {REPOSITORY "touch a", "", "git add a", "--profile git-commit", false},
    {REPOSITORY EMPTY_COMMIT, "", "git worktree add --detach w", "--profile git-commit", false},
    {REPOSITORY, "", "echo >> .git/config", "--allow-write .git", true},
    {REPOSITORY, "--profile git-commit", "touch .git/hooks/a", "--allow-write .git/hooks", true},
    {"mkdir .claude", "", "touch .claude/settings.json", "--allow-write .claude", true},
    {"touch ~/.bashrc", "", "echo >> ~/.bashrc", "/.bashrc", true},
    {"mkdir -p ~/.local/bin", "", "touch ~/.local/bin/a", "/.local/bin", true},
    {"", "-e PATH=$PATH:$(cd ../outside; pwd)", "touch ../outside/a", "/outside", true},
};

TEST_EACH(the_hint_for_a_refused_write_works, writes)
{
    sh(writes[_i].set_up);
    const char *said = follow(writes[_i].flags, writes[_i].command);
    assert_contains(fmt("%s\n", after(said, "add: ")), fmt("%s\n", writes[_i].hint));
    ck_assert_msg((strstr(said, CAUTION) != NULL) == writes[_i].risky, "%s", said);
}

TEST(an_upstream_that_was_not_saved_is_named_though_git_exits_0)
{
    sh(REPOSITORY EMPTY_COMMIT "; git init -q --bare remote; git remote add origin $PWD/remote");
    const struct run pushed = exec_with("", "git push -u origin main");
    assert_ok(pushed);
    assert_contains(pushed.err, "--profile git-commit");
    const struct run again = exec_with("--profile git-commit", "git push -u origin main && git gc");
    assert_ok(again);
    assert_lacks(again.err, "error");
    assert_prints(unconfined("git config branch.main.remote"), "origin\n");
}

static const char *const without_a_grant[] = {
    "touch ~/.local/share/a.txt",
    "touch ../a",
    "echo \"touch: cannot touch 'a': Read-only file system\" >&2; false",
    "echo \"touch: cannot touch '/tmp/a': Read-only file system\" >&2; false",
};

TEST_EACH(nothing_broad_or_unconfirmed_is_suggested, without_a_grant)
{
    sh("mkdir -p ~/.local/share");
    const struct run failed = exec_with("", without_a_grant[_i]);
    assert_exit(failed, 1);
    assert_lacks(failed.err, "to allow it");
}

TEST(only_what_the_policy_permits_is_suggested)
{
    make_directory("node_modules");
    daemon_start(.policy = "{'version':1,'widen':{'allow_write':true,'network':false}}");
    assert_contains(follow("", "touch node_modules/a"), "add: --allow-write node_modules\n");
    daemon_reload("{'version':1,'widen':false}");
    const struct run refused = exec_with("", "touch node_modules/b");
    assert_lacks(refused.err, "to allow it");
    assert_contains(refused.err, "`widen`");
}

TEST_LOOP(an_install_without_a_network_names_its_host_and_profile, 2)
{
    sh("echo {} > package.json; cd ../outside; mkdir package;"
       "echo '{\"name\":\"ms\",\"version\":\"1.0.0\"}' > package/package.json;"
       "tar czf ms.tgz package");
    struct process *registry =
        spawn(.argv = ARGS("python3", fmt("%s/tests/integration/hints-registry.py", fx.source),
                           fmt("%s/ms.tgz", fx.outside)));
    daemon_start(.policy = fmt("{'version':1,'upstream':'http://127.0.0.1:%ld','profiles':{"
                               "'wide':{'network':{'allow':['*.test']}},"
                               "'mine':{'network':{'allow':['registry.test:80']},"
                               "'writable_roots':['node_modules']}}}",
                               strtol(process_await(registry, "ready"), NULL, 10)));
    const char *said =
        follow(_i ? "--network none" : "",
               "npm i ms --registry http://registry.test --no-audit --no-update-notifier");
    assert_contains(said, "denied: network registry.test (name_lookup)");
    assert_contains(said, "add: --profile mine\n");
    ck_assert(exists("node_modules/ms/package.json"));
}
END_TEST

TEST(a_lookup_fails_and_is_blamed_only_if_it_is_the_cause)
{
    const struct run looked = run(WORKSPACE_WRITE, "getent hosts a.test");
    assert_exit(looked, 2);
    assert_has_item(
        at(looked.result, "denials"),
        "{'rule':'name_lookup','name':'a.test','grant':{'network':{'allow':['a.test']}}}");
    assert_contains(exec_with("", "getent hosts a.test").err, "add: --allow-host a.test\n");
    make_directory("node_modules");
    assert_lacks(follow("", "[ -w node_modules ] || getent hosts a.test; touch node_modules/a"),
                 "name_lookup");
}

TEST(a_port_is_suggested_only_if_the_host_listens_on_it)
{
    int open_port = 0;
    int closed_port = 0;
    listen_loopback(&open_port);
    close(listen_loopback(&closed_port));
    const char *said = follow(
        "", fmt("(: <>/dev/tcp/127.0.0.1/%d); : <>/dev/tcp/127.0.0.1/%d", closed_port, open_port));
    ck_assert_str_eq(after(said, "add: "), fmt("--allow-host localhost:%d", open_port));
}

TEST(a_commit_that_cannot_be_signed_is_pointed_to_its_profile)
{
    const char *agent = fmt("%s/agent", fx.outside);
    spawn(.argv = ARGS("ssh-agent", "-D", "-a", agent));
    WAIT_FOR(exists(agent));
    setenv("SSH_AUTH_SOCK", agent, 1);
    sh(REPOSITORY
       "mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/k; ssh-add -q ~/.ssh/k;"
       "git config gpg.format ssh; git config user.signingKey \"key::$(cat ~/.ssh/k.pub)\"");
    assert_contains(follow("--profile git-commit", EMPTY_COMMIT " -S"), "--profile sign\n");
}

TEST(ssh_is_pointed_to_its_profile)
{
    const char *said = exec_with("", "ssh -F none git.test true").err;
    assert_contains(said, "add: --profile ssh --allow-host git.test:22\n");
    assert_contains(said, CAUTION);
}

TEST(a_host_socket_comes_with_a_caution)
{
    listen_unix("../outside/db");
    assert_contains(exec_with("", "socat -u /dev/null UNIX-CONNECT:../outside/db").err, CAUTION);
}

static const struct {
    const char *on_main, *on_branch, *path;
} switches[] = {
    {"mkdir .claude; echo 1 > .claude/s.md", "echo 2 > .claude/s.md", ".claude/s.md"},
    {"mkdir .claude; echo 1 > .claude/s.md", "echo 2 > .claude/t.md", ".claude/t.md"},
    {"mkdir .claude; touch .claude/{s,t}.md", "rm .claude/t.md", ".claude/t.md"},
    {"echo 1 > .mcp.json", "echo 2 > .mcp.json", ".mcp.json"},
    {"touch a", "echo 2 > .mcp.json", ".mcp.json"},
};

TEST_EACH(a_path_that_git_left_stale_is_named_with_how_to_finish, switches)
{
    sh(fmt(REPOSITORY "%s; git add -A; git commit -qm a; git switch -qc f; %s; git add -A;"
                      "git commit -qm b; git switch -q main",
           switches[_i].on_main, switches[_i].on_branch));
    const struct run switched = exec_with("--profile git-commit", "git switch -q f");
    assert_contains(sh("git status --porcelain"), switches[_i].path);
    const char *finish = after(switched.err, "run outside the sandbox: ");
    ck_assert_msg(finish && strstr(finish, switches[_i].path), "%s", describe(switched));
    sh(finish);
    ck_assert_str_eq(sh("git status --porcelain --branch"), "## f\n");
}

TEST(a_directory_that_cannot_move_is_explained)
{
    write_file("app/api/.env", "A=1\n");
    assert_contains(exec_with("", "mv app server").err, "holds the protected path app/api/.env");
    assert_ok(unconfined("mv app server"));
}

TEST(a_group_that_cannot_be_given_is_explained)
{
    const struct run failed = exec_with("", fmt("touch a; chgrp %u a", getgid() + 1));
    assert_exit(failed, 1);
    assert_contains(failed.err, "your primary group");
}

TEST(the_crash_of_a_32_bit_program_is_explained)
{
    write_file("a.s", ".globl _start\n_start: mov $1, %eax\nxor %ebx, %ebx\nint $0x80\nhlt\n");
    SKIP_UNLESS(unconfined("as --32 a.s -o a.o && ld -m elf_i386 a.o -o old && ./old").exit_code ==
                    0,
                "this host cannot build or run an i386 program");
    assert_contains(sbxctl("exec", "./old").err, "./old is a 32-bit program");
    assert_contains(exec_with("", "./old || exit 1").err, "./old is a 32-bit program");
    assert_lacks(exec_with("", "kill -SEGV $$").err, "32-bit");
}

TEST(an_mcp_reply_has_the_same_hints)
{
    make_directory(".claude");
    daemon_ensure();
    struct process *server = spawn(.argv = ARGS(fx.sbxctl, "mcp"), .open_stdin = true);
    process_write(server,
                  tighten("{'jsonrpc':'2.0','id':0,'method':'initialize','params':{"
                          "'protocolVersion':'2025-06-18','capabilities':{},"
                          "'clientInfo':{'name':'a','version':'1'}}}\n"
                          "{'jsonrpc':'2.0','id':1,'method':'tools/call','params':{'name':'shell',"
                          "'arguments':{'command':'touch .claude/a'}}}\n"));
    const char *reply = process_await(server, "isError");
    assert_contains(reply, fmt("--allow-write %s/.claude", fx.workspace));
    assert_contains(reply, CAUTION);
    assert_ok(process_finish(server));
}

TEST(a_hint_does_not_tell_where_a_hidden_link_leads)
{
    sh(fmt("mkdir ~/.ssh ~/open && ln -s %s/far ~/.ssh/a && cp -P ~/.ssh/a ~/open", fx.outside));
    static const char claim[] =
        "echo \"touch: cannot touch '$HOME/%s/a': Read-only file system\"; false";
    assert_contains(unconfined("readlink ~/.ssh/a").out, "/far");
    assert_contains(exec_with("", fmt(claim, "open")).err, "/far");
    ck_assert_ptr_null(strstr(exec_with("", fmt(claim, ".ssh")).err, "/far"));
    ck_assert_ptr_null(strstr(exec_with("--profile private-home", fmt(claim, "open")).err, "/far"));
}

static const char *const bad_results[] = {"1", "{}", "{'denials':[1]}",
                                          "{'denials':[{'kind':'write','target':1,'rule':''}]}"};

TEST_EACH(a_malformed_result_is_refused, bad_results)
{
    daemon_ensure();
    const json_t *params =
        js("{'exec':%s,'result':%s}", dump(exec_params(WORKSPACE_WRITE, "true", NULL)),
           tighten(bad_results[_i]));
    assert_error(client_call(client_open(), "diagnose", params), "INVALID_PARAMS", "`denials`");
}
