/* Each rule of the Linux plan, in each mode: the layout, bubblewrap's argv and the mounts. */
#include "src/plan/bwrap.h"
#include "src/plan/layout.h"
#include "src/plan/mounts.h"
#include "tests/unit/plan/sketch.h"
#include "tests/unit/unit.h"

#include <string.h>

#define HEAD                                                                                       \
    "/bin/bwrap --new-session --die-with-parent --as-pid-1 --unshare-user --unshare-pid "          \
    "--unshare-ipc --unshare-uts "
#define BASE                                                                                       \
    "--cap-drop ALL --ro-bind / / --dev /dev --proc /proc --perms 1777 --tmpfs /dev/shm "          \
    "--perms 1777 --tmpfs /tmp "
#define TAIL "--chdir / -- /lib/init "
#define BASICS "size /dev/shm, size /tmp, seal /dev, read_only /proc/sys, "
#define BIND "--bind /w /w "

static const struct rules closed = {.tmp_size = MIB};

static struct strv argv_of(const struct rules *rules, const struct facts *facts)
{
    struct strv argv = {0};
    struct error err;
    ck_assert(
        bwrap_plan(&(struct bwrap_input){rules, facts, "/bin/bwrap", "/lib/init"}, &argv, &err));
    return argv;
}

static struct mounts mounts_of(const struct facts *facts)
{
    struct mounts mounts;
    struct error err;
    ck_assert(mounts_plan(&closed, facts, &mounts, &err));
    return mounts;
}

static char *argv_text(const struct rules *rules, const struct facts *facts)
{
    AUTO_STRV struct strv argv = argv_of(rules, facts);
    struct buf text = {0};
    for (size_t i = 0; i < argv.count; i++)
        buf_printf(&text, "%s ", argv.items[i]);
    return buf_take(&text);
}

static char *mounts_text(const struct facts *facts)
{
    CLEANUP(mounts_free) struct mounts mounts = mounts_of(facts);
    struct buf text = {0};
    for (const struct mount_step *step = mounts.steps; step < mounts.steps + mounts.count; step++)
        buf_printf(&text, "%s %s%s, ", mount_action_name(step->action), step->path,
                   step->dormant ? " (dormant)" : "");
    return buf_take(&text);
}

/* What a plan has besides HEAD, BASE, TAIL and BASICS. */
struct expected {
    const char *options, *checks, *steps;
};

#define PLAIN_READ                                                                                 \
    {                                                                                              \
        "", "verify /w, ", ""                                                                      \
    }

