/* Recording what commands change, and taking it back. */
#include "tests/integration/boundary/checks.h"
#include "tests/integration/undo.h"

#define TREE "mkdir -p src/deep empty; echo a >src/a; echo b >src/deep/b; ln -s a src/link;"

static const char *const commands[] = {
    "rm -rf src empty",
    "echo more >>src/a; chmod 700 src/a src; chmod 555 src/deep",
    "rm src/a; mkdir src/a; touch src/a/in; rm -r src/deep; ln -s /etc src/deep",
    "mv src lib; echo c >lib/deep/c",
    "cp -p src/a /tmp/a; echo A >src/a; touch -r /tmp/a src/a",
    "ln src/a src/deep/second; echo more >>src/deep/second",
    "echo x >$'src/new\\n\\e[1m'; head -c 1500000 /dev/urandom >src/large",
    "python3 -ISc 'import mmap; f = open(\"src/a\", \"r+b\"); mmap.mmap(f.fileno(), 0)[0] = 65'",
    "echo src/ >.gitignore; rm src/a",
#ifdef __linux__
    "mv src/a $'src/caf\\xe9'",
#endif
};

TEST_EACH(a_command_is_undone_and_redone_across_a_restart, commands)
{
    sh(TREE);
    const char *before = snapshot();
    const struct run ended = run(WORKSPACE_WRITE, commands[_i]);
    assert_ok(ended);
    assert_json(ended.result, "{'checkpoint':'1','files':{'unsaved':[]},'warnings':[]}");
    const char *after = snapshot();
    ck_assert_str_ne(before, after);
    daemon_stop();
    daemon_start();
    must("undo", "");
    ck_assert_str_eq(snapshot(), before);
    assert_error(ask("undo", ""), "NOT_FOUND", "nothing to undo");
    must("redo", "");
    ck_assert_str_eq(snapshot(), after);
}

TEST_EACH(the_patch_is_one_that_git_applies, commands)
{
    sh(TREE);
    const char *look = "find . ! -type d -printf '%p %y %l\\n' | LC_ALL=C sort; find . -type f "
                       "-perm -u+x; find . -type f -exec cksum {} + | LC_ALL=C sort";
    assert_ok(run(WORKSPACE_WRITE, commands[_i]));
    const char *after = sh(look);
    const char *patch = "";
    for (const char *offset = "0"; strcmp(offset, "null") != 0;) {
        const json_t *page = must("diff", fmt("'offset':%s", offset));
        patch = fmt("%s%s", patch, text_at(page, "patch"));
        offset = dump(at(page, "next"));
    }
    write_file("../outside/patch", patch);
    must("undo", "");
    ck_assert_str_ne(sh(look), after);
    sh("git apply ../outside/patch");
    ck_assert_str_eq(sh(look), after);
}

TEST(the_result_and_the_audit_log_say_what_changed)
{
    sh(TREE);
    const struct run ended =
        run(WORKSPACE_WRITE, "echo >>src/a; rm src/link; touch new src/deep/b");
    assert_json(ended.result,
                "{'files':{'added':['new'],'modified':['src/a'],'removed':['src/link'],"
                "'added_count':1}}");
    assert_contains(read_file(fmt("%s/audit.jsonl", fx.state)), "\"removed\":[\"src/link\"]");
    assert_json(run(WORKSPACE_WRITE, "touch x; rm x").result,
                "{'checkpoint':null,'files':{'added':[]}}");
    const json_t *many = run(WORKSPACE_WRITE, "touch f{1..150}").result;
    ck_assert_uint_eq(json_array_size(at(many, "files.added")), 100);
    ck_assert_int_eq(int_at(many, "files.added_count"), 150);
    assert_json(must("history", ""), "{'checkpoints':[{'added':150,'command':'touch f{1..150}'},"
                                     "{'id':'1','modified':1,'undone':false}]}");
}

TEST(edits_between_commands_are_the_users_and_stay)
{
    sh(TREE);
    assert_ok(run(WORKSPACE_WRITE, "true"));
    sh("echo mine >src/a; echo mine >src/own");
    assert_json(run(WORKSPACE_WRITE, "rm src/a").result, "{'files':{'added':[],'modified':[]}}");
    sh("echo later >src/deep/b");
    must("undo", "");
    ck_assert_str_eq(sh("cat src/a src/own src/deep/b"), "mine\nmine\nlater\n");
}

