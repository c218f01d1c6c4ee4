/* The git-commit profile: opens the workspace's repository, less its settings. */
#include "src/survey/trust.h"

#include "src/base/path.h"
#include "src/base/text.h"
#include "src/plan/layout.h"

#include <dirent.h>
#include <string.h>

static bool refuse(const struct survey *survey, const char *repository, const char *checkout)
{
    return error_set(survey->err, ERROR_POLICY_DENIED,
                     "the git-commit profile cannot tell that %s is the repository of %s; if it "
                     "is, name it in `allow_write`",
                     repository, checkout);
}

bool survey_confirm_commits(const struct survey *survey)
{
    if (!survey->committing)
        return true;
    const struct fact *decider = layout_decider(survey->facts, survey->committing);
    return (decider && decider->role == FACT_WRITABLE) ||
           refuse(survey, survey->committing, survey->facts->workspace);
}

/* An editor or a prompt can run git at any moment, so a missing setting is held by a placeholder
 * that means the same as its absence. "gitdir" has none, and means nothing to git by itself. */
static bool close_settings(struct survey *survey, const struct found *directory)
{
    for (const char *const *name = facts_git_settings; *name; name++) {
        AUTO_FOUND struct found found = {0};
        const char *text = strcmp(*name, "commondir") == 0     ? ".\n"
                           : text_starts_with(*name, "config") ? ""
                                                               : NULL;
        if (!survey_find(survey, directory, *name, &found))
            return false;
        if (strcmp(*name, "gitdir") == 0 || !survey_is_vacant(&found, text))
            survey_close_or_evict(survey, &found, ORIGIN_REPOSITORY);
        else if (!survey_hold(survey, &found, text, ORIGIN_REPOSITORY))
            return false;
    }
    return true;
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
    if (ok)
        watch_entry(survey->watch, worktrees.path, WATCH_ANY_ENTRY);
    DIR *listing = ok ? opendir(worktrees.path) : NULL;
    for (const struct dirent *entry; ok && listing && (entry = readdir(listing));)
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
                        !repository_holds(data->path);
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
    return (survey->committing || error_no_memory(survey->err)) && close_settings(survey, common) &&
           (data == common || (close_settings(survey, data) && close_checkouts(survey, common)));
}
