/* Repositories, found by reading their pointer files: git itself would obey the workspace. */
#include "src/survey/internal.h"

#include "src/base/path.h"
#include "src/base/text.h"
#include "src/os/file.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>

static void repository_free(struct repository *repository)
{
    lookup_free(&repository->entry);
    lookup_free(&repository->named);
    lookup_free(&repository->shared);
}

bool survey_follow_pointer(struct survey *survey, const char *base, const char *name,
                           const char *prefix, struct lookup *found)
{
    AUTO_LOOKUP struct lookup file = {0};
    AUTO_BUF struct buf text = {0};
    if (!survey_find(survey, base, name, &file))
        return false;
    if (file.kind != FILE_REGULAR)
        return true;
    watch_file(survey->watch, file.path, true);
    if (!file_read(file.path, 2 * PATH_MAX, &text) || !text_starts_with(buf_text(&text), prefix))
        return !text.failed || error_no_memory(survey->err);
    while (text.length > 0 && strchr("\r\n", text.data[text.length - 1]))
        buf_truncate(&text, text.length - 1);
    return text.length <= strlen(prefix) ||
           survey_find(survey, base, text.data + strlen(prefix), found);
}

static bool is_directory(const struct lookup *found)
{
    return found->kind == FILE_DIRECTORY && !found->blocked;
}

static bool read_repository(struct survey *survey, const char *directory, struct repository *out)
{
    if (!survey_find(survey, directory, ".git", &out->entry) ||
        (out->entry.kind == FILE_REGULAR &&
         !survey_follow_pointer(survey, directory, ".git", "gitdir: ", &out->named)))
        return false;
    out->data = out->named.path ? &out->named : &out->entry;
    if (is_directory(out->data) &&
        !survey_follow_pointer(survey, out->data->path, "commondir", "", &out->shared))
        return false;
    /* This is the placeholder of another job that commits. */
    if (out->shared.path && strcmp(out->shared.path, out->data->path) == 0)
        lookup_free(&out->shared);
    out->common = out->shared.path ? &out->shared : out->data;
    return true;
}

/* A pointer can name any directory, so only one that looks like a repository is revealed. */
static bool reveal(struct survey *survey, const struct lookup *directory)
{
    AUTO_LOOKUP struct lookup head = {0};
    if (!is_directory(directory) || path_within(directory->path, survey->facts->workspace))
        return true;
    if (!survey_find(survey, directory->path, "HEAD", &head))
        return false;
    if (head.kind == FILE_REGULAR)
        survey_reveal(survey, directory, ORIGIN_REPOSITORY);
    return true;
}

/* A setting that is a symlink or a hard link can be changed from outside the repository. */
static bool protect_linked(struct survey *survey, const char *directory, const char *name,
                           struct lookup *found)
{
    if (!survey_find(survey, directory, name, found))
        return false;
    if (found->links.count > 0)
        survey_protect(survey, found, FACT_READ_ONLY, ORIGIN_REPOSITORY);
    else
        survey_note_aliases(survey, found, FACT_READ_ONLY, ORIGIN_REPOSITORY);
    return true;
}

static bool protect_linked_settings(struct survey *survey, const char *directory)
{
    AUTO_LOOKUP struct lookup config = {0};
    AUTO_LOOKUP struct lookup hooks = {0};
    if (!protect_linked(survey, directory, "config", &config) ||
        !protect_linked(survey, directory, "hooks", &hooks))
        return false;
    if (!is_directory(&hooks))
        return true;
    watch_entry(survey->watch, hooks.path, WATCH_ANY_ENTRY);
    DIR *listing = opendir(hooks.path);
    bool ok = true;
    for (const struct dirent *entry; ok && listing && (entry = readdir(listing));) {
        AUTO_LOOKUP struct lookup hook = {0};
        if (!strchr(entry->d_name, '.'))
            ok = protect_linked(survey, hooks.path, entry->d_name, &hook);
    }
    if (listing)
        closedir(listing);
    return ok;
}

