/* What git runs or obeys from outside the repository's own directory: hooks and settings that are
 * links, the directory that core.hooksPath names, and the files that the config includes.
 *
 * Closing needs no precedence between settings. Every value is closed, whichever git would use, and
 * every `includeIf` is taken to apply. */
#include "src/survey/repository.h"

#include "src/base/path.h"
#include "src/base/text.h"
#include "src/policy/git-config.h"
#include "src/policy/tool-settings.h"

#include <errno.h>
#include <string.h>

/* Of one repository or of the user: files with all that they include, and hook directories. */
#define PATHS_MAX 64

static bool is_include(const char *name)
{
    return strcmp(name, "include.path") == 0 ||
           (text_starts_with(name, "includeif.") && strcmp(strrchr(name, '.'), ".path") == 0);
}

static void add_path(const struct survey *survey, struct strv *paths, const char *directory,
                     const char *value)
{
    const bool in_home = text_starts_with(value, "~/") && survey->home.path;
    AUTO_FREE char *path = in_home     ? path_join(survey->home.path, value + 2)
                           : directory ? path_join(directory, value)
                                       : strdup(value);
    paths->failed |= !path;
    if (path && value[0] && paths->count <= PATHS_MAX)
        strv_add_unique(paths, path);
}

/* Reads `files`, and appends to them what they include. Adds each core.hooksPath to `hooks`. */
static bool read_configs(struct survey *survey, struct strv *files, struct strv *hooks)
{
    for (size_t i = 0; i < files->count; i++) {
        AUTO_FOUND struct found file = {0};
        AUTO_BUF struct buf text = {0};
        AUTO_FREE char *directory = path_parent(files->items[i]);
        if (!resolve_path(survey->watch, NULL, files->items[i], &file, survey->err))
            return false;
        if (i == PATHS_MAX || hooks->count > PATHS_MAX ||
            (file.kind == FILE_REGULAR &&
             !resolve_contents(survey->watch, &file, RESOLVE_CONFIG_MAX, &text) &&
             errno == EFBIG)) {
            strv_addf(&survey->facts->warnings,
                      "unprotected git's settings from %s on are too large to search for "
                      "core.hooksPath; add that directory to the policy's `carve_outs`",
                      file.path);
            break;
        }
        if (!survey_spend(survey, 1 + text.length / KIB))
            return false;
        AUTO_GIT_CONFIG struct git_config config = {.at = buf_text(&text)};
        while (directory && git_config_next(&config)) {
            if (strcmp(config.name.data, "core.hookspath") == 0)
                add_path(survey, hooks, NULL, buf_text(&config.value));
            else if (is_include(config.name.data))
                add_path(survey, files, directory, buf_text(&config.value));
        }
        hooks->failed |= !directory || text.failed || config.name.failed || config.value.failed;
    }
    return (!files->failed && !hooks->failed) || error_no_memory(survey->err);
}

/* Eviction moves a file, so a repository's settings can ask for it only inside `checkout`. The
 * user's own can anywhere, and pass NULL. */
static bool close_named(struct survey *survey, const struct found *checkout, const char *path)
{
    AUTO_FOUND struct found found = {0};
    if (!survey_find(survey, checkout, path, &found))
        return false;
    if (checkout && !path_within(found.path, checkout->path))
        survey_close(survey, &found, CLOSE_WRITES, ORIGIN_SETTINGS);
    else if (!survey_close_setting(survey, &found))
        return false;
    return survey_close_linked_entries(survey, &found, ORIGIN_SETTINGS);
}

static bool close_hooks(struct survey *survey, const struct found *checkout,
                        const struct strv *hooks)
{
    bool ok = true;
    if (strv_contains(&survey->rules->lifted, TOOL_SETTINGS_HOOKS_PATH))
        return true;
    for (size_t i = 0; ok && i < hooks->count; i++)
        ok = (!checkout && hooks->items[i][0] != '/') ||
             close_named(survey, checkout, hooks->items[i]);
    return ok;
}

bool survey_user_hooks(struct survey *survey)
{
    AUTO_STRV struct strv files = {0};
    if (survey->rules->mode != MODE_WORKSPACE_WRITE)
        return true;
    strv_add(&files, "/etc/gitconfig");
    add_path(survey, &files, "/", "~/.gitconfig");
    add_path(survey, &files, "/", "~/.config/git/config");
    survey_moved_paths(".config/git/config", &files);
    const char *chosen = getenv("GIT_CONFIG_GLOBAL");
    add_path(survey, &files, "/", chosen ? chosen : "");
    return read_configs(survey, &files, &survey->user_hooks) &&
           close_hooks(survey, NULL, &survey->user_hooks);
}

static bool close_configured(struct survey *survey, const struct repository *repository)
{
    AUTO_STRV struct strv files = {0};
    AUTO_STRV struct strv hooks = {0};
    strv_adopt(&files, path_join(repository->common->path, "config"));
    strv_adopt(&files, path_join(repository->data->path, "config.worktree"));
    const size_t first_included = files.count;
    strv_extend(&hooks, &survey->user_hooks);
    bool ok = read_configs(survey, &files, &hooks);
    for (size_t i = first_included; ok && i < files.count; i++)
        ok = close_named(survey, repository->checkout, files.items[i]);
    return ok && close_hooks(survey, repository->checkout, &hooks);
}

bool survey_linked_hooks(struct survey *survey, const struct repository *repository)
{
    AUTO_FOUND struct found found = {0};
    return survey_close_if_linked(survey, repository->common, "config", ORIGIN_REPOSITORY,
                                  &found) &&
           survey_close_if_linked(survey, repository->common, "hooks", ORIGIN_REPOSITORY, &found) &&
           survey_close_linked_entries(survey, &found, ORIGIN_REPOSITORY);
}

bool survey_hooks(struct survey *survey, const struct repository *repository)
{
    return survey_linked_hooks(survey, repository) &&
           (survey->rules->mode != MODE_WORKSPACE_WRITE || close_configured(survey, repository));
}
