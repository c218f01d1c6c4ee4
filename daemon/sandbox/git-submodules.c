#include "daemon/sandbox/git-submodules.h"

#include "daemon/core/host.h"
#include "daemon/sandbox/git-check.h"
#include "src/base/path.h"
#include "src/base/text.h"
#include "src/enforce/evict.h"
#include "src/os/reading.h"
#include "src/plan/layout.h"
#include "src/policy/git-config.h"
#include "src/survey/index-file.h"

#include <string.h>

/* A command decides how much there is to check. */
#define CHECKOUTS_MAX 4096
#define INDEX_BYTES_MAX (4 * (uint64_t)INDEX_FILE_MAX)

struct walk {
    const struct git_session *session;
    const struct facts *facts;
    struct findings *findings;
    struct strv seen; /* checkouts */
    uint64_t bytes_read;
};

static void warn(const struct walk *walk, const char *path, const char *problem)
{
    AUTO_BUF struct buf message = {0};
    buf_printf(&message, "%s %s", path, problem);
    findings_warn(walk->findings, "unprotected", buf_text(&message));
}

static void warn_unchecked(const struct walk *walk, const char *checkout)
{
    warn(walk, checkout,
         "may have new submodules, which could not be checked; before you run git there, look for "
         "them with `git ls-files --stage | grep ^160000`");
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
static bool leads_back(const struct found *data, const struct found *checkout)
{
    AUTO_FOUND struct found directory = {0};
    AUTO_FOUND struct found back = {0};
    struct error err;
    return resolve_path(NULL, NULL, data->path, &directory, &err) &&
           resolve_pointer(NULL, &directory, "config", git_parse_core_worktree, &back, &err) &&
           (!back.path || (is_firm(&back) && strcmp(back.path, checkout->path) == 0));
}

static void check_checkout(struct walk *walk, const char *checkout, const char *common,
                           const char *data, unsigned depth);

/* False if it could not be read. */
static bool check_submodule(struct walk *walk, const char *path, const char *common, unsigned depth)
{
    AUTO_FOUND struct found checkout = {0};
    AUTO_FOUND struct found entry = {0};
    AUTO_FOUND struct found pointed = {0};
    char identity[RESOLVE_IDENTITY_SIZE];
    struct error err;
    AUTO_FREE char *dot_git = reading_join(path, ".git");
    if (!dot_git || !resolve_path(NULL, NULL, path, &checkout, &err) || checkout.blocked ||
        !resolve_path(NULL, &checkout, ".git", &entry, &err) || entry.blocked ||
        !resolve_pointer(NULL, &checkout, ".git", git_parse_gitdir_file, &pointed, &err))
        return false;
    /* Git follows no symlink to a submodule. */
    if (checkout.hops.count > 0 || !resolve_identity(dot_git, identity))
        return true;
    const struct found *data = pointed.path ? &pointed : &entry;
    const struct fact *decider = layout_decider(walk->facts, checkout.path);
    const bool is_writable = decider && decider->role == FACT_WRITABLE;
    const bool is_clone = found_is_directory(&entry) && found_is_direct(&entry);
    const struct strv *closed = &walk->session->closed;

    bool is_safe = strv_contains(closed, identity) ||
                   (pointed.path && is_firm(&pointed) && git_is_entry_of(common, pointed.path) &&
                    leads_back(&pointed, &checkout));
    if (!is_safe && (!is_writable || strv_contains(&walk->session->nested, identity))) {
        warn(walk, checkout.path,
             "has become a submodule, so `git status` above it obeys its .git; unless that is "
             "your own, take it out with `git rm --cached`");
        return true;
    }
    if (!is_safe && is_clone) {
        git_check_clone(entry.path, closed, walk->facts, walk->findings);
        is_safe = leads_back(&entry, &checkout);
    }
    if (!is_safe)
        evict_setting(dot_git, this_host->own.state_dir, walk->findings);
    else if (is_writable && found_is_directory(data))
        check_checkout(walk, checkout.path, is_clone ? entry.path : common, data->path, depth + 1);
    return true;
}

static void check_checkout(struct walk *walk, const char *checkout, const char *common,
                           const char *data, unsigned depth)
{
    AUTO_STRV struct strv names = {0};
    if (strv_contains(&walk->seen, checkout))
        return;
    bool ok = depth <= GIT_ENTRY_DEPTH_MAX && walk->seen.count < CHECKOUTS_MAX &&
              !walk->seen.failed && walk->bytes_read < INDEX_BYTES_MAX &&
              index_file_submodules(data, &names, &walk->bytes_read);
    if (ok)
        strv_add(&walk->seen, checkout);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = reading_join(checkout, names.items[i]);
        ok &= path && check_submodule(walk, path, common, depth);
    }
    if (!ok)
        warn_unchecked(walk, checkout);
}

/* A linked worktree in the workspace has an index of its own. */
static enum git_walk visit_worktree(void *context, const struct git_entry *entry)
{
    struct walk *walk = context;
    AUTO_FOUND struct found data = {0};
    AUTO_FOUND struct found dot_git = {0};
    AUTO_FOUND struct found common = {0};
    struct error err;
    if (entry->kind != GIT_ENTRY_WORKTREE)
        return GIT_WALK_ENTER;
    if (!resolve_path(NULL, NULL, entry->path, &data, &err) ||
        !resolve_path(NULL, &data, "../..", &common, &err) ||
        !resolve_pointer(NULL, &data, "gitdir", git_parse_line, &dot_git, &err))
        return GIT_WALK_STOP;
    if (dot_git.path && facts_writable(walk->facts, dot_git.path) && path_climb(dot_git.path))
        check_checkout(walk, dot_git.path, common.path, data.path, 0);
    return GIT_WALK_SKIP;
}

void git_check_submodules(const struct git_session *session, const char *common, const char *data,
                          const struct facts *facts, struct findings *findings)
{
    struct walk walk = {.session = session, .facts = facts, .findings = findings};
    const struct git_walker walker = {.visit = visit_worktree, .context = &walk};
    check_checkout(&walk, session->checkout, common, data, 0);
    if (!git_entries_walk(&walker, common, data))
        warn_unchecked(&walk, session->checkout);
    strv_free(&walk.seen);
}