bool survey_is_repository_data(const char *path)
{
    return strstr(path, "/.git/") || strcmp(path_name(path), ".git") == 0;
}

/* Whether `common` is the repository of resolved `start`, or of a directory above it. */
static bool is_repository_around(struct survey *survey, const char *common, const char *start,
                                 bool *is)
{
    AUTO_FREE char *directory = strdup(start);
    if (!directory)
        return error_no_memory(survey->err);
    do {
        CLEANUP(repository_free) struct repository repository = {0};
        if (!read_repository(survey, directory, &repository))
            return false;
        *is = strcmp(repository.common->path, common) == 0;
    } while (!*is && path_climb(directory));
    return true;
}

bool survey_is_worktree(struct survey *survey, const char *directory, const char *project, bool *is)
{
    CLEANUP(repository_free) struct repository repository = {0};
    return read_repository(survey, directory, &repository) &&
           survey_names_worktree(survey, directory, &repository, is) &&
           (!*is || !project || is_repository_around(survey, repository.common->path, project, is));
}

bool survey_names_worktree(struct survey *survey, const char *directory,
                           const struct repository *repository, bool *does)
{
    *does = false;
    if (!repository->named.path || !repository->shared.path)
        return true;
    AUTO_LOOKUP struct lookup back = {0};
    AUTO_FREE char *entry = path_join(directory, ".git");
    AUTO_FREE char *worktrees = path_join(repository->shared.path, "worktrees");
    AUTO_FREE char *holder = path_parent(repository->named.path);
    if (!entry || !worktrees || !holder)
        return error_no_memory(survey->err);
    if (!survey_follow_pointer(survey, repository->named.path, "gitdir", "", &back))
        return false;
    *does = strcmp(holder, worktrees) == 0 && back.path && strcmp(back.path, entry) == 0 &&
            !survey_doubtful_link(survey, &back);
    return true;
}

bool survey_is_granted(const struct survey *survey, const struct lookup *found)
{
    return found->path && strv_contains(&survey->granted, found->path);
}

/* Whether another checkout has a better claim to the subdirectory that was opened for commits. A
 * worktree does not, unless a command could have planted the `.git` that opened it. */
static bool is_contested(const struct survey *survey, const struct repository *other)
{
    return survey->unproven && strcmp(other->common->path, survey->unproven) == 0 &&
           (!other->shared.path || survey_lies_where_written(survey, survey->facts->workspace));
}

bool survey_repository(struct survey *survey, const char *directory, bool own)
{
    CLEANUP(repository_free) struct repository repository = {0};
    AUTO_FREE char *path = path_join(directory, ".git");
    if (!path)
        return error_no_memory(survey->err);
    if (!read_repository(survey, directory, &repository) ||
        (own && (!reveal(survey, repository.data) || !reveal(survey, repository.common))))
        return false;
    if (survey_is_lifted(survey, path)) {
        survey->facts->git_writable |= own && survey->rules->mode == MODE_WORKSPACE_WRITE;
        return true;
    }
    const bool complete = is_directory(repository.data) && is_directory(repository.common);
    if (complete && !protect_linked_settings(survey, repository.common->path))
        return false;
    /* A repository of dotfiles in the home directory is not the project's. */
    if (own && complete && survey->rules->git_commit &&
        !facts_is_home_or_above(survey->facts, directory))
        return survey_allow_commits(survey, directory, &repository);

    if (!own && is_contested(survey, &repository))
        survey_add(survey, repository.common, FACT_READ_ONLY, ORIGIN_REPOSITORY);

    struct lookup *parts[] = {&repository.entry, &repository.named, &repository.shared};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        parts[i]->dangling |= i > 0 && parts[i]->kind == FILE_MISSING;
        survey->facts->git_writable |= own && survey_is_granted(survey, parts[i]);
        if (parts[i]->path && !survey_is_granted(survey, parts[i]))
            survey_protect(survey, parts[i], FACT_READ_ONLY, ORIGIN_REPOSITORY);
    }
    return true;
}
