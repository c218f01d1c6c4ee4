/* The git-commit profile: opens the workspace's repository, less its settings. */
#include "src/survey/trust.h"

#include "src/base/path.h"
#include "src/base/text.h"
#include "src/os/reading.h"
#include "src/plan/layout.h"
#include "src/survey/git-entries.h"
#include "src/survey/made.h"

#include <string.h>
#include <sys/stat.h>

static bool refuse(const struct survey *survey, const char *repository, const char *checkout)
{
    return error_set(survey->err, ERROR_POLICY_DENIED,
                     "the git-commit profile cannot tell that %s is the repository of %s; if it "
                     "is, name it in `allow_write`",
                     repository, checkout);
}

/* Keeps the config files that lie in a writable place, and that nothing else has hidden. */
static void confirm_copies(struct facts *facts)
{
    for (size_t i = facts->git.configs.count; i-- > 0;) {
        const char *path = facts->git.configs.items[i];
        AUTO_FREE char *parent = path_parent(path);
        const struct fact *above = parent ? layout_decider(facts, parent) : NULL;
        const struct fact *file = layout_decider(facts, path);
        if (!above || above->role != FACT_WRITABLE || file->role != FACT_READ_ONLY ||
            file->origin != ORIGIN_REPOSITORY || file->names != 1)
            strv_remove(&facts->git.configs, i);
    }
}

bool survey_confirm_commits(const struct survey *survey)
{
    const struct git_facts *git = &survey->facts->git;
    if (!survey->committing)
        return true;
    if (git->configs.failed || git->closed.failed || survey->entries.failed)
        return error_no_memory(survey->err);
    confirm_copies(survey->facts);
    const struct fact *decider = layout_decider(survey->facts, survey->committing);
    return (decider && decider->role == FACT_WRITABLE) ||
           refuse(survey, survey->committing, survey->facts->workspace);
}

/* Whether the policy protects this part of the workspace's `.git` by name. */
static bool is_carved_out(const struct survey *survey, const char *path)
{
    const char *workspace = survey->facts->workspace;
    const struct strv *names = &survey->rules->carve_outs;
    for (size_t i = 0; path_below(path, workspace) && i < names->count; i++)
        if (path_below(names->items[i], ".git") &&
            path_within(path + strlen(workspace) + 1, names->items[i]))
            return true;
    return false;
}

/* An editor or a prompt can run git at any moment, so a missing setting is held by a placeholder
 * that means the same as its absence. "gitdir" has none, and means nothing to git by itself. */
static bool close_setting(struct survey *survey, const struct found *directory, const char *name)
{
    AUTO_FOUND struct found found = {0};
    const char *text = strcmp(name, "commondir") == 0     ? ".\n"
                       : text_starts_with(name, "config") ? ""
                                                          : NULL;
    if (!survey_find(survey, directory, name, &found))
        return false;
    if (strcmp(name, "gitdir") != 0 && survey_is_vacant(&found, text))
        return survey_hold(survey, &found, text, ORIGIN_REPOSITORY);
    survey_close_or_evict(survey, &found, ORIGIN_REPOSITORY);
    struct stat info;
    if (strcmp(name, "config") == 0 && !survey->input->no_mounts && found_is_direct(&found) &&
        !is_carved_out(survey, found.path) && stat(found.path, &info) == 0 &&
        info.st_size <= (off_t)MIB)
        strv_add_unique(&survey->facts->git.configs, found.path);
    return true;
}

/* Which of a directory's `worktrees` and `modules` can take new entries. */
enum { OPEN_WORKTREES = 1, OPEN_MODULES = 2 };

/* Without mounts no task runs that could check a new entry, so none can be made. */
static bool close_settings(struct survey *survey, const struct found *directory, unsigned open)
{
    for (const char *const *name = facts_git_settings; *name; name++) {
        const unsigned holder = strcmp(*name, "worktrees") == 0 ? OPEN_WORKTREES
                                : strcmp(*name, "modules") == 0 ? OPEN_MODULES
                                                                : 0;
        if ((survey->input->no_mounts || !(open & holder)) &&
            !close_setting(survey, directory, *name))
            return false;
    }
    return true;
}

