/* The git-commit profile: whether a repository belongs to the checkout, and how far it opens. */
#include "src/survey/internal.h"

#include "src/base/path.h"
#include "src/base/text.h"
#include "src/os/file.h"

#include <dirent.h>
#include <string.h>

/* Sets `*is` to false unless `name` in `directory` is of that kind. */
static bool require(struct survey *survey, const char *directory, const char *name,
                    enum file_kind kind, bool *is)
{
    AUTO_LOOKUP struct lookup found = {0};
    const bool looked = survey_find(survey, directory, name, &found);
    *is = *is && found.kind == kind && !found.blocked;
    return looked;
}

/* Looks up core.worktree, as git writes it for a submodule. */
static bool follow_worktree_setting(struct survey *survey, const char *data, struct lookup *found)
{
    static const char key[] = "\n\tworktree = ";
    AUTO_FREE char *path = path_join(data, "config");
    AUTO_BUF struct buf text = {0};
    if (!path)
        return error_no_memory(survey->err);
    watch_file(survey->watch, path, true);
    char *value = file_read(path, MIB, &text) && text.data ? strstr(text.data, key) : NULL;
    if (!value)
        return true;
    value += strlen(key);
    value += *value == '"';
    value[strcspn(value, "\"\n")] = '\0';
    return survey_find(survey, data, value, found);
}

static bool refuse(const struct survey *survey, const char *repository, const char *checkout)
{
    return error_set(survey->err, ERROR_POLICY_DENIED,
                     "the git-commit profile cannot tell that %s is the repository of %s; if it "
                     "is, name it in `allow_write`",
                     repository, checkout);
}

bool survey_confirm_commits(const struct survey *survey)
{
    const struct facts *facts = survey->facts;
    for (size_t i = 0; survey->unproven && i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if (fact_protects(fact) && fact->role != FACT_LINK &&
            path_within(survey->unproven, fact->path))
            return refuse(survey, survey->unproven, facts->workspace);
    }
    return true;
}

/* A command may have written this `.git`, so the repository that it names must name it back. */
static bool check_belonging(struct survey *survey, const char *directory,
                            const struct repository *repository, bool *belongs)
{
    const char *data = repository->data->path;
    const char *common = repository->common->path;
    AUTO_LOOKUP struct lookup back = {0};
    AUTO_FREE char *entry = path_join(directory, ".git");
    if (!entry)
        return error_no_memory(survey->err);
    if (repository->shared.path) {
        if (!survey_names_worktree(survey, directory, repository, belongs))
            return false;
    } else if (strcmp(data, entry) == 0) {
        *belongs = true;
    } else {
        if (!follow_worktree_setting(survey, data, &back))
            return false;
        *belongs =
            back.path && strcmp(back.path, directory) == 0 && !survey_doubtful_link(survey, &back);
    }
    *belongs = *belongs && !survey_could_be_forged(survey, common);
    *belongs |= strv_contains(&survey->granted, common) && path_within(data, common);
    /* Opening an ordinary subdirectory adds nothing to what commands could write without a `.git`.
     */
    if (!*belongs && !repository->shared.path && path_below(data, survey->facts->workspace) &&
        !survey_is_repository_data(data)) {
        survey->unproven = strdup(data);
        if (!survey->unproven)
            return error_no_memory(survey->err);
        *belongs = true;
    }
    *belongs = *belongs && !survey_write_fault(survey, repository->common, false) &&
               !survey_write_fault(survey, repository->data, false);
    if (strcmp(common, entry) == 0)
        return true;
    return require(survey, common, "HEAD", FILE_REGULAR, belongs) &&
           require(survey, common, "objects", FILE_DIRECTORY, belongs);
}

/* An editor or a prompt can run git at any moment, so a missing setting is held by a placeholder
 * that means the same as its absence. "gitdir" has none, and means nothing to git by itself. */
static bool close_setting(struct survey *survey, const char *directory, const char *name)
{
    AUTO_LOOKUP struct lookup found = {0};
    const char *text = strcmp(name, "commondir") == 0     ? ".\n"
                       : text_starts_with(name, "config") ? ""
                                                          : NULL;
    if (!survey_find(survey, directory, name, &found))
        return false;
    if (found.links.count == 0 && survey_is_granted(survey, &found))
        return true;
    if (strcmp(name, "gitdir") != 0 && survey_is_vacant(&found, text))
        return survey_add_placeholder(survey, &found, text, ORIGIN_REPOSITORY);
    found.dangling = found.kind == FILE_MISSING;
    survey_protect(survey, &found, FACT_READ_ONLY, ORIGIN_REPOSITORY);
    return true;
}

static bool open_for_commits(struct survey *survey, const struct lookup *directory)
{
    survey_add(survey, directory, FACT_WRITABLE, ORIGIN_REPOSITORY);
    survey_add_links(survey, directory, ORIGIN_REPOSITORY);
    strv_add(&survey->granted, directory->path);
    for (const char *const *name = facts_git_settings; *name; name++)
        if (!close_setting(survey, directory->path, *name))
            return false;
    return true;
}

static bool close_checkout(struct survey *survey, const char *common, const char *entry)
{
    AUTO_LOOKUP struct lookup back = {0};
    AUTO_LOOKUP struct lookup checkout = {0};
    if (!survey_follow_pointer(survey, entry, "gitdir", "", &back))
        return false;
    AUTO_FREE char *directory = back.path ? path_parent(back.path) : NULL;
    if (!directory)
        return !back.path || error_no_memory(survey->err);
    if (!path_below(directory, common) || strcmp(directory, survey->facts->workspace) == 0)
        return true;
    if (!survey_find(survey, "/", directory, &checkout))
        return false;
    if (!survey_is_granted(survey, &checkout))
        survey_add(survey, &checkout, FACT_READ_ONLY, ORIGIN_REPOSITORY);
    return true;
}

/* A bare repository often holds its worktrees, which are no part of a commit. */
static bool close_checkouts(struct survey *survey, const char *common)
{
    AUTO_FREE char *worktrees = path_join(common, "worktrees");
    if (!worktrees)
        return error_no_memory(survey->err);
    watch_entry(survey->watch, worktrees, WATCH_ANY_ENTRY);
    DIR *listing = opendir(worktrees);
    bool ok = true;
    for (const struct dirent *entry; ok && listing && (entry = readdir(listing));) {
        AUTO_FREE char *path = path_join(worktrees, entry->d_name);
        if (entry->d_name[strspn(entry->d_name, ".")])
            ok = path ? close_checkout(survey, common, path) : error_no_memory(survey->err);
    }
    if (listing)
        closedir(listing);
    return ok;
}

bool survey_allow_commits(struct survey *survey, const char *directory,
                          const struct repository *repository)
{
    bool belongs = false;
    if (!check_belonging(survey, directory, repository, &belongs))
        return false;
    const char *common = repository->common->path;
    if (!belongs)
        return refuse(survey, common, directory);
    survey->facts->git_writable = true;
    if (repository->data != &repository->entry)
        survey_protect(survey, &repository->entry, FACT_READ_ONLY, ORIGIN_REPOSITORY);
    return open_for_commits(survey, repository->common) &&
           (!repository->shared.path || close_checkouts(survey, common)) &&
           (repository->data == repository->common || open_for_commits(survey, repository->data));
}
