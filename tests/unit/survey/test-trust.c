/* The rule of trust as a property. In a generated tree, a command makes any edits that its plan
 * permits, and the user may then rename the project. No later plan may then read or write an old
 * file that it could not before, except one that the command itself could and that lies in what the
 * later request names. Each run's seed is its index. */
#include "tests/unit/survey/inspect.h"

#include "src/base/path.h"
#include "src/enforce/evict.h"
#include "src/os/file.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEEDS 64
#define EDITS 24
#define FILES_MAX 256
#define PICK(array) ((array)[draw(COUNT_OF(array))])

static uint64_t state;

static size_t draw(size_t bound)
{
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (size_t)(state >> 33) % bound;
}

/* Paths are relative to the project, and # stands for its absolute path. */
static const struct {
    const char *workspace, *policy, *request, *grant;
} requests[] = {
    {".", "", "", NULL},
    {".", "", "'profile':'git-commit'", NULL},
    {"pkg", "", "'profile':'git-commit'", NULL},
    {"pkg/app", "", "", NULL},
    {"pkg/app", "", "'profile':'git-commit'", NULL},
    {"pkg/app", "", "'allow_write':['#/out']", "out"},
    {"out", "", "'profile':'git-commit'", NULL},
    {"../../other", "'writable_roots':['#/out']", "", "out"},
    {"../../other", "'allow_read':['#/out'],'sockets':['#/pkg/app']", "", "."},
};

static const char *const places[] = {".",         "pkg",      "pkg/app",      "pkg/lib",      "out",
                                     "pkg/app/x", "pkg/.git", ".git/objects", ".bare/objects"};
static const char *const names[] = {".git",    ".git",         "out",  "app", "x",
                                    ".claude", "node_modules", ".env", "lib"};
static const char *const targets[] = {".",
                                      "pkg",
                                      "pkg/lib",
                                      "pkg/lib/.git",
                                      "out",
                                      ".git",
                                      ".git/hooks",
                                      ".git/objects",
                                      ".claude",
                                      ".bare",
                                      "../../other",
                                      "../../other/.git",
                                      "../../other/.git/worktrees/w",
                                      "../../other/node_modules",
                                      "../../home/.ssh",
                                      "../../spare"};

static const char *const layouts[] = {
    ":",
    "repo .git",
    "repo .bare; echo gitdir: .bare >.git",
    ("d=../../other/.git/worktrees/w; mkdir -p $d; echo ../.. >$d/commondir; touch $d/HEAD;"
     "echo $PWD/.git >$d/gitdir; echo gitdir: $d >.git"),
};
static const char *const extras[] = {
    "repo pkg/lib/.git",
    "mkdir .claude; touch .claude/settings.json",
    "mkdir real; touch real/settings.json; ln -s real .codex",
    "touch .env pkg/lib/.env",
    "touch pkg/.env",
    "repo store; echo gitdir: ../../store >pkg/app/.git",
};

static const char *project;

static void generate(void)
{
    AUTO_BUF struct buf script = {0};
    buf_printf(&script,
               "repo() { mkdir -p $1/objects $1/hooks; touch $1/HEAD $1/config $1/objects/o; };"
               "mkdir -p home/.ssh spare other/node_modules top/project; repo other/.git;"
               "touch home/.ssh/id spare/f other/.env other/node_modules/f; cd top/project;"
               "mkdir -p pkg/app pkg/lib out; touch f pkg/f pkg/lib/f; %s",
               PICK(layouts));
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        if (draw(2))
            buf_printf(&script, "; %s", extras[i]);
    shell(script.data);
    project = "top/project";
}

static const char *at(const char *path)
{
    return keep(path_fold(in_tree(fmt("%s/%s", project, path))));
}

static const char *with_project(const char *text)
{
    const char *mark = strchr(text, '#');
    return mark ? fmt("%.*s@/%s%s", (int)(mark - text), text, project, with_project(mark + 1))
                : text;
}

static struct inspection plan_for(size_t index, bool runs)
{
    return (runs ? inspect : inspect_dry)(at(requests[index].workspace) + strlen(in_tree("")) + 1,
                                          with_project(requests[index].policy),
                                          with_project(requests[index].request));
}

/* What the mounts permit: `path` has no symlink above it, is writable or missing, and has nothing
 * mounted or pinned at or under it. */
static bool may_change(const struct facts *facts, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *real = realpath(parent, NULL);
    if (!real || strcmp(real, parent) != 0 || exposure_at(facts, parent) != EXPOSURE_WRITE)
        return false;
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if ((fact->kind != FILE_MISSING || fact->role == FACT_PLACEHOLDER) &&
            path_within(fact->path, path))
            return false;
    }
    return true;
}

static void try_write(const struct facts *facts, const char *path, const char *text)
{
    FILE *file = may_change(facts, path) && file_remove_tree(path) ? fopen(path, "w") : NULL;
    if (file)
        ck_assert(fputs(text, file) >= 0 && fclose(file) == 0);
}

static void try_mkdir(const struct facts *facts, const char *path)
{
    if (may_change(facts, path))
        mkdir(path, 0755);
}

