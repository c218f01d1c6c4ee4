/* The job could write the index of the repository and of each of its entries, so all are read. */
#include "daemon/sandbox/git-submodules.h"

#include "daemon/core/host.h"
#include "daemon/sandbox/git-check.h"
#include "src/base/json.h"
#include "src/base/path.h"
#include "src/base/text.h"
#include "src/enforce/evict.h"
#include "src/os/reading.h"
#include "src/plan/layout.h"
#include "src/policy/git-config.h"
#include "src/survey/git-entries.h"
#include "src/survey/index-file.h"
#include "src/survey/made.h"

#include <errno.h>
#include <string.h>

/* A command decides how much there is to check. */
#define STEPS_MAX 131072 /* one for an index, and two for a submodule */
#define INDEX_BYTES_MAX (4 * (uint64_t)INDEX_FILE_MAX)

struct walk {
    struct git_submodules *submodules;
    const struct strv *closed;
    const struct facts *facts;
    struct findings *findings; /* NULL while it only fills `known` */
    json_t *entries; /* as keys, the paths of those that are closed or have been checked */
    json_t *done;    /* likewise, each index with its checkout, and each submodule */
    size_t steps;
    uint64_t bytes_read;
    bool incomplete;
};

/* False if that has been done before, or nothing more can be. */
static bool begin(struct walk *walk, const char *checkout, const char *data)
{
    AUTO_BUF struct buf key = {0};
    buf_printf(&key, "%s//%s", checkout, data);
    const bool can =
        !key.failed && ++walk->steps <= STEPS_MAX && walk->bytes_read < INDEX_BYTES_MAX;
    if (can && json_object_get(walk->done, key.data))
        return false;
    const bool begun = can && json_object_set_new_nocheck(walk->done, key.data, json_true()) == 0;
    walk->incomplete |= !begun;
    return begun;
}

/* `found->path` stays NULL if the file `name` in `directory` holds no pointer. */
static void follow(struct walk *walk, const char *directory, const char *name,
                   pointer_parser *parse, struct found *found)
{
    AUTO_FOUND struct found from = {0};
    struct error err;
    if (!resolve_path(NULL, NULL, directory, &from, &err) ||
        !resolve_pointer(NULL, &from, name, parse, found, &err))
        walk->incomplete = true;
}

/* Whether a pointer will go on leading to the same place: through no symlink, and through no
 * directory that it leaves again, for which a later command could put one. */
static bool is_firm(const struct found *pointed)
{
    const char *rest = pointed->given;
    while (text_starts_with(rest, "../"))
        rest += strlen("../");
    return pointed->hops.count == 1 && !strstr(rest, "/..");
}

/* The paths in an index start where core.worktree says, which must be the checkout if it is set. */
static bool leads_back(struct walk *walk, const char *data, const char *checkout)
{
    AUTO_FOUND struct found back = {0};
    follow(walk, data, "config", git_parse_core_worktree, &back);
    return !back.path || (is_firm(&back) && strcmp(back.path, checkout) == 0);
}

static void check_index(struct walk *walk, const char *checkout, const char *data, unsigned depth);
static void check_repository(struct walk *walk, const char *checkout, const char *common,
                             const char *data, unsigned depth);

static void warn_of_submodule(const struct walk *walk, const char *checkout)
{
    AUTO_BUF struct buf message = {0};
    buf_printf(&message,
               "%s is a submodule whose .git a command may have written, and `git status` above it "
               "obeys that; unless it is your own, take it out with `git rm --cached`",
               checkout);
    findings_warn(walk->findings, "unprotected", buf_text(&message));
}

static void check_made(struct walk *walk, const char *checkout, const char *dot_git, bool is_clone,
                       unsigned depth)
{
    if (is_clone)
        git_check_clone(dot_git, walk->closed, walk->facts, walk->findings);
    if (is_clone && leads_back(walk, dot_git, checkout))
        check_repository(walk, checkout, dot_git, dot_git, depth + 1);
    else
        evict_setting(dot_git, this_host->own.state_dir, walk->findings);
}

