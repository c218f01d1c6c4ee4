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

#include <dirent.h>
#include <errno.h>
#include <string.h>

#define CONFIG_FILES_MAX 64 /* of one repository, or of the user, with all that they include */

static bool is_include(const char *name)
{
    return strcmp(name, "include.path") == 0 ||
           (text_starts_with(name, "includeif.") && strcmp(strrchr(name, '.'), ".path") == 0);
}

static void add_path(const struct survey *survey, struct strv *paths, const char *directory,
                     const char *value)
{
    if (text_starts_with(value, "~/") && survey->home.path)
        strv_addf(paths, "%s%s", survey->home.path, value + 1);
    else if (value[0])
        strv_adopt(paths, directory ? path_join(directory, value) : strdup(value));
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
        if (i == CONFIG_FILES_MAX ||
            (file.kind == FILE_REGULAR && !resolve_contents(survey->watch, &file, &text) &&
             errno == EFBIG)) {
            strv_addf(&survey->facts->warnings,
                      "unprotected git's settings from %s on are too large to search for "
                      "core.hooksPath; add that directory to the policy's `carve_outs`",
                      file.path);
            break;
        }
        AUTO_GIT_CONFIG struct git_config config = {.at = buf_text(&text)};
        while (directory && git_config_next(&config)) {
            if (strcmp(config.name.data, "core.hookspath") == 0)
                add_path(survey, hooks, NULL, buf_text(&config.value));
            else if (is_include(config.name.data) && files->count <= CONFIG_FILES_MAX)
                add_path(survey, files, directory, buf_text(&config.value));
        }
        hooks->failed |= !directory || text.failed || config.name.failed || config.value.failed;
    }
    return (!files->failed && !hooks->failed) || error_no_memory(survey->err);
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
    return read_configs(survey, &files, &survey->user_hooks);
}

/* A file that is a symlink or has a hard link can be changed from outside its directory. */
static bool close_if_linked(struct survey *survey, const struct found *directory, const char *name,
                            struct found *found)
{
    if (!survey_find(survey, directory, name, found))
        return false;
    if (!found_is_direct(found) || survey_count_names(survey, found) > 1)
        survey_close(survey, found, CLOSE_WRITES, ORIGIN_REPOSITORY);
    return true;
}

static bool close_linked_hooks(struct survey *survey, const struct found *hooks)
{
    if (!found_is_directory(hooks))
        return true;
    watch_entry(survey->watch, hooks->path, WATCH_ANY_ENTRY);
    DIR *listing = opendir(hooks->path);
    bool ok = true;
    for (const struct dirent *entry; ok && listing && (entry = readdir(listing));) {
        AUTO_FOUND struct found hook = {0};
        if (!strchr(entry->d_name, '.'))
            ok = close_if_linked(survey, hooks, entry->d_name, &hook);
    }
    if (listing)
        closedir(listing);
    return ok;
}

static bool close_configured(struct survey *survey, const struct repository *repository)
{
    AUTO_FOUND struct found found = {0};
    AUTO_STRV struct strv files = {0};
    AUTO_STRV struct strv hooks = {0};
    strv_adopt(&files, path_join(repository->common->path, "config"));
    strv_adopt(&files, path_join(repository->data->path, "config.worktree"));
    const size_t first_included = files.count;
    strv_extend(&hooks, &survey->user_hooks);
    bool ok = read_configs(survey, &files, &hooks);
    for (size_t i = first_included; ok && i < files.count; i++)
        ok = survey_find(survey, NULL, files.items[i], &found) &&
             survey_close_setting(survey, &found);
    if (strv_contains(&survey->rules->lifted, TOOL_SETTINGS_HOOKS_PATH))
        return ok;
    for (size_t i = 0; ok && i < hooks.count; i++)
        ok = survey_find(survey, repository->checkout, hooks.items[i], &found) &&
             survey_close_setting(survey, &found) && close_linked_hooks(survey, &found);
    return ok;
}

bool survey_hooks(struct survey *survey, const struct repository *repository)
{
    AUTO_FOUND struct found found = {0};
    return close_if_linked(survey, repository->common, "config", &found) &&
           close_if_linked(survey, repository->common, "hooks", &found) &&
           close_linked_hooks(survey, &found) &&
           (survey->rules->mode != MODE_WORKSPACE_WRITE || close_configured(survey, repository));
}