/* Git takes the other settings of a linked worktree from the repository. */
static bool close_worktree_settings(struct survey *survey, const struct found *directory)
{
    static const char *const names[] = {"commondir", "gitdir", "config.worktree", "modules",
                                        ".git"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!close_setting(survey, directory, names[i]))
            return false;
    return true;
}

/* Whether a command made this worktree, and its checkout is in the workspace or gone. */
static bool is_removable(struct survey *survey, const struct found *directory, bool *is)
{
    AUTO_FOUND struct found entry = {0};
    if (!made_is_recorded(survey->input->own->state_dir, directory->path))
        return true;
    if (!repository_follow_gitdir(survey, directory, &entry))
        return false;
    *is = !entry.path || entry.kind == FILE_MISSING ||
          path_below(entry.path, survey->facts->workspace);
    return true;
}

struct entry_survey {
    struct survey *survey;
    const struct repository *repository;
    struct strv seen;
};

/* An entry takes commits, and keeps its settings. Those that a command made or may still be making
 * stay open instead, and are checked when the job ends. */
static enum git_walk add_entry(void *context, const struct git_entry *entry)
{
    struct survey *survey = ((struct entry_survey *)context)->survey;
    const bool own =
        strcmp(entry->path, ((struct entry_survey *)context)->repository->data->path) == 0;
    const bool mounts = !survey->input->no_mounts;
    strv_add(&((struct entry_survey *)context)->seen, entry->path);
    bool open = mounts && !own && git_entry_is_pending(survey->input->own->state_dir, entry->path);
    AUTO_FOUND struct found directory = {0};
    if (!survey_find(survey, NULL, entry->path, &directory) ||
        (mounts && !own && !open && entry->kind == GIT_ENTRY_WORKTREE &&
         !is_removable(survey, &directory, &open)))
        return GIT_WALK_STOP;
    if (open && entry->kind != GIT_ENTRY_STRAY) {
        strv_add(&survey->removable, entry->path);
        return GIT_WALK_ENTER;
    }
    if (!open)
        strv_add(&survey->facts->git.closed, entry->identity);
    if (own)
        return GIT_WALK_SKIP;
    if (entry->kind == GIT_ENTRY_STRAY || directory.hops.count > 0) {
        survey_close(survey, &directory, CLOSE_WRITES, ORIGIN_REPOSITORY);
        return GIT_WALK_SKIP;
    }
    strv_add(&survey->entries, entry->path);
    if (!mounts && !is_carved_out(survey, directory.path) &&
        !survey_write_fault(survey, &directory, true) &&
        !survey_write_fault(survey, &directory, false))
        survey_open(survey, trust_path(survey, &directory, NULL), OPEN_WRITES, ORIGIN_REPOSITORY);
    if (entry->kind == GIT_ENTRY_WORKTREE)
        return close_worktree_settings(survey, &directory) ? GIT_WALK_SKIP : GIT_WALK_STOP;
    const struct repository module = {.data = &directory, .common = &directory};
    return close_settings(survey, &directory, OPEN_WORKTREES | OPEN_MODULES) &&
                   survey_linked_hooks(survey, &module)
               ? GIT_WALK_ENTER
               : GIT_WALK_STOP;
}

/* The job cannot change the submodules of other checkouts. Unless its notice lists them too, other
 * jobs take them for its work and leave them open. */
static enum git_walk add_unseen(void *context, const struct git_entry *entry)
{
    struct entry_survey *entries = context;
    if (!strv_contains(&entries->seen, entry->path))
        strv_add(&entries->survey->facts->git.closed, entry->identity);
    return GIT_WALK_ENTER;
}