/* A mode that is left out cannot have those facts. */
static const struct {
    const char *rule, *workspace;
    struct fact facts[SKETCH_MAX];
    struct expected read_only, workspace_write;
} cases[] = {
    {"only workspace_write binds the workspace",
     "/w",
     {{0}},
     PLAIN_READ,
     {BIND, "verify /w, ", ""}},
    {"a carve-out is read-only",
     "/w",
     {FACT("/w/.git", READ_ONLY, REPOSITORY, DIRECTORY)},
     PLAIN_READ,
     {BIND, "verify /w, ", "read_only /w/.git, "}},
    {"a missing carve-out gets no mount point",
     "/w",
     {FACT("/w/data/sessions", READ_ONLY, CARVE_OUT, MISSING)},
     PLAIN_READ,
     {BIND, "verify /w, ", ""}},
    {"a guard is read-only",
     "/w",
     {FACT("/w/.git", PLACEHOLDER, REPOSITORY, MISSING)},
     PLAIN_READ,
     {BIND, "verify /w, ", "read_only /w/.git, "}},
    {"directories above protected paths are pinned once each, children first",
     "/w",
     {FACT("/w/a/b/.env", HIDDEN, ENV_FILE, REGULAR),
      FACT("/w/a/bc/.git", READ_ONLY, REPOSITORY, REGULAR)},
     {"", "verify /w, ", "mask /w/a/b/.env, "},
     {BIND, "verify /w, ",
      "mask /w/a/b/.env, read_only /w/a/bc/.git, pin /w/a/bc, pin /w/a/b, pin /w/a, "}},
    {"a link is pinned and its target protected",
     "/w",
     {LINK("/w/.claude", CARVE_OUT, "real/c"), FACT("/w/real/c", READ_ONLY, CARVE_OUT, DIRECTORY)},
     PLAIN_READ,
     {BIND, "verify /w, ", "read_only /w/real/c, pin /w/real, pin /w/.claude, "}},
    {"the way to a dangling link's target is pinned",
     "/w",
     {{.path = (char *)"/w/a/b", .role = FACT_READ_ONLY, .evict = true}},
     PLAIN_READ,
     {BIND, "verify /w, ", "pin /w/a, "}},
    {"what is read-only already needs only its masks",
     "/w",
     {FACT("/w/.claude", READ_ONLY, CARVE_OUT, DIRECTORY),
      FACT("/w/.claude/a/.git", READ_ONLY, REPOSITORY, DIRECTORY),
      FACT("/w/.claude/a/.env", HIDDEN, ENV_FILE, REGULAR), FACT("/wx", READ_ONLY, SBX, REGULAR)},
     {"", "verify /w, ", "mask /w/.claude/a/.env, "},
     {BIND, "verify /w, ", "read_only /w/.claude, mask /w/.claude/a/.env, "}},
    {"a store is masked, even one that is yet to be made, and nothing inside it",
     "/w",
     {FACT("/h/.aws", HIDDEN, CREDENTIAL, MISSING), FACT("/h/.ssh", HIDDEN, CREDENTIAL, DIRECTORY),
      FACT("/h/.ssh/key", HIDDEN, DENY_READ, REGULAR),
      FACT("/h/.ssh/sbxd", READ_ONLY, SBX, REGULAR)},
     {"", "verify /w, ", "mask /h/.aws (dormant), mask /h/.ssh, "},
     {BIND, "verify /w, ", "mask /h/.aws (dormant), mask /h/.ssh, "}},
    {"a hidden directory is covered when something in it is shown",
     "/h/w",
     {FACT("/h", HIDDEN, DENY_READ, DIRECTORY), FACT("/h/bin", READABLE, GRANT, DIRECTORY),
      FACT("/h/gone", READABLE, GRANT, MISSING), LINK("/h/door", WORKSPACE, "w")},
     {"--tmpfs /h --ro-bind /h/bin /h/bin --symlink w /h/door --ro-bind /h/w /h/w --remount-ro /h ",
      "verify /h/bin, verify /h/w, ", ""},
     {"--tmpfs /h --ro-bind /h/bin /h/bin --symlink w /h/door --bind /h/w /h/w --remount-ro /h ",
      "verify /h/bin, verify /h/w, ", ""}},
    {"a workspace's own cache is all that shows of the caches",
     "/w",
     {FACT("/c", HIDDEN, SBX, DIRECTORY), FACT("/c/1", WRITABLE, CACHE, DIRECTORY)},
     {"--tmpfs /c --bind /c/1 /c/1 --remount-ro /c ", "verify /c/1, verify /w, ", ""},
     {"--tmpfs /c --bind /c/1 /c/1 " BIND "--remount-ro /c ", "verify /c/1, verify /w, ", ""}},
    {"the way to a workspace under /tmp is read-only, and the rest of /tmp stays out",
     "/tmp/a/w",
     {FACT("/tmp/a/init", READABLE, SBX, REGULAR), FACT("/tmp/key", HIDDEN, DENY_READ, REGULAR),
      FACT("/tmp/sbxd", READ_ONLY, SBX, REGULAR), LINK("/tmp/link", CREDENTIAL, "key")},
     {"--tmpfs /tmp/a --ro-bind /tmp/a/init /tmp/a/init --ro-bind /tmp/a/w /tmp/a/w "
      "--remount-ro /tmp/a ",
      "verify /tmp/a/init, verify /tmp/a/w, ", ""},
     {"--tmpfs /tmp/a --ro-bind /tmp/a/init /tmp/a/init --bind /tmp/a/w /tmp/a/w "
      "--remount-ro /tmp/a ",
      "verify /tmp/a/init, verify /tmp/a/w, ", ""}},
    {"a workspace directly in /tmp needs no way",
     "/tmp/w",
     {{0}},
     {"--ro-bind /tmp/w /tmp/w ", "verify /tmp/w, ", ""},
     {"--bind /tmp/w /tmp/w ", "verify /tmp/w, ", ""}},
    {"granted devices and sockets are brought in where they would not be seen",
     "/w",
     {FACT("/dev/dri/card0", DEVICE, GRANT, OTHER), FACT("/run/db", SOCKET, GRANT, OTHER),
      FACT("/tmp/db", SOCKET, GRANT, OTHER)},
     {"--dev-bind /dev/dri/card0 /dev/dri/card0 --ro-bind /tmp/db /tmp/db ",
      "verify /dev/dri/card0, verify /tmp/db, verify /w, ", ""},
     {"--dev-bind /dev/dri/card0 /dev/dri/card0 --ro-bind /tmp/db /tmp/db " BIND,
      "verify /dev/dri/card0, verify /tmp/db, verify /w, ", ""}},
    {"a grant outside is bound, unless it is missing",
     "/w",
     {FACT("/g", WRITABLE, GRANT, DIRECTORY), FACT("/missing", WRITABLE, GRANT, MISSING)},
     {0},
     {"--bind /g /g " BIND, "verify /g, verify /w, ", ""}},
    {"bubblewrap mounts nothing where a command can write",
     "/w",
     {FACT("/w/m", READ_ONLY, CARVE_OUT, DIRECTORY), FACT("/w/m/open", WRITABLE, GRANT, DIRECTORY),
      FACT("/w/plain", WRITABLE, GRANT, DIRECTORY)},
     {0},
     {BIND, "verify /w, ", "read_only /w/m, writable /w/m/open, "}},
    {"on one path the stricter role wins",
     "/w",
     {FACT("/w/a", HIDDEN, DENY_READ, REGULAR), FACT("/w/a", READABLE, GRANT, REGULAR)},
     {"", "verify /w, ", "mask /w/a, "},
     {BIND, "verify /w, ", "mask /w/a, "}},
    {"scratch space that exists needs no overlay",
     "/w",
     {FACT("/w/m", READ_ONLY, CARVE_OUT, DIRECTORY),
      FACT("/w/m/.c", SCRATCH, CARVE_OUT, DIRECTORY)},
     {0},
     {BIND, "verify /w, ", "read_only /w/m, scratch /w/m/.c, "}},
    {"an overlay supplies missing scratch space",
     "/w",
     {FACT("/w/m", READ_ONLY, CARVE_OUT, DIRECTORY), FACT("/w/m/.c", SCRATCH, CARVE_OUT, MISSING)},
     {0},
     {BIND, "verify /w, ", "read_only /w/m, overlay /w/m, scratch /w/m/.c, "}},
    {"no overlay goes over another rule",
     "/w",
     {FACT("/w/m", READ_ONLY, CARVE_OUT, DIRECTORY), FACT("/w/m/.c", SCRATCH, CARVE_OUT, MISSING),
      FACT("/w/m/key", HIDDEN, DENY_READ, REGULAR)},
     {0},
     {BIND, "verify /w, ", "read_only /w/m, scratch /w/m/.c, mask /w/m/key, "}},
};