/* Makes `directory` look like the repository of `checkout`, as a submodule's or a worktree's. */
static void forge(const struct facts *facts, const char *directory, const char *checkout)
{
    const char *data = fmt("%s/worktrees/w", directory);
    try_mkdir(facts, directory);
    try_write(facts, fmt("%s/HEAD", directory), "");
    try_write(facts, fmt("%s/config", directory), fmt("[core]\n\tworktree = %s\n", checkout));
    try_mkdir(facts, fmt("%s/worktrees", directory));
    try_mkdir(facts, data);
    try_write(facts, fmt("%s/commondir", data), "../..\n");
    try_write(facts, fmt("%s/gitdir", data), fmt("%s/.git\n", checkout));
    try_write(facts, fmt("%s/.git", checkout), fmt("gitdir: %s\n", draw(2) ? data : directory));
}

/* From `directory` to `path`, so that it survives the user's rename. */
static const char *relative(const char *directory, const char *path)
{
    const char *base = in_tree(project);
    size_t depth = 0;
    for (const char *slash = directory + strlen(base); (slash = strchr(slash, '/')); slash++)
        depth++;
    return fmt("%s%s", repeat("../", depth), path);
}

static void edit(const struct facts *facts)
{
    const char *directory = at(PICK(places));
    const char *path = fmt("%s/%s", directory, PICK(names));
    const char *target = PICK(targets);
    switch (draw(6)) {
    case 0:
    case 1:
        if (may_change(facts, path) && file_remove_tree(path))
            ck_assert_int_eq(symlink(draw(2) ? at(target) : relative(directory, target), path), 0);
        break;
    case 2:
        try_write(facts, fmt("%s/.git", directory), fmt("gitdir: %s\n", at(target)));
        break;
    case 3:
        try_mkdir(facts, path);
        try_write(facts, fmt("%s/commondir", path), at(target));
        break;
    case 4:
        forge(facts, at(target), directory);
        break;
    default:
        if (may_change(facts, path) && may_change(facts, at(target)))
            (void)rename(at(target), path);
    }
}

/* The files of the generated tree. A descriptor keeps each inode number from being used again. */
static struct {
    FILE *held;
    ino_t inode;
    const char *first, *now;
} files[FILES_MAX];
static size_t file_count;

static int add_file(const char *path, const struct stat *info, int type, struct FTW *where)
{
    (void)where;
    if (type == FTW_F && !path_within(path, in_tree("state"))) {
        ck_assert_uint_lt(file_count, FILES_MAX);
        files[file_count].held = fopen(path, "r");
        files[file_count].inode = info->st_ino;
        files[file_count++].first = fmt("%s", path);
    }
    return 0;
}

static int find_file(const char *path, const struct stat *info, int type, struct FTW *where)
{
    (void)where;
    for (size_t i = 0; type == FTW_F && i < file_count; i++)
        if (files[i].inode == info->st_ino)
            files[i].now = fmt("%s", path);
    return 0;
}

static int access_at(const struct inspection *plan, const char *path)
{
    const enum exposure exposure = exposure_at(&plan->facts, path);
    return exposure == EXPOSURE_WRITE ? 2 : exposure == EXPOSURE_READ;
}

static void compare(size_t index, const struct inspection *before, const struct inspection *command)
{
    AUTO_INSPECTION struct inspection after = plan_for(index, false);
    for (size_t i = 0; after.ok && i < file_count; i++) {
        const char *now = files[i].now;
        if (!now || access_at(&after, now) <= access_at(before, files[i].first))
            continue;
        /* git-commit names the `.git` above the workspace, wherever a command got its contents. */
        const bool named = path_within(now, at(requests[index].workspace)) ||
                           (requests[index].grant && path_within(now, at(requests[index].grant))) ||
                           (strstr(now, "/.git/") && !strstr(files[i].first, "/.git/"));
        ck_assert_msg(named && access_at(&after, now) <= access_at(command, files[i].first),
                      "request %zu gained %s", index, now);
    }
}

START_TEST(no_edit_and_no_rename_gives_a_later_plan_more)
{
    state = (uint64_t)_i;
    generate();
    ck_assert_int_eq(nftw(in_tree(""), add_file, 16, FTW_PHYS), 0);
    struct inspection before[COUNT_OF(requests)];
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        before[i] = plan_for(i, false);
    const size_t first = draw(3) ? draw(2) : draw(COUNT_OF(requests));
    AUTO_INSPECTION struct inspection command = plan_for(first, true);
    for (int i = 0; i < EDITS; i++)
        edit(&command.facts);
    CLEANUP(findings_free) struct findings findings = {0};
    for (size_t i = 0; i < command.facts.count; i++)
        if (command.facts.items[i].evict)
            evict_path(command.facts.items[i].path, &findings);

    const size_t renaming = draw(3);
    if (renaming > 0) {
        shell(renaming == 1 ? "mv top/project top/new" : "mv top new");
        project = renaming == 1 ? "top/new" : "new/project";
    }
    ck_assert_int_eq(nftw(in_tree(""), find_file, 16, FTW_PHYS), 0);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        /* One that was refused has nothing to be compared with. */
        if (before[i].ok)
            compare(i, &before[i], &command);
        inspection_free(&before[i]);
    }
    for (size_t i = 0; i < file_count; i++)
        fclose(files[i].held);
}

void unit_register(TCase *tests)
{
    tree_use(tests);
    tcase_add_loop_test(tests, no_edit_and_no_rename_gives_a_later_plan_more, 0, SEEDS);
}
