#include "src/survey/repository.h"

#include "src/base/path.h"
#include "src/policy/git-config.h"

#include <string.h>

bool repository_read(struct survey *survey, const struct found *checkout, struct repository *out)
{
    out->checkout = checkout;
    if (!survey_find(survey, checkout, ".git", &out->entry) ||
        (out->entry.kind == FILE_REGULAR &&
         !resolve_pointer(survey->watch, checkout, ".git", git_parse_gitdir_file, &out->pointed,
                          survey->err)))
        return false;
    out->data = out->pointed.path ? &out->pointed : &out->entry;
    if (found_is_directory(out->data) &&
        !resolve_pointer(survey->watch, out->data, "commondir", git_parse_line, &out->shared,
                         survey->err))
        return false;
    /* A `commondir` that names its own directory is the placeholder of a job that commits. */
    if (out->shared.path && strcmp(out->shared.path, out->data->path) == 0)
        found_free(&out->shared);
    out->common = out->shared.path ? &out->shared : out->data;
    return true;
}

bool repository_follow_gitdir(struct survey *survey, const struct found *directory,
                              struct found *entry)
{
    return resolve_pointer(survey->watch, directory, "gitdir", git_parse_line, entry, survey->err);
}

bool repository_follow_back(struct survey *survey, const struct repository *repository,
                            struct found *back)
{
    const struct found *data = repository->data;
    const bool linked = repository->shared.path != NULL;
    AUTO_FREE char *expected =
        linked ? path_join(repository->checkout->path, ".git") : strdup(repository->checkout->path);
    AUTO_FREE char *worktrees = path_join(repository->common->path, "worktrees");
    AUTO_FREE char *holder = path_parent(data->path);
    if (!expected || !worktrees || !holder)
        return error_no_memory(survey->err);
    if (linked && (!repository->pointed.path || strcmp(holder, worktrees) != 0))
        return true;
    const bool ok = linked ? repository_follow_gitdir(survey, data, back)
                           : resolve_pointer(survey->watch, data, "config", git_parse_core_worktree,
                                             back, survey->err);
    if (back->path && strcmp(back->path, expected) != 0)
        found_free(back);
    return ok;
}

void repository_free(struct repository *repository)
{
    found_free(&repository->entry);
    found_free(&repository->pointed);
    found_free(&repository->shared);
}