static void expect_plan(size_t index, bool writes, const struct expected *expected)
{
    if (!expected->options)
        return;
    AUTO_FACTS struct facts facts = sketch(cases[index].workspace, writes, cases[index].facts);
    AUTO_FREE char *argv = argv_text(&closed, &facts);
    AUTO_FREE char *mounts = mounts_text(&facts);
    AUTO_BUF struct buf wanted = {0};
    buf_printf(&wanted, HEAD "--unshare-net " BASE "%s" TAIL, expected->options);
    ck_assert_msg(strcmp(argv, wanted.data) == 0, "%s (writes %d): %s", cases[index].rule, writes,
                  argv);
    buf_truncate(&wanted, 0);
    buf_printf(&wanted, "%s" BASICS "%s", expected->checks, expected->steps);
    ck_assert_msg(strcmp(mounts, wanted.data) == 0, "%s (writes %d): %s", cases[index].rule, writes,
                  mounts);
}

START_TEST(each_rule_in_each_mode)
{
    expect_plan((size_t)_i, false, &cases[_i].read_only);
    expect_plan((size_t)_i, true, &cases[_i].workspace_write);
}

START_TEST(only_full_network_keeps_the_hosts)
{
    AUTO_FACTS struct facts facts = sketch("/w", _i, NULL);
    AUTO_FREE char *full = argv_text(&(struct rules){.network.mode = NETWORK_FULL}, &facts);
    AUTO_FREE char *listed = argv_text(&(struct rules){.network.mode = NETWORK_ALLOWLIST}, &facts);
    ck_assert_str_eq(full, _i ? HEAD BASE BIND TAIL : HEAD BASE TAIL);
    ck_assert_ptr_nonnull(strstr(listed, HEAD "--unshare-net "));
}

