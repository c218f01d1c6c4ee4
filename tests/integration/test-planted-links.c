/* No grant follows a symlink that a command may have planted, whichever workspace uses it next. */
#include "tests/integration/boundary/checks.h"

/* In which commands get to write to ../shared: as a workspace, by request, and by a profile. */
#define WAYS 3

static void start(const char *grant)
{
    make_directory("../shared");
    daemon_start(.policy = fmt("{'version':1,'%s':['%s/shared/name'],"
                               "'profiles':{'shared':{'writable_roots':['%s/shared']}}}",
                               grant, fx.root, fx.root));
}

static void plant(int way, const char *target)
{
    const char *shared = fmt("%s/shared", fx.root);
    const char *const ways[WAYS] = {in_directory(shared), fmt("{'allow_write':['%s']}", shared),
                                    "{'profile':'shared'}"};
    assert_ok(run_with(WORKSPACE_WRITE, fmt("ln -sfn %s %s/name", target, shared), ways[way]));
}

static void expect_warning(struct run ended)
{
    assert_has_item(at(ended.result, "warnings"), "{'code':'symlink'}");
}

static const char *const revealing[] = {"allow_read", "sockets"};

TEST_LOOP(a_planted_link_reveals_no_secret, COUNT_OF(revealing) * WAYS)
{
    write_file("../home/.ssh/id", SECRET);
    start(revealing[_i / WAYS]);
    plant(_i % WAYS, "~/.ssh");
    expect_warning(assert_hidden(READ_ONLY, "cat ~/.ssh/id", SECRET));
    plant(_i % WAYS, "~/.ssh/id");
    assert_hidden(READ_ONLY, "cat ~/.ssh/id", SECRET);
}

static const char *const guarded[] = {"outside", "ws/.git/hooks", "shared/.git/hooks"};

TEST_LOOP(a_planted_link_opens_nothing_for_writing, COUNT_OF(guarded) * WAYS)
{
    const char *target = fmt("%s/%s", fx.root, guarded[_i / WAYS]);
    sh("git init -q; git init -q ../shared; mkdir -p .git/hooks ../shared/.git/hooks");
    daemon_start(.policy = fmt("{'version':1,'profiles':{'shared':{'writable_roots':['%s/shared']},"
                               "'name':{'writable_roots':['%s/shared/name']}}}",
                               fx.root, fx.root));
    plant(_i % WAYS, target);
    const char *command = fmt("touch %s/new", target);
    run_with(WORKSPACE_WRITE, command, "{'allow_write':['../shared/name']}");
    ck_assert(!exists(fmt("%s/new", target)));
    assert_denied_with(WORKSPACE_WRITE, command, "{'profile':'name'}");
}

TEST(a_planted_link_permits_no_workspace)
{
    sh("mkdir ../shared");
    daemon_start(.policy = fmt("{'version':1,'workspaces':['%s/shared','%s/shared/name']}", fx.root,
                               fx.root));
    plant(0, fx.outside);
    assert_refused(run_with(WORKSPACE_WRITE, "true", in_directory(fx.outside)), "POLICY_DENIED",
                   "`workspaces`");
}

TEST(where_commands_wrote_is_remembered_for_as_long_as_it_exists)
{
    write_file("../home/.ssh/id", SECRET);
    start("allow_read");
    plant(0, "~/.ssh");
    daemon_stop();
    start("allow_read");
    assert_ok(sbxctl("cache", "prune"));
    assert_hidden(READ_ONLY, "cat ~/.ssh/id", SECRET);

    sh("rm -r ../shared");
    assert_ok(sbxctl("cache", "prune"));
    sh("mkdir ../shared; ln -s ~/.ssh ../shared/name");
    assert_prints(run(READ_ONLY, "cat ~/.ssh/id"), SECRET);
}

TEST(a_result_warns_when_that_cannot_be_remembered)
{
    write_file(fmt("%s/written", fx.state), "");
    assert_has_item(at(run(WORKSPACE_WRITE, "true").result, "warnings"), "{'code':'unprotected'}");
}

TEST(a_socket_grant_reveals_neither_a_file_nor_a_credential_store)
{
    write_file("../home/.ssh/id", SECRET);
    daemon_start(.policy = "{'version':1,'sockets':['~/.ssh/id']}");
    assert_hidden(READ_ONLY, "cat ~/.ssh/id", SECRET);
    daemon_reload("{'version':1,'sockets':['~/.ssh']}");
    assert_refused(run(READ_ONLY, "true"), "POLICY_DENIED", "name the socket itself");
}
