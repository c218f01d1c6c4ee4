/* Undo under a kill, and under a full disk, at every call that changes the store or the workspace.
 * Each round starts from the same copy of both, and lets the fault come one call later. */
#include "src/os/file.h"
#include "tests/integration/faults.h"
#include "tests/integration/undo.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define TREE                                                                                       \
    "mkdir -p t/gone t/shut t/dir; cd t; echo 1 | tee edited file gone/a shut/a >dir/a;"           \
    "ln -s edited link; chmod 555 shut gone"
#define COMMAND                                                                                    \
    "cd t; chmod 755 gone; rm -r gone dir file; echo 2 | tee edited shut/a >dir; mkdir file;"      \
    "touch file/a; chmod 500 file; chmod 600 edited; ln -sfn dir link"

static const enum fault kinds[] = {FAULT_KILL, FAULT_NO_SPACE};
static struct faults *faults;
static const char *stores;

static void start(void)
{
    const char *options = getenv("ASAN_OPTIONS");
    daemon_start(.env =
                     ARGS(fmt("LD_PRELOAD=%s/tests/integration/libfaults.so", fx.build),
                          fmt(FAULTS_VARIABLE "=%s/faults", fx.outside),
                          fmt("ASAN_OPTIONS=%s:verify_asan_link_order=0", options ? options : "")));
}

