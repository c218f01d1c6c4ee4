/* Finds the tools' directories that the host has, and what private-home leaves visible. */
#include "src/survey/trust.h"

#include "src/base/path.h"
#include "src/policy/tool-dirs.h"
#include "src/survey/cache.h"

#include <string.h>

/* Appends the non-empty parts of a list that is separated by ":". */
static void split(const char *list, struct strv *parts)
{
    while (list && *list) {
        const size_t length = strcspn(list, ":");
        if (length > 0)
            strv_adopt(parts, strndup(list, length));
        list += length + (list[length] == ':');
    }
}

/* Where the tool would look, given the daemon's environment, in order. */
static void list_candidates(const struct tool_dir *tool, struct strv *candidates)
{
    const char *moved = tool_dir_has_path_variable(tool) ? getenv(tool->variable) : NULL;
    if (moved && moved[0] == '/') {
        strv_addf(candidates, "%s%s", moved, tool->within ? tool->within : "");
        return;
    }
    AUTO_STRV struct strv names = {0};
    split(tool->paths, &names);
    for (size_t i = 0; i < names.count; i++) {
        survey_moved_paths(names.items[i], candidates);
        strv_add(candidates, names.items[i]);
    }
    candidates->failed |= names.failed;
}

static bool is_usable(struct survey *survey, const struct found *found)
{
    return found_is_directory(found) && !facts_is_home_or_above(survey->facts, found->path) &&
           trust_path(survey, found, NULL);
}

static void list_programs(struct facts *facts, const struct tool_dir *tool,
                          const struct found *found, const struct strv *search_path)
{
    if (tool->programs)
        strv_addf(&facts->tool_programs, "%s/%s", found->path, tool->programs);
    for (size_t i = 0; i < search_path->count; i++) {
        AUTO_FREE char *entry = path_fold(search_path->items[i]);
        facts->tool_programs.failed |= !entry;
        if (entry && path_below(entry, found->path))
            strv_add_unique(&facts->tool_programs, entry);
    }
}

/* `directory` is where the host has the tool's directory, or would have it. A link shows only what
 * the sandbox shows at its target, so a masked file stays masked. */
static bool link_settings(struct survey *survey, const struct tool_dir *tool, const char *directory)
{
    AUTO_STRV struct strv names = {0};
    split(tool->settings, &names);
    AUTO_FREE char *base = path_join(survey->home.path, directory);
    if (!base || names.failed)
        return error_no_memory(survey->err);
    base[strlen(base) - (tool->within ? strlen(tool->within) : 0)] = '\0';
    for (size_t i = 0; i < names.count && survey->facts->cache_dir && !survey->input->dry; i++) {
        AUTO_FOUND struct found found = {0};
        AUTO_FREE char *target = path_join(base, names.items[i]);
        AUTO_FREE char *name = path_join(tool->name, names.items[i]);
        if (!target || !name)
            return error_no_memory(survey->err);
        if (!resolve_path(survey->watch, NULL, target, &found, survey->err))
            return false;
        if (found.kind != FILE_MISSING && !found.blocked)
            cache_add_link(survey->facts->cache_dir, name, target);
    }
    return true;
}

static bool find_tool(struct survey *survey, size_t row, const struct strv *search_path)
{
    struct facts *facts = survey->facts;
    AUTO_STRV struct strv candidates = {0};
    list_candidates(&tool_dirs[row], &candidates);
    for (size_t i = 0; i < candidates.count; i++) {
        AUTO_FOUND struct found found = {0};
        if (!link_settings(survey, &tool_dirs[row], candidates.items[i]) ||
            !resolve_path(survey->watch, &survey->home, candidates.items[i], &found, survey->err))
            return false;
        if (!is_usable(survey, &found))
            continue;
        list_programs(facts, &tool_dirs[row], &found, search_path);
        facts->tools[facts->tool_count++] = (struct tool_place){
            .row = row, .path = found.path, .device = found.device, .inode = found.inode};
        found.path = NULL;
        break;
    }
    return !candidates.failed || error_no_memory(survey->err);
}

bool survey_tool_dirs(struct survey *survey)
{
    struct facts *facts = survey->facts;
    if (!survey->home.path)
        return true;
    if (!(facts->tools = calloc(tool_dir_count, sizeof(*facts->tools))) ||
        (facts->cache_dir && !(facts->overlay_dir = cache_overlay_directory(facts->cache_dir))))
        return error_no_memory(survey->err);
    AUTO_STRV struct strv search_path = {0};
    split(getenv("PATH"), &search_path);
    for (size_t row = 0; row < tool_dir_count; row++)
        if (!find_tool(survey, row, &search_path))
            return false;
    return (!search_path.failed && !facts->tool_programs.failed) || error_no_memory(survey->err);
}

/* Shows only what would be visible without private-home. A credential store that is itself on the
 * list is shown so that its own rule, which prevails, has something to apply to. */
static bool show_toolchain(struct survey *survey, const char *path)
{
    AUTO_FOUND struct found found = {0};
    if (!survey_find(survey, &survey->home, path, &found))
        return false;
    const char *store = survey_holder(&survey->stores, found.path);
    if (found.blocked || (found.kind != FILE_DIRECTORY && found.kind != FILE_REGULAR) ||
        facts_is_home_or_above(survey->facts, found.path) ||
        (store && (found.kind != FILE_REGULAR || strcmp(store, found.path) != 0)) ||
        survey_holder(&survey->policy_deny_read, found.path) ||
        survey_holder(&survey->request_deny_read, found.path))
        return true;
    const struct trusted *trusted = trust_path(survey, &found, NULL);
    if (path_below(found.path, survey->home.path))
        survey_open(survey, trusted, OPEN_VISIBLE, ORIGIN_GRANT);
    else if (trusted)
        survey_pin_links(survey, &found, ORIGIN_GRANT);
    return true;
}

bool survey_private_home(struct survey *survey)
{
    if (!survey->rules->private_home)
        return true;
    if (!survey->home.path || !survey->home.path[1] ||
        strcmp(survey->home.path, survey->facts->workspace) == 0)
        return error_set(survey->err, ERROR_POLICY_DENIED,
                         "private-home cannot hide a home directory that is unknown, is /, or is "
                         "the workspace, so nothing ran; set HOME for sbxd and use a project "
                         "directory, or do without the profile");
    survey_close(survey, &survey->home, CLOSE_READS, ORIGIN_DENY_READ);
    AUTO_STRV struct strv paths = {0};
    for (const char *const *name = tool_dirs_toolchains; *name; name++) {
        strv_add(&paths, *name);
        survey_moved_paths(*name, &paths);
    }
    for (size_t i = 0; i < paths.count; i++)
        if (!show_toolchain(survey, paths.items[i]))
            return false;
    return !paths.failed || error_no_memory(survey->err);
}