START_TEST(root_gets_all_of_proc_sealed)
{
    AUTO_FACTS struct facts facts = sketch("/w", _i, NULL);
    facts.superuser = true;
    AUTO_FREE char *mounts = mounts_text(&facts);
    ck_assert_str_eq(mounts, "verify /w, size /dev/shm, size /tmp, seal /dev, seal /proc, ");
}

START_TEST(the_hosts_tmp_as_a_workspace_is_neither_resized_nor_tmpdir)
{
    AUTO_FACTS struct facts usual = sketch("/tmp/w", _i, NULL);
    AUTO_FACTS struct facts facts = sketch("/tmp", _i, NULL);
    AUTO_FREE char *mounts = mounts_text(&facts);
    ck_assert_str_eq(mounts, "verify /tmp, size /dev/shm, seal /dev, read_only /proc/sys, ");
    ck_assert_str_eq(bwrap_temp_dir(&facts), "/dev/shm");
    ck_assert_str_eq(bwrap_temp_dir(&usual), "/tmp");
}

START_TEST(a_path_stays_one_argument)
{
    const char *path = "/a b/'\"\n--bind é";
    AUTO_FACTS struct facts facts = sketch(path, true, NULL);
    AUTO_STRV struct strv argv = argv_of(&closed, &facts);
    ck_assert_str_eq(argv.items[argv.count - 7], "--bind");
    ck_assert_str_eq(argv.items[argv.count - 6], path);
    ck_assert_str_eq(argv.items[argv.count - 5], path);
}

START_TEST(the_workspace_is_verified_by_its_identity)
{
    AUTO_FACTS struct facts facts = sketch("/w", _i, NULL);
    CLEANUP(mounts_free) struct mounts mounts = mounts_of(&facts);
    const struct mount_step *step = &mounts.steps[0];
    ck_assert(step->device == 7 && step->inode == 11 && step->lasting && step->writable == _i);
    ck_assert(mounts.size == MIB);
}

static bool same_mounts(const struct facts *a, const struct facts *b)
{
    CLEANUP(mounts_free) struct mounts first = mounts_of(a);
    CLEANUP(mounts_free) struct mounts second = mounts_of(b);
    return mounts_equal(&first, &second);
}

