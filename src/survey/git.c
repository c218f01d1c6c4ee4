/* What a sandbox may do with one repository. */
#include "src/survey/trust.h"

#include "src/base/path.h"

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
        if (!reveal(survey, repository.common, trusted.common) ||
            (!path_within(repository.data->path, repository.common->path) &&
             !reveal(survey, repository.data, trusted.data)))
            return false;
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
