/* The carve-outs, their scratch space, and what happens to one that is missing. */
#include "src/survey/trust.h"

#include "src/base/path.h"
#include "src/os/file.h"
#include "src/policy/tool-settings.h"

#include <string.h>

/* On Linux scratch space only covers the host's directory, so a planted link gains nothing by it.
 * Outside the writable paths it is kept to directories that exist, in one of the same name. */
static bool add_scratch(struct survey *survey, const char *name, const struct found *carve_out)
{
    const struct strv *scratch = &survey->rules->scratch;
    const bool outside = !facts_writable(&survey->openings, carve_out->path);
    if (survey->rules->mode != MODE_WORKSPACE_WRITE || !found_is_directory(carve_out) ||
        path_within(survey->facts->workspace, carve_out->path) ||
        (outside && strcmp(path_name(carve_out->path), path_name(name)) != 0))
        return true;
    for (size_t i = 0; i < scratch->count; i++) {
        AUTO_FOUND struct found found = {0};
        if (!path_below(scratch->items[i], name) ||
            strchr(scratch->items[i] + strlen(name) + 1, '/'))
            continue;
        if (!survey_find(survey, carve_out, path_name(scratch->items[i]), &found))
            return false;
        if (found_is_direct(&found) &&
            ((found.kind == FILE_MISSING && !outside) || found_is_directory(&found)))
            survey_close(survey, &found, CLOSE_SCRATCH, ORIGIN_CARVE_OUT);
        /* An overlay has to be told when the host installs a package. */
        if (found.kind == FILE_MISSING)
            watch_entry(survey->watch, carve_out->path, WATCH_ANY_ENTRY);
    }
    return true;
}

static bool user_has(struct survey *survey, const char *agent_home, bool *has)
{
    AUTO_STRV struct strv homes = {0};
    AUTO_FOUND struct found found = {0};
    if (survey->home.path)
        strv_adopt(&homes, path_join(survey->home.path, agent_home));
    survey_moved_paths(agent_home, &homes);
    for (size_t i = 0; !*has && i < homes.count; i++) {
        if (!survey_find(survey, NULL, homes.items[i], &found))
            return false;
        *has = found_is_directory(&found);
    }
    return !homes.failed || error_no_memory(survey->err);
}

static bool is_placeholder(const struct survey *survey, const struct found *found)
{
    if (!found_is_directory(found))
        return false;
    watch_entry(survey->watch, found->path, WATCH_ANY_ENTRY);
    return file_holds_only(found->path, FACTS_IGNORE_FILE);
}

/* A missing settings directory is held by a placeholder if the user has its agent, which may write
 * there at any moment. Any other missing setting is moved aside if it appears. */
static bool add_setting(struct survey *survey, const struct tool_setting *setting,
                        const struct found *found, bool in_project)
{
    const bool writes = survey->rules->mode == MODE_WORKSPACE_WRITE;
    bool held = false;
    if (setting->agent_home && found_is_direct(found) &&
        (found->kind == FILE_MISSING ? in_project : is_placeholder(survey, found)) &&
        !user_has(survey, setting->agent_home, &held))
        return false;
    /* In read_only, another job's placeholder is no change to report. */
    if (held)
        return !writes || survey_hold(survey, found, NULL, ORIGIN_SETTINGS);
    if (writes)
        return survey_close_setting(survey, found) &&
               survey_close_linked_entries(survey, found, ORIGIN_SETTINGS);
    survey_close(survey, found, CLOSE_WRITES, ORIGIN_SETTINGS);
    return true;
}

static bool add_carve_out(struct survey *survey, const char *name)
{
    const struct tool_setting *setting = tool_settings_find(name);
    AUTO_FOUND struct found found = {0};
    if (!survey_find(survey, &survey->workspace, name, &found))
        return false;
    if (strv_contains(&survey->rules->guarded, name) && survey_is_vacant(&found, NULL))
        return survey_hold(survey, &found, NULL, ORIGIN_CARVE_OUT);
    if (!setting || found.dangling)
        survey_close(survey, &found, CLOSE_WRITES, ORIGIN_CARVE_OUT);
    else if (!add_setting(survey, setting, &found, true))
        return false;
    if (!found_is_direct(&found) && strcmp(path_name(found.path), path_name(name)) == 0)
        survey_reveal(survey, &found, trust_path(survey, &found, NULL), ORIGIN_CARVE_OUT);
    return add_scratch(survey, name, &found);
}

bool survey_carve_outs(struct survey *survey)
{
    const struct strv *carve_outs = &survey->rules->carve_outs;
    for (size_t i = 0; i < carve_outs->count; i++)
        if (strcmp(carve_outs->items[i], ".git") != 0 &&
            !add_carve_out(survey, carve_outs->items[i]))
            return false;
    return true;
}

bool survey_granted_settings(struct survey *survey, const struct found *directory)
{
    AUTO_FOUND struct found found = {0};
    if (!survey_find(survey, directory, ".git", &found))
        return false;
    const bool in_project = found.kind != FILE_MISSING;
    for (const struct tool_setting *setting = tool_settings; setting->path; setting++)
        if (!strv_contains(&survey->rules->lifted, setting->path) &&
            (!survey_find(survey, directory, setting->path, &found) ||
             !add_setting(survey, setting, &found, in_project)))
            return false;
    return true;
}