START_TEST(plans_differ_when_their_sandboxes_would)
{
    const struct fact secret[] = {FACT("/w/.env", HIDDEN, ENV_FILE, REGULAR), {0}};
    const struct fact other[] = {FACT("/w/.env.a", HIDDEN, ENV_FILE, REGULAR), {0}};
    AUTO_FACTS struct facts facts = sketch("/w", true, secret);
    AUTO_FACTS struct facts again = sketch("/w", true, secret);
    AUTO_FACTS struct facts renamed = sketch("/w", true, other);
    AUTO_FACTS struct facts bare = sketch("/w", true, NULL);
    AUTO_FACTS struct facts reading = sketch("/w", false, secret);
    ck_assert(same_mounts(&facts, &again));
    ck_assert(!same_mounts(&facts, &renamed) && !same_mounts(&facts, &bare));
    ck_assert(!same_mounts(&facts, &reading));
    for (size_t i = 0; i < again.count; i++)
        again.items[i].unreadable = true;
    ck_assert(!same_mounts(&facts, &again));
    for (size_t i = 0; i < again.count; i++)
        again.items[i].unreadable = false;
    again.items[0].inode++;
    ck_assert(!same_mounts(&facts, &again));
}

START_TEST(private_roots_are_whole_components)
{
    ck_assert_str_eq(layout_private_root("/tmp"), "/tmp");
    ck_assert_str_eq(layout_private_root("/dev/shm/a"), "/dev/shm");
    ck_assert_str_eq(layout_private_root("/dev/shmx"), "/dev");
    ck_assert_str_eq(layout_private_root("/proc/1"), "/proc");
    ck_assert(!layout_private_root("/tmpx") && !layout_private_root("/var/tmp"));
}

START_TEST(a_workspace_at_the_root_does_not_bring_the_hosts_tmp)
{
    AUTO_FACTS struct facts facts =
        sketch("/", false, (struct fact[]){FACT("/tmp/init", READABLE, SBX, REGULAR), {0}});
    AUTO_FREE struct placement *placements = layout_place(&facts);
    ck_assert(placements[0].after == EXPOSURE_READ && !layout_reveals(&placements[0]));
    ck_assert(placements[1].before == EXPOSURE_PRIVATE && layout_reveals(&placements[1]));
    ck_assert_ptr_null(placements[2].fact);
}

START_TEST(the_longest_path_decides_a_write)
{
    AUTO_FACTS struct facts facts =
        sketch("/w", true,
               (struct fact[]){FACT("/w/m", READ_ONLY, CARVE_OUT, DIRECTORY),
                               FACT("/w/m/open", WRITABLE, GRANT, DIRECTORY),
                               LINK("/w/l", CARVE_OUT, "m"),
                               {0}});
    ck_assert_str_eq(layout_decider(&facts, "/w/m/a")->path, "/w/m");
    ck_assert_str_eq(layout_decider(&facts, "/w/m/open/a")->path, "/w/m/open");
    ck_assert_str_eq(layout_decider(&facts, "/w/mm")->path, "/w");
    ck_assert_str_eq(layout_decider(&facts, "/w/l")->path, "/w");
    ck_assert_ptr_null(layout_decider(&facts, "/wx"));
}

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, each_rule_in_each_mode, 0, COUNT_OF(cases));
    tcase_add_loop_test(tests, only_full_network_keeps_the_hosts, 0, 2);
    tcase_add_loop_test(tests, root_gets_all_of_proc_sealed, 0, 2);
    tcase_add_loop_test(tests, the_hosts_tmp_as_a_workspace_is_neither_resized_nor_tmpdir, 0, 2);
    tcase_add_test(tests, a_path_stays_one_argument);
    tcase_add_loop_test(tests, the_workspace_is_verified_by_its_identity, 0, 2);
    tcase_add_test(tests, plans_differ_when_their_sandboxes_would);
    tcase_add_test(tests, private_roots_are_whole_components);
    tcase_add_test(tests, a_workspace_at_the_root_does_not_bring_the_hosts_tmp);
    tcase_add_test(tests, the_longest_path_decides_a_write);
}
