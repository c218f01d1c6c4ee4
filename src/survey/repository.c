#include "src/survey/repository.h"

#include "src/base/path.h"
#include "src/base/text.h"
#include "src/policy/git-config.h"

#include <string.h>

static void parse_line(const char *text, struct buf *path)
{
    size_t length = strlen(text);
    while (length > 0 && strchr("\r\n", text[length - 1]))
        length--;
    buf_append(path, text, length);
}

static void parse_git_file(const char *text, struct buf *path)
{
    static const char prefix[] = "gitdir: ";
    if (text_starts_with(text, prefix))
        parse_line(text + strlen(prefix), path);
}

static void parse_core_worktree(const char *text, struct buf *path)
{
    git_config_get(text, "core.worktree", path);
}

bool repository_read(struct survey *survey, const struct found *checkout, struct repository *out)
{
    out->checkout = checkout;
    if (!survey_find(survey, checkout, ".git", &out->entry) ||
        (out->entry.kind == FILE_REGULAR &&
         !resolve_pointer(survey->watch, checkout, ".git", parse_git_file, &out->pointed,
                          survey->err)))
        return false;
    out->data = out->pointed.path ? &out->pointed : &out->entry;
    if (found_is_directory(out->data) && !resolve_pointer(survey->watch, out->data, "commondir",
                                                          parse_line, &out->shared, survey->err))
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
    return resolve_pointer(survey->watch, directory, "gitdir", parse_line, entry, survey->err);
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
                           : resolve_pointer(survey->watch, data, "config", parse_core_worktree,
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
