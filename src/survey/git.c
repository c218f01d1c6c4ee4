/* What a sandbox may do with one repository. */
#include "src/survey/trust.h"

#include "src/base/path.h"
#include "src/survey/made.h"

#include <string.h>

/* Reading needs no pointer back to the checkout, if no command could have written the way there.
 * A pointer can name any directory, so it must at least look like a repository. */
static bool reveal(struct survey *survey, const struct found *directory,
                   const struct trusted *trusted)
{
    AUTO_FOUND struct found head = {0};
    if (!trusted && !survey_find(survey, directory, "HEAD", &head))
        return false;
    if (trusted || head.kind == FILE_REGULAR)
        survey_reveal(survey, directory, trusted ? trusted : trust_path(survey, directory, NULL),
                      ORIGIN_REPOSITORY);
    return true;
}

/* Even `git status` has git-lfs store a changed file, so its directory takes throwaway writes.
 * Scratch space lets commands open the FIFOs beside it, and so needs a trusted repository. */
static bool add_lfs_scratch(struct survey *survey, const struct repository *repository)
{
    AUTO_FOUND struct found lfs = {0};
    if (!survey_find(survey, repository->common, "lfs", &lfs))
        return false;
    if (found_is_directory(&lfs) && found_is_direct(&lfs) && !survey->input->no_mounts &&
        trust_repository(survey, repository).common)
        survey_close(survey, &lfs, CLOSE_SCRATCH, ORIGIN_REPOSITORY);
    return true;
}

/* Whether the user has granted this very directory, however the grant spells it. */
static bool is_granted(const struct survey *survey, const struct found *directory)
{
    for (size_t i = 0; i < survey->openings.count; i++) {
        const struct fact *fact = &survey->openings.items[i];
        if (fact->role == FACT_WRITABLE && fact->origin == ORIGIN_GRANT &&
            strcmp(fact->path, directory->path) == 0)
            return true;
    }
    return false;
}

/* Whether a command made the repository, or the one of which it is a submodule. */
static bool is_disposable(struct survey *survey, const struct repository *repository)
{
    const char *inner = repository->pointed.path ? strstr(repository->data->path, "/.git/") : NULL;
    if (!inner)
        return made_repository(survey, &repository->entry);
    AUTO_FREE char *outer =
        strndup(repository->data->path, (size_t)(inner - repository->data->path));
    AUTO_FOUND struct found checkout = {0};
    AUTO_FOUND struct found entry = {0};
    struct error err;
    return outer && path_below(outer, survey->facts->workspace) &&
           path_below(repository->checkout->path, outer) &&
           resolve_path(survey->watch, NULL, outer, &checkout, &err) &&
           resolve_path(survey->watch, &checkout, ".git", &entry, &err) &&
           made_repository(survey, &entry);
}

bool survey_repository(struct survey *survey, const struct found *checkout, bool own)
{
    AUTO_REPOSITORY struct repository repository = {0};
    AUTO_FREE char *path = path_join(checkout->path, ".git");
    if (!path)
        return error_no_memory(survey->err);
    if (!repository_read(survey, checkout, &repository))
        return false;
    if (own) {
        survey->facts->checkout = strdup(checkout->path);
        survey->facts->checkout_index = path_join(repository.data->path, "index");
        if (!survey->facts->checkout || !survey->facts->checkout_index)
            return error_no_memory(survey->err);
        const struct trusted_repository trusted = trust_repository(survey, &repository);
        if (path_below(survey->facts->workspace, checkout->path))
            survey_reveal(survey, checkout, trust_checkout(survey, &repository), ORIGIN_REPOSITORY);
        if (!reveal(survey, repository.common, trusted.common) ||
            (!path_within(repository.data->path, repository.common->path) &&
             !reveal(survey, repository.data, trusted.data)))
            return false;
    }
    if (survey_is_lifted(survey, path)) {
        survey->facts->git_writable |= own && survey->rules->mode == MODE_WORKSPACE_WRITE;
        return true;
    }
    /* A repository that a suspect pointer leads to stays closed if another checkout uses it. */
    const bool committing =
        !own && survey->committing && strv_contains(&survey->named, survey->committing);
    const bool is_submodule = strv_contains(&survey->submodules, checkout->path);
    if (!own && path_below(checkout->path, survey->facts->workspace) &&
        ((committing && strv_contains(&survey->removable, repository.data->path)) ||
         (!is_submodule && is_disposable(survey, &repository)))) {
        strv_add(&survey->disposable, checkout->path);
        return true;
    }
    const bool complete =
        found_is_directory(repository.data) && found_is_directory(repository.common);
    if (complete && !survey_hooks(survey, &repository))
        return false;
    /* A repository of dotfiles in the home directory is not the project's. */
    if (own && complete && survey->rules->git_commit &&
        !facts_is_home_or_above(survey->facts, checkout->path))
        return survey_allow_commits(survey, &repository) &&
               survey_list_submodules(survey, &repository, true);
    const bool is_entry = committing && strv_contains(&survey->entries, repository.data->path);
    const bool takes_commits =
        is_entry || (committing && strcmp(repository.data->path, survey->committing) == 0);
    if (complete && !is_granted(survey, repository.common) &&
        !survey_list_submodules(survey, &repository, takes_commits))
        return false;
    if (is_entry) {
        survey_close(survey, &repository.entry, CLOSE_WRITES, ORIGIN_REPOSITORY);
        return true;
    }
    if (complete && !add_lfs_scratch(survey, &repository))
        return false;
    /* A commit in a worktree writes its entry too, so a grant of the repository covers that. */
    if (repository.shared.path && is_granted(survey, repository.common) &&
        path_below(repository.data->path, repository.common->path)) {
        const struct trusted_repository trusted = trust_repository(survey, &repository);
        survey_name(survey, own ? trusted.common : NULL);
        survey_name(survey,
                    strv_contains(&survey->named, repository.common->path) ? trusted.data : NULL);
    }

    const struct found *parts[] = {&repository.entry, &repository.pointed, &repository.shared};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!parts[i]->path)
            continue;
        survey->facts->git_writable |= own && strv_contains(&survey->named, parts[i]->path);
        survey_close(survey, parts[i], CLOSE_WRITES, ORIGIN_REPOSITORY);
    }
    return true;
}