TEST(a_conflict_changes_nothing_and_force_loses_nothing)
{
    sh(TREE);
    const char *before = snapshot();
    assert_ok(run(WORKSPACE_WRITE, "echo 2 >src/a; echo 2 >src/deep/b"));
    sh("echo mine >src/a");
    const char *edited = snapshot();
    assert_error(ask("undo", ""), "EXECUTION_ERROR", "src/a");
    assert_json(must("undo", "'force':true,'dry_run':true"), "{'files':{'modified_count':2}}");
    ck_assert_str_eq(snapshot(), edited);
    must("undo", "'force':true");
    ck_assert_str_eq(snapshot(), before);
    must("redo", "");
    ck_assert_str_eq(snapshot(), edited);
}

TEST(an_id_a_path_and_since_choose_what_is_undone)
{
    sh(TREE);
    const char *before = snapshot();
    const char *mark = text_at(must("checkpoint", ""), "checkpoint");
    const char *first = text_at(run(WORKSPACE_WRITE, "rm -r src").result, "checkpoint");
    assert_ok(run(WORKSPACE_WRITE, "touch one"));
    must("undo", fmt("'id':'%s','path':['src/deep/b']", first));
    ck_assert(exists("src/deep/b") && !exists("src/a") && exists("one"));
    assert_error(ask("undo", "'path':['../outside']"), "INVALID_PARAMS", "outside the workspace");
    must("undo", fmt("'since':'%s'", mark));
    ck_assert_str_eq(snapshot(), before);
}

TEST(a_restore_follows_no_link)
{
    sh(TREE "echo outside >../outside/a");
    assert_ok(run(WORKSPACE_WRITE, "rm src/a"));
    assert_ok(run(WORKSPACE_WRITE, "mv src old; ln -s ../outside src"));
    assert_error(ask("undo", "'id':'1'"), "EXECUTION_ERROR", "src/a");
    assert_error(ask("undo", "'id':'1','force':true"), "EXECUTION_ERROR", "symlink");
    ck_assert_str_eq(read_file("../outside/a"), "outside\n");
    ck_assert_str_eq(sh("echo control >src/a; cat ../outside/a"), "control\n");
}

TEST(a_commands_hook_is_not_redone_into_the_users_repository)
{
    assert_ok(run(WORKSPACE_WRITE, "mkdir -p sub/.git/hooks; touch sub/.git/hooks/pre-commit"));
    must("undo", "");
    sh("git init -q sub");
    assert_error(ask("redo", ""), "EXECUTION_ERROR", "sub/.git");
    ck_assert(!exists("sub/.git/hooks/pre-commit"));
}

TEST(undo_neither_saves_nor_moves_a_masked_file)
{
    sh("touch conf");
    assert_ok(run(WORKSPACE_WRITE, "touch key; rm conf; mkdir conf"));
    sh("echo " SECRET " | tee key >conf/key");
    assert_ok(run_with(WORKSPACE_WRITE, "true", "{'deny_read':['key','conf/key']}"));
    daemon_stop();
    daemon_start();
    assert_error(ask("undo", "'force':true"), "EXECUTION_ERROR", "conf could not be restored");
    ck_assert(exists("key") && exists("conf/key"));
    assert_exit(unconfined(fmt("grep -rq " SECRET " %s/undo", fx.state)), 1);
}

TEST(what_is_not_saved_is_named_and_never_removed)
{
    sh("printf 'build/\\r\\n*.db\\r\\n' >.gitignore; mkdir build; echo 1 >build/o; echo 1 "
       ">local.db;"
       "head -c 3000 /dev/zero >large; echo 1 >grows");
    daemon_start(.policy = "{'version':1,'undo':{'max_file_size':2000}}");
    const struct run ended = run(WORKSPACE_WRITE, "rm -r build large local.db; "
                                                  "head -c 3000 /dev/zero | tee grows >big");
    const json_t *unsaved = at(ended.result, "files.unsaved");
    assert_has_item(unsaved, "{'path':'build','reason':'ignored'}");
    assert_has_item(unsaved, "{'path':'large','reason':'too_large'}");
    assert_has_item(at(ended.result, "warnings"), "{'code':'undo'}");
    const json_t *undone = must("undo", "");
    assert_has_item(at(undone, "files.unsaved"), "{'path':'large'}");
    assert_has_item(at(undone, "kept"), "{'path':'big'}");
    ck_assert_str_eq(sh("cat local.db grows; cat big grows.sbx-kept-* | wc -c | tr -d ' '"),
                     "1\n1\n6000\n");
}

TEST(the_store_holds_no_masked_file_and_is_hidden)
{
    sh("echo " SECRET "1 >.env; echo " SECRET "2 >notes; echo ordinary-text >plain");
    assert_ok(run_with(WORKSPACE_WRITE, "rm plain", "{'deny_read':['notes']}"));
    daemon_stop();
    daemon_start();
    const char *search = fmt("grep -rah ordinary-text %s/undo | tr -cd a-z-", fx.state);
    assert_hidden(READ_ONLY, search, "ordinary-text");
    assert_exit(unconfined(fmt("grep -rq " SECRET " %s/undo", fx.state)), 1);
}