static void set_up(enum fault kind)
{
    AUTO_CLOSE int fd = open("../outside/faults", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    ck_assert_int_eq(ftruncate(fd, sizeof(*faults)), 0);
    faults = mmap(NULL, sizeof(*faults), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    ck_assert(faults != MAP_FAILED);
    stores = fmt("%s/undo", fx.state);
    snprintf(faults->roots[0], PATH_MAX, "%s/t", fx.workspace);
    snprintf(faults->roots[1], PATH_MAX, "%s", stores);
    faults->kind = kind;
    make_directory(stores);
    sh(TREE);
    start();
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* As snapshot(), without the cost of starting programs. */
static const char *describe_tree(const char *path)
{
    struct stat info;
    struct dirent **names = NULL;
    char target[64] = "";
    REQUIRE(lstat(path, &info) == 0, "%s is missing", path);
    REQUIRE(!S_ISLNK(info.st_mode) || readlink(path, target, sizeof(target) - 1) > 0, "bad link");
    const char *text =
        fmt("%s %o %s;", path, info.st_mode, S_ISREG(info.st_mode) ? read_file(path) : target);
    const int count = S_ISDIR(info.st_mode) ? scandir(path, &names, is_child, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        text = fmt("%s%s", text, describe_tree(fmt("%s/%s", path, names[i]->d_name)));
        free(names[i]);
    }
    free(names);
    return text;
}

#define tree() describe_tree("t")
#define assert_tree(wanted)                                                                        \
    REQUIRE(strcmp(tree(), wanted) == 0, "after %d calls the tree is\n%s\nand not\n%s",            \
            faults->calls, tree(), wanted)

static void copy_tree(const char *from, const char *to)
{
    struct stat info;
    struct dirent **names = NULL;
    char target[64] = "";
    REQUIRE(lstat(from, &info) == 0, "%s is missing", from);
    if (S_ISLNK(info.st_mode)) {
        REQUIRE(readlink(from, target, sizeof(target) - 1) > 0 && symlink(target, to) == 0,
                "bad link");
        return;
    }
    AUTO_BUF struct buf content = {0};
    if (S_ISDIR(info.st_mode))
        make_directory(to);
    else if (file_read(from, MIB, &content))
        write_bytes(to, buf_text(&content), content.length);
    const int count = S_ISDIR(info.st_mode) ? scandir(from, &names, is_child, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        copy_tree(fmt("%s/%s", from, names[i]->d_name), fmt("%s/%s", to, names[i]->d_name));
        free(names[i]);
    }
    free(names);
    REQUIRE(chmod(to, info.st_mode & 07777) == 0, "%s was not copied", from);
}

static void keep_copy(void)
{
    daemon_stop();
    copy_tree("t", "../outside/t");
    copy_tree(stores, "../outside/undo");
    start();
}

/* sbxd notices that its store was replaced. */
static void put_copy_back(void)
{
    REQUIRE(file_remove_tree("t") && file_remove_tree(stores), "no reset");
    copy_tree("../outside/t", "t");
    copy_tree("../outside/undo", stores);
}

/* The response, or NULL if sbxd has died, or dies first. */
static json_t *try_call(struct client *client, const char *method, const json_t *params)
{
    const char *request =
        fmt("%s\n",
            dump(js("{'jsonrpc':'2.0','id':1,'method':'%s','params':%s}", method, dump(params))));
    json_t *frame;
    fd_send(client_fd(client), request, strlen(request), NULL, 0);
    while ((frame = client_next(client)) && !at(frame, "id"))
        continue;
    return frame;
}

static json_t *in_workspace(const char *members)
{
    return js("{'cwd':%s%s%s}", quoted(fx.workspace), *members ? "," : "", tighten(members));
}

/* Makes a request with a fault at `call`, and leaves a daemon running without faults. False if the
 * request, and the pruning behind it, made fewer calls than that. */
static bool hit(int call, const char *method, const json_t *params, json_t **response)
{
    struct client *client = client_open();
    faults->calls = 0;
    faults->first = call;
    *response = try_call(client, method, params);
    const bool lives = *response && try_call(client, "history", in_workspace(""));
    faults->first = 0;
    client_close(client);
    REQUIRE(lives || faults->kind == FAULT_KILL, "a full disk at call %d ended sbxd", call);
    const bool was_hit = faults->calls >= call;
    if (was_hit && faults->kind == FAULT_KILL) {
        ck_assert_int_eq(daemon_end(0).signal, SIGKILL);
        start();
    }
    REQUIRE(was_hit || call > 10, "only %d calls were seen", call - 1);
    return was_hit;
}

static json_t *checkpoints(void)
{
    return at(must("history", ""), "checkpoints");
}

/* A command that adds nothing, since an `unattended` checkpoint holds no additions. */
TEST_EACH(a_fault_around_a_command_loses_nothing_in_silence, kinds)
{
    static const char command[] = "rm -r t/dir t/link; echo 2 >t/edited";
    set_up(kinds[_i]);
    const char *before = tree();
    keep_copy();
    json_t *response;
    for (int call = 1; hit(call, "exec", exec_params(WORKSPACE_WRITE, command, NULL), &response);
         call++) {
        const bool ran = strcmp(tree(), before) != 0;
        const bool warned = find_match(at(response, "result.warnings"), js("{'code':'undo'}"));
        if (response) {
            assert_json(response, "{'result':{'exit_code':0}}");
            REQUIRE(ran && (warned || json_is_string(at(response, "result.checkpoint"))),
                    "call %d: %s", call, dump(response));
        }
        assert_json(run(WORKSPACE_WRITE, ran ? "true" : command).result,
                    "{'exit_code':0,'warnings':[],'files':{'unsaved':[]}}");
        /* Only a command that was told so may have run before anything was saved. */
        const json_t *latest = at(checkpoints(), "0");
        if (!warned || (latest && int_at(latest, "unsaved") == 0)) {
            must("undo", "'id':'1'");
            assert_tree(before);
        }
        put_copy_back();
    }
}

static const struct {
    const char *method, *members;
    const char *edit; /* by the user, after the command */
    bool gives_up;    /* takes it back after the fault, instead of finishing it */
} reversals[] = {
    {"undo", "'since':'1'", "true", false},
    {"undo", "'force':true", "echo mine | tee t/edited t/dir >t/shut/a", false},
    {"undo", "'force':true", "echo mine | tee t/edited t/dir >t/shut/a", true},
    {"redo", "", "true", false},
};

/* Finished or not, it is one checkpoint, which one request takes back. */
TEST_LOOP(a_restore_can_be_finished_and_taken_back_after_a_fault,
          COUNT_OF(reversals) * COUNT_OF(kinds))
{
    const size_t row = (size_t)_i / COUNT_OF(kinds);
    const char *method = reversals[row].method, *members = reversals[row].members;
    const bool redoes = strcmp(method, "redo") == 0;
    set_up(kinds[(size_t)_i % COUNT_OF(kinds)]);
    /* Giving up differs from finishing only in the workspace. */
    if (reversals[row].gives_up)
        memcpy(faults->roots[1], faults->roots[0], PATH_MAX);
    const char *to = tree();
    assert_ok(run(WORKSPACE_WRITE, COMMAND));
    sh(reversals[row].edit);
    if (redoes) {
        to = tree();
        must("undo", "");
    }
    const char *from = tree();
    const json_t *undone = js("{'id':'%d','undone':true}", redoes ? 2 : 1);
    keep_copy();
    json_t *response;
    for (int call = 1; hit(call, method, in_workspace(members), &response); call++) {
        const json_t *list = checkpoints();
        const bool began = find_match(list, js("{'kind':'%s'}", method));
        const bool finished = find_match(list, undone);
        REQUIRE(!response || finished == (at(response, "result") != NULL), "call %d: %s", call,
                dump(response));
        if (!began)
            assert_tree(from);
        if (!reversals[row].gives_up) {
            if (!finished)
                must(method, members);
            assert_tree(to);
        }
        if (began || !reversals[row].gives_up)
            must(redoes ? "undo" : "redo", "");
        assert_tree(from);
        checkpoints();
        put_copy_back();
    }
    assert_tree(to);
}

TEST(a_killed_undo_can_be_finished_after_another_command)
{
    set_up(FAULT_KILL);
    memcpy(faults->roots[1], faults->roots[0], PATH_MAX);
    const char *before = tree();
    assert_ok(run(WORKSPACE_WRITE, COMMAND));
    keep_copy();
    json_t *response;
    for (int call = 1; hit(call, "undo", in_workspace(""), &response); call++) {
        assert_ok(run(WORKSPACE_WRITE, "true"));
        must("undo", "");
        assert_tree(before);
        put_copy_back();
    }
}

/* The first request after a start or a reload prunes: here the older checkpoints, and another
 * store. */
TEST_EACH(pruning_survives_a_fault, kinds)
{
    set_up(kinds[_i]);
    assert_ok(run_with(WORKSPACE_WRITE, "touch a", in_directory(fx.outside)));
    const char *other = sh(fmt("printf %%s %s/*", stores));
    assert_ok(run(WORKSPACE_WRITE, "seq 4000 >large"));
    assert_ok(run(WORKSPACE_WRITE, "rm large"));
    const char *before = tree();
    assert_ok(run(WORKSPACE_WRITE, "rm t/edited"));
    const char *policy = "{'version':1,'undo':{'max_size':1000,'max_total_size':1000}}";
    write_policy(policy);
    keep_copy();
    json_t *response;
    for (int call = 1; hit(call, "history", in_workspace(""), &response); call++) {
        if (kinds[_i] == FAULT_NO_SPACE)
            daemon_reload(policy);
        checkpoints();
        assert_json(checkpoints(), "[{'id':'3'}]");
        glob_t left;
        REQUIRE(glob(fmt("%s*", other), 0, NULL, &left) == GLOB_NOMATCH, "call %d left %s", call,
                other);
        must("undo", "");
        assert_tree(before);
        checkpoints();
        put_copy_back();
        daemon_reload(policy);
    }
}

/* Kills a forced undo of the only checkpoint once it has recorded what it is about to do. */
static void begin_undo(void)
{
    json_t *response;
    for (int call = 4; !find_match(checkpoints(), js("{'kind':'undo'}")); call += 4) {
        checkpoints();
        ck_assert(hit(call, "undo", in_workspace("'force':true"), &response));
    }
    assert_has_item(checkpoints(), "{'id':'1','undone':false}");
}

TEST(pruning_keeps_what_an_unfinished_undo_needs)
{
    set_up(FAULT_KILL);
    const char *before = tree();
    assert_ok(run(WORKSPACE_WRITE, COMMAND));
    begin_undo();
    daemon_reload("{'version':1,'undo':{'max_size':1000}}");
    checkpoints();
    must("undo", "");
    assert_tree(before);
}

TEST(an_edit_between_two_attempts_is_kept_and_so_is_the_one_before)
{
    set_up(FAULT_KILL);
    const char *before = tree();
    assert_ok(run(WORKSPACE_WRITE, COMMAND));
    write_file("t/edited", "first");
    begin_undo();
    write_file("t/edited", "second");
    must("undo", "'force':true");
    assert_tree(before);
    must("redo", "");
    ck_assert_str_eq(read_file("t/edited"), "second");
    assert_error(ask("redo", ""), "EXECUTION_ERROR", "t/edited");
    must("redo", "'force':true");
    ck_assert_str_eq(read_file("t/edited"), "first");
}

static bool mount_small_disk(const char *path)
{
    const char *uid = fmt("%u %u 1", geteuid(), geteuid());
    const char *gid = fmt("%u %u 1", getegid(), getegid());
    const bool is_root = geteuid() == 0;
    return unshare(CLONE_NEWNS | (is_root ? 0 : CLONE_NEWUSER)) == 0 &&
           (is_root ||
            (file_write("/proc/self/setgroups", "deny") && file_write("/proc/self/uid_map", uid) &&
             file_write("/proc/self/gid_map", gid))) &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("tmpfs", path, "tmpfs", 0, "size=1m,mode=700") == 0;
}

TEST(a_command_runs_on_a_full_disk_and_says_what_was_not_saved)
{
    stores = fmt("%s/undo", fx.state);
    make_directory(stores);
    SKIP_UNLESS(mount_small_disk(stores), "cannot mount a tmpfs");
    const char *fill = fmt("! cat /dev/zero >%s/.filler", stores);
    const char *warned = tighten("{'exit_code':0,'files':null,'warnings':[{'code':'undo'}]}");
    sh("echo 1 >a; mkdir b");
    sh(fill);
    assert_json(run(WORKSPACE_WRITE, "touch c").result, "%s", warned);
    sh(fmt("rm %s/.filler", stores));
    const json_t *short_of_room = run(WORKSPACE_WRITE, "rm -r a b").result;
    assert_json(short_of_room, "{'files':{'unsaved':[{'path':'a','reason':'space'}]}}");
    sh(fill);
    assert_error(ask("undo", ""), "EXECUTION_ERROR", "make room");
    assert_json(run(WORKSPACE_WRITE, "touch d").result, "%s", warned);
    sh(fmt("rm %s/.filler", stores));
    assert_json(must("undo", ""), "{'files':{'added':['b'],'unsaved':[{'path':'a'}]}}");
    ck_assert(exists("b") && exists("c") && exists("d"));
}