static bool add_entries(struct survey *survey, const struct repository *repository)
{
    struct git_facts *git = &survey->facts->git;
    struct entry_survey context = {.survey = survey, .repository = repository};
    const struct git_walker walker = {survey->watch, add_entry, &context};
    const struct git_walker rest = {survey->watch, add_unseen, &context};
    const char *common = repository->common->path;
    survey->err->code = 0;
    const bool walked = git_entries_walk(&walker, common, repository->data->path) &&
                        !context.seen.failed && git_entries_walk(&rest, common, common);
    strv_free(&context.seen);
    if (!walked)
        return survey->err->code ? false : error_no_memory(survey->err);
    if (survey->input->no_mounts) {
        strv_add(&survey->facts->warnings,
                 "git_config on this platform git cannot change its config or add a worktree or "
                 "submodule; set upstreams and add those outside the sandbox");
        return true;
    }
    git->common = strdup(repository->common->path);
    git->data = strdup(repository->data->path);
    return (git->common && git->data) || error_no_memory(survey->err);
}

static bool close_checkout(struct survey *survey, const struct found *worktrees, const char *name,
                           const char *common)
{
    AUTO_FOUND struct found directory = {0};
    AUTO_FOUND struct found entry = {0};
    if (!survey_find(survey, worktrees, name, &directory) ||
        !repository_follow_gitdir(survey, &directory, &entry))
        return false;
    if (!entry.path || !path_climb(entry.path) || !path_below(entry.path, common) ||
        strcmp(entry.path, survey->facts->workspace) == 0)
        return true;
    if (!survey_find(survey, NULL, entry.path, &directory))
        return false;
    survey_close(survey, &directory, CLOSE_WRITES, ORIGIN_REPOSITORY);
    return true;
}

/* A bare repository often holds its worktrees, which are no part of a commit. */
static bool close_checkouts(struct survey *survey, const struct found *common)
{
    AUTO_FOUND struct found worktrees = {0};
    bool ok = survey_find(survey, common, "worktrees", &worktrees);
    DIR *listing = ok ? survey_list(survey, worktrees.path) : NULL;
    for (const struct dirent *entry;
         ok && listing && (entry = reading_next(listing, worktrees.path));)
        if (entry->d_name[strspn(entry->d_name, ".")])
            ok = close_checkout(survey, &worktrees, entry->d_name, common->path);
    if (listing)
        closedir(listing);
    return ok;
}

bool survey_allow_commits(struct survey *survey, const struct repository *repository)
{
    const struct found *common = repository->common;
    const struct found *data = repository->data;
    const struct trusted_repository trusted = trust_repository(survey, repository);
    /* A repository in an ordinary subdirectory, as in the `.bare` layout, needs no opening: it is
     * writable with the workspace, unless something else closes it. */
    const bool inside = data == common && path_below(data->path, survey->facts->workspace) &&
                        !path_in_repository(data->path);
    if (!(trusted.common || inside) || survey_write_fault(survey, common, false) ||
        survey_write_fault(survey, data, false))
        return refuse(survey, common->path, repository->checkout->path);
    survey_open(survey, trusted.common, OPEN_WRITES, ORIGIN_REPOSITORY);
    survey_name(survey, trusted.common ? trusted.common : trust_path(survey, common, NULL));
    if (data != common) {
        survey_open(survey, trusted.data, OPEN_WRITES, ORIGIN_REPOSITORY);
        survey_name(survey, trusted.data);
    }
    if (data != &repository->entry)
        survey_close(survey, &repository->entry, CLOSE_WRITES, ORIGIN_REPOSITORY);
    survey_pin_links(survey, common, ORIGIN_REPOSITORY);
    survey->facts->git_writable = true;
    survey->committing = strdup(common->path);
    if (!survey->committing)
        return error_no_memory(survey->err);
    if (data == common)
        return close_settings(survey, common, OPEN_WORKTREES | OPEN_MODULES) &&
               add_entries(survey, repository);
    return close_settings(survey, common, OPEN_WORKTREES) &&
           close_settings(survey, data, OPEN_MODULES) && close_checkouts(survey, common) &&
           add_entries(survey, repository);
}