TEST(a_repository_that_a_command_may_write_is_covered)
{
    make_repository(".");
    assert_ok(run(WORKSPACE_WRITE, "true"));
    sh(EMPTY_COMMIT);
    const char *before = snapshot();
    assert_ok(run_with(WORKSPACE_WRITE,
                       "git reset -q --hard HEAD~; rm -rf .git/objects/* .git/refs/*",
                       "{'profile':'git-commit'}"));
    must("undo", "");
    ck_assert_str_eq(snapshot(), before);
    assert_prints(unconfined("git fsck && git log --format=%s"), "a\nfirst\n");
}

TEST(the_flags_and_the_policy_switch_it)
{
    const char *reverting = "{'undo_on_failure':true}";
    assert_json(run_with(WORKSPACE_WRITE, "touch a; false", reverting).result, "{'undone':true}");
    assert_ok(run_with(WORKSPACE_WRITE, "touch b", reverting));
    ck_assert(!exists("a") && exists("b"));
    assert_json(run_with(WORKSPACE_WRITE, "touch c", "{'undo':false}").result, "{'files':null}");
    daemon_reload("{'version':1,'undo':false}");
    assert_json(run(WORKSPACE_WRITE, "touch d").result, "{'files':null,'checkpoint':null}");
    assert_refused(run_with(WORKSPACE_WRITE, "touch e", reverting), "INVALID_PARAMS", "needs undo");
}

TEST(it_works_in_an_open_sandbox_and_in_the_middle_of_a_job)
{
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    assert_json(client_run_in(client, sandbox, "touch a").result, "{'files':{'added':['a']}}");
    const int id = client_exec_ready(client, WORKSPACE_WRITE, "touch b; echo ready; read; touch c",
                                     "{'stdin':true}");
    must("checkpoint", "");
    client_type(client, id, "\n");
    assert_json(client_finish(client, id).result, "{'files':{'added':['c']}}");
    must("undo", "");
    ck_assert(exists("b") && !exists("c"));
    must("undo", "");
    ck_assert(exists("a") && !exists("b"));
}

TEST(what_a_job_destroyed_before_its_daemon_died_can_be_had_back)
{
    sh(TREE "git init -q");
    const char *before = snapshot();
    client_exec_ready(client_open(), WORKSPACE_WRITE, "rm -r src; echo ready; sleep 600", NULL);
    daemon_end(SIGKILL);
    daemon_start();
    assert_ok(run(WORKSPACE_WRITE, "true"));
    assert_json(must("history", ""), "{'checkpoints':[{'id':'1','kind':'unattended'}]}");
    must("undo", "'id':'1'");
    ck_assert_str_eq(snapshot(), before);
}

TEST(the_store_stays_within_its_size)
{
    daemon_start(.policy = "{'version':1,'undo':{'max_size':'2M'}}");
    for (int i = 0; i < 16; i++)
        assert_json(run(WORKSPACE_WRITE, "head -c 250000 /dev/urandom >a").result,
                    "{'files':{'unsaved':[]}}");
    ck_assert_uint_lt(json_array_size(at(must("history", ""), "checkpoints")), 8);
    must("undo", "");
    daemon_stop();
    ck_assert_int_lt(strtol(sh(fmt("cat %s/undo/*/store.db | wc -c", fx.state)), NULL, 10),
                     3 * MIB);
}

TEST(a_store_of_version_1_is_upgraded)
{
    sh(TREE);
    const char *before = snapshot();
    assert_ok(run(WORKSPACE_WRITE, "rm -r src"));
    daemon_stop();
    sh(fmt("python3 -ISc 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(\"DROP "
           "TABLE masks; DROP TABLE opened; DROP TABLE unfinished; PRAGMA user_version = 1\")' "
           "%s/undo/*/store.db",
           fx.state));
    daemon_start();
    must("undo", "");
    ck_assert_str_eq(snapshot(), before);
}

TEST(a_damaged_store_stops_no_command)
{
    assert_ok(run(WORKSPACE_WRITE, "touch a"));
    daemon_stop();
    sh(fmt("for f in %s/undo/*/store.db*; do yes | head -c 9000 >$f; done", fx.state));
    daemon_start();
    assert_json(run(WORKSPACE_WRITE, "touch b").result,
                "{'exit_code':0,'files':null,'warnings':[{'code':'undo'}]}");
    assert_json(run(WORKSPACE_WRITE, "touch c").result, "{'files':{'added':['c']}}");
}
