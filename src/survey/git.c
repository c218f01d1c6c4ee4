/* What a sandbox may do with one repository. */
#include "src/survey/trust.h"

#include "src/base/path.h"

bool survey_repository(struct survey *survey, const struct found *checkout, bool own)
{
    AUTO_REPOSITORY struct repository repository = {0};
    AUTO_FREE char *path = path_join(checkout->path, ".git");
    if (!path)
        return error_no_memory(survey->err);
    if (!repository_read(survey, checkout, &repository))
        return false;
    if (own) {
        const struct trusted_repository trusted = trust_repository(survey, &repository);
        if (path_below(survey->facts->workspace, checkout->path))
            survey_reveal(survey, checkout, trust_checkout(survey, &repository), ORIGIN_REPOSITORY);
        survey_reveal(survey, repository.common, trusted.common, ORIGIN_REPOSITORY);
        if (!path_within(repository.data->path, repository.common->path))
            survey_reveal(survey, repository.data, trusted.data, ORIGIN_REPOSITORY);
    }
    if (survey_is_lifted(survey, path)) {
        survey->facts->git_writable |= own && survey->rules->mode == MODE_WORKSPACE_WRITE;
        return true;
    }
    const bool complete =
        found_is_directory(repository.data) && found_is_directory(repository.common);
    if (complete && !survey_hooks(survey, &repository))
        return false;
    /* A repository of dotfiles in the home directory is not the project's. */
    if (own && complete && survey->rules->git_commit &&
        !facts_is_home_or_above(survey->facts, checkout->path))
        return survey_allow_commits(survey, &repository);

    const struct found *parts[] = {&repository.entry, &repository.pointed, &repository.shared};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!parts[i]->path)
            continue;
        survey->facts->git_writable |= own && strv_contains(&survey->named, parts[i]->path);
        survey_close(survey, parts[i], CLOSE_WRITES, ORIGIN_REPOSITORY);
    }
    return true;
}