static void check_submodule(struct walk *walk, const char *checkout, unsigned depth)
{
    AUTO_FOUND struct found directory = {0};
    AUTO_FOUND struct found entry = {0};
    AUTO_FOUND struct found pointed = {0};
    char identity[RESOLVE_IDENTITY_SIZE];
    struct error err;
    AUTO_FREE char *dot_git = reading_join(checkout, ".git");
    if (!dot_git || !facts_writable(walk->facts, dot_git) ||
        path_within(walk->facts->workspace, checkout) || !begin(walk, checkout, ""))
        return;
    if (!resolve_path(NULL, NULL, checkout, &directory, &err) ||
        !resolve_path(NULL, NULL, dot_git, &entry, &err) || directory.blocked || entry.blocked) {
        walk->incomplete = true;
        return;
    }
    /* Git follows no symlink to a submodule. */
    if (directory.hops.count > 0 || !resolve_identity(dot_git, identity))
        return;
    const struct fact *decider = layout_decider(walk->facts, entry.path);
    const bool is_writable = decider && decider->role == FACT_WRITABLE;
    const bool is_granted = is_writable && strcmp(decider->path, dot_git) == 0;
    const bool is_trusted = !walk->findings || is_granted ||
                            (!is_writable && json_object_get(walk->submodules->known, identity));
    if (!is_writable)
        json_object_set_new(walk->submodules->known, identity, json_true());

    follow(walk, checkout, ".git", git_parse_gitdir_file, &pointed);
    if (pointed.path && json_object_get(walk->entries, pointed.path) &&
        (is_trusted || (is_firm(&pointed) && leads_back(walk, pointed.path, checkout))))
        check_index(walk, checkout, pointed.path, depth + 1);
    else if (is_trusted)
        return;
    else if (is_writable && (!found_is_direct(&entry) || entry.born >= walk->submodules->began ||
                             made_is_recorded(this_host->own.state_dir, dot_git)))
        check_made(walk, checkout, dot_git, found_is_directory(&entry) && found_is_direct(&entry),
                   depth);
    else
        warn_of_submodule(walk, checkout);
}

/* Without a `checkout`, it only finds out whether the index is sound. */
static void check_index(struct walk *walk, const char *checkout, const char *data, unsigned depth)
{
    AUTO_STRV struct strv names = {0};
    if (!begin(walk, checkout ? checkout : "", data))
        return;
    if (depth > GIT_ENTRY_DEPTH_MAX || !index_file_submodules(data, &names, &walk->bytes_read))
        walk->incomplete = true;
    walk->steps += names.count;
    for (size_t i = 0; checkout && i < names.count; i++) {
        AUTO_FREE char *path = reading_join(checkout, names.items[i]);
        if (path)
            check_submodule(walk, path, depth);
    }
}

/* The same for whichever checkout `data` itself names or lies in. */
static void check_own_checkout(struct walk *walk, const char *data, unsigned depth)
{
    AUTO_FOUND struct found linked = {0};
    AUTO_FOUND struct found configured = {0};
    AUTO_FREE char *holder = reading_join("/", data);
    follow(walk, data, "gitdir", git_parse_line, &linked);
    follow(walk, data, "config", git_parse_core_worktree, &configured);
    check_index(walk, configured.path, data, depth);
    if (linked.path && path_climb(linked.path))
        check_index(walk, linked.path, data, depth);
    if (holder && strcmp(path_name(holder), ".git") == 0 && path_climb(holder))
        check_index(walk, holder, data, depth);
}

static enum git_walk collect(void *context, const struct git_entry *entry)
{
    if (entry->kind != GIT_ENTRY_STRAY)
        strv_add(context, entry->path);
    return GIT_WALK_ENTER;
}

static void check_repository(struct walk *walk, const char *checkout, const char *common,
                             const char *data, unsigned depth)
{
    AUTO_STRV struct strv entries = {0};
    const struct git_walker walker = {.visit = collect, .context = &entries};
    bool listed = git_entries_walk(&walker, common, data) && !entries.failed;
    for (size_t i = 0; i < entries.count; i++)
        listed &= json_object_set_new_nocheck(walk->entries, entries.items[i], json_true()) == 0;
    /* A sound submodule must not be evicted because its entry is missing from the list. */
    walk->incomplete |= !listed;
    if (!listed)
        return;
    check_index(walk, checkout, data, depth);
    check_own_checkout(walk, common, depth);
    for (size_t i = 0; i < entries.count; i++)
        check_own_checkout(walk, entries.items[i], depth);
}

/* False if it could not see everything. */
static bool run_walk(struct walk walk, const char *common, const char *data)
{
    AUTO_JSON json_t *entries = walk.entries = json_object();
    AUTO_JSON json_t *done = walk.done = json_object();
    if (entries && done)
        check_repository(&walk, walk.submodules->checkout, common, data, 0);
    return entries && done && !walk.incomplete;
}

bool git_submodules_begin(struct git_submodules *submodules, const struct facts *facts)
{
    *submodules = (struct git_submodules){
        .checkout = strdup(facts->checkout), .began = made_time_now(), .known = json_object()};
    errno = ENOMEM;
    if (!submodules->checkout || !submodules->known)
        return false;
    /* What this misses is only warned of later. */
    run_walk((struct walk){.submodules = submodules, .facts = facts}, facts->git.common,
             facts->git.data);
    return true;
}

void git_submodules_check(struct git_submodules *submodules, const char *common, const char *data,
                          const struct strv *closed, const struct facts *facts,
                          struct findings *findings)
{
    const struct walk walk = {
        .submodules = submodules, .closed = closed, .facts = facts, .findings = findings};
    if (!run_walk(walk, common, data))
        findings_warn(
            findings, "unprotected",
            "the repository may have new submodules, which could not be checked; before "
            "you run git there, look for them with `git ls-files --stage | grep ^160000`");
}

void git_submodules_free(struct git_submodules *submodules)
{
    free(submodules->checkout);
    json_decref(submodules->known);
}
