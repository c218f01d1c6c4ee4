/* Carve-outs, and the repositories and .env files in and around the workspace. */
#include "src/survey/internal.h"

#include "src/base/path.h"
#include "src/os/file.h"
#include "src/policy/secrets.h"

#include <string.h>

static bool needs_guard(struct survey *survey, const char *name, const struct lookup *found)
{
    if (!strv_contains(&survey->rules->guarded, name))
        return false;
    if (found->kind == FILE_DIRECTORY && strcmp(name, ".git") == 0)
        watch_entry(survey->watch, found->path, "HEAD");
    return survey_is_vacant(found, NULL);
}

static bool add_scratch(struct survey *survey, const char *name, const struct lookup *carve_out)
{
    const struct strv *scratch = &survey->rules->scratch;
    if (survey->rules->mode != MODE_WORKSPACE_WRITE || carve_out->kind != FILE_DIRECTORY ||
        carve_out->blocked || path_within(survey->facts->workspace, carve_out->path))
        return true;
    /* A command can aim the link anywhere, and an overlay needs a Landlock rule above its target.
     */
    const bool outside = !facts_writable(survey->facts, carve_out->path);
    if (outside && strcmp(path_name(carve_out->path), path_name(name)) != 0)
        return true;
    for (size_t i = 0; i < scratch->count; i++) {
        AUTO_LOOKUP struct lookup found = {0};
        if (!path_below(scratch->items[i], name) ||
            strchr(scratch->items[i] + strlen(name) + 1, '/'))
            continue;
        if (!survey_find(survey, carve_out->path, path_name(scratch->items[i]), &found))
            return false;
        if (found.links.count == 0 && !found.blocked &&
            ((found.kind == FILE_MISSING && !outside) || found.kind == FILE_DIRECTORY))
            survey_add(survey, &found, FACT_SCRATCH, ORIGIN_CARVE_OUT);
        /* An overlay has to be told when the host installs a package. */
        if (found.kind == FILE_MISSING)
            watch_entry(survey->watch, carve_out->path, WATCH_ANY_ENTRY);
    }
    return true;
}

/* Sets `*guarded` when the name gets a guard instead. The repository is survey_repository's. */
static bool add_carve_out(struct survey *survey, const char *name, bool *guarded)
{
    const bool repository = strcmp(name, ".git") == 0;
    AUTO_LOOKUP struct lookup found = {0};
    if (!survey_find(survey, survey->facts->workspace, name, &found))
        return false;
    if (needs_guard(survey, name, &found)) {
        *guarded |= repository;
        return survey_add_placeholder(survey, &found, NULL,
                                      repository ? ORIGIN_REPOSITORY : ORIGIN_CARVE_OUT);
    }
    if (repository)
        return true;
    survey_protect(survey, &found, FACT_READ_ONLY, ORIGIN_CARVE_OUT);
    if (found.links.count > 0 && strcmp(path_name(found.path), path_name(name)) == 0)
        survey_reveal(survey, &found, ORIGIN_CARVE_OUT);
    return add_scratch(survey, name, &found);
}

/* A command could otherwise disable its successors with a link such as ".env.x -> /usr". */
static bool can_hold_secrets(const struct survey *survey, const struct lookup *found)
{
    static const char *const programs[] = {"/usr", "/bin", "/sbin", "/lib", "/lib64"};
    if (found->links.count == 0 || path_within(found->path, survey->facts->workspace))
        return true;
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (path_within(found->path, programs[i]) && !secrets_is_env_file(path_name(found->path)))
            return false;
    return found->kind != FILE_DIRECTORY;
}

static bool add_env_file(struct survey *survey, const char *root, const char *name)
{
    AUTO_FREE char *path = path_join(root, name);
    AUTO_LOOKUP struct lookup found = {0};
    AUTO_LOOKUP struct lookup marker = {0};
    if (!path)
        return error_no_memory(survey->err);
    if (survey_is_lifted(survey, path))
        return true;
    if (!survey_find(survey, root, name, &found) ||
        (found.kind == FILE_DIRECTORY && !survey_find(survey, found.path, "pyvenv.cfg", &marker)))
        return false;
    /* Python environments are often named .env, and hold programs rather than secrets. */
    const bool readable = marker.kind == FILE_REGULAR || !can_hold_secrets(survey, &found) ||
                          strv_contains(&survey->reopened, found.path);
    survey_protect(survey, &found, readable ? FACT_READ_ONLY : FACT_HIDDEN, ORIGIN_ENV_FILE);
    return true;
}

/* Whether the `.git` in `directory` only holds that name inside a repository, for a job that
 * commits. */
static bool is_held_in_repository(struct survey *survey, const char *directory, bool *is)
{
    AUTO_LOOKUP struct lookup entry = {0};
    AUTO_LOOKUP struct lookup head = {0};
    *is = false;
    if (!survey_find(survey, directory, ".git", &entry))
        return false;
    if (entry.kind != FILE_DIRECTORY || !survey_is_vacant(&entry, NULL))
        return true;
    /* A real repository is too busy to watch, so it is looked at both before and after this. */
    watch_entry(survey->watch, entry.path, WATCH_ANY_ENTRY);
    if (!survey_find(survey, directory, "HEAD", &head))
        return false;
    *is = head.kind == FILE_REGULAR && survey_is_vacant(&entry, NULL);
    return true;
}

static bool add_found(struct survey *survey, const char *root, const char *name)
{
    if (strcmp(path_name(name), ".git") != 0)
        return add_env_file(survey, root, name);
    AUTO_FREE char *path = path_join(root, name);
    AUTO_FREE char *directory = path ? path_parent(path) : NULL;
    if (!directory)
        return error_no_memory(survey->err);
    /* Only a workspace's own repository, or the one around it, can be granted. */
    if (path_within(survey->facts->workspace, directory))
        return true;
    bool held = false;
    return is_held_in_repository(survey, directory, &held) &&
           (held || survey_repository(survey, directory, false));
}

static bool add_unlistable(struct survey *survey, const char *root, const char *name)
{
    AUTO_LOOKUP struct lookup found = {0};
    if (!survey_find(survey, root, name, &found))
        return false;
    if (strcmp(found.path, survey->facts->workspace) == 0)
        return error_set(survey->err, ERROR_EXECUTION,
                         "the workspace %s cannot be listed, so its secrets cannot be found and "
                         "nothing ran; make it readable",
                         found.path);
    if (path_within(survey->facts->workspace, found.path))
        return true;
    survey_add(survey, &found, FACT_HIDDEN, ORIGIN_DENY_READ);
    strv_addf(&survey->facts->warnings,
              "unreadable %s cannot be searched for secrets, so it is hidden; make it readable",
              found.path);
    return true;
}

static void warn_of_bounds(struct survey *survey, const struct scan_result *result)
{
    if (result->too_large)
        strv_addf(&survey->facts->warnings,
                  "scan_size the search for nested repositories and .env files stopped after %d "
                  "directories; use a smaller workspace, or list them in the policy",
                  SCAN_DIRECTORIES_MAX);
    else if (result->deeper)
        strv_addf(&survey->facts->warnings,
                  "scan_depth nested repositories and .env files are protected to %u directories "
                  "down, and this workspace is deeper; list any others in the policy",
                  result->depth);
}

/* Without `memory`, looks only at the directory itself. */
static bool add_scanned(struct survey *survey, const char *root, struct scan *memory)
{
    CLEANUP(scan_free) struct scan fresh = {0};
    CLEANUP(scan_result_free) struct scan_result result = {0};
    const struct scan_bounds bounds = {memory ? SCAN_DEPTH_MAX : 0, SCAN_DIRECTORIES_MAX};
    bool ok = scan_run(memory ? memory : &fresh, survey->watch, root, bounds, &result, survey->err);
    if (memory)
        warn_of_bounds(survey, &result);
    for (size_t i = 0; ok && i < result.found.count && !survey->facts->failed; i++)
        ok = add_found(survey, root, result.found.items[i]);
    for (size_t i = 0; ok && i < result.unlistable.count; i++)
        ok = add_unlistable(survey, root, result.unlistable.items[i]);
    return ok;
}

/* Sets `*top` to the nearest directory, from `start` up, that has a repository. */
static bool find_repository(struct survey *survey, const char *start, bool skip_first, char **top)
{
    char *directory = strdup(start);
    for (bool skip = skip_first; directory; skip = false) {
        AUTO_FREE char *current = directory;
        AUTO_LOOKUP struct lookup found = {0};
        if (!skip && !survey_find(survey, current, ".git", &found))
            return false;
        const bool hollow = found.kind == FILE_DIRECTORY && found.links.count == 0 &&
                            strcmp(current, survey->facts->workspace) != 0 &&
                            file_is_empty_directory(found.path);
        if (!hollow && (found.kind != FILE_MISSING || found.links.count > 0))
            return (*top = strdup(current)) || error_no_memory(survey->err);
        if (!current[1])
            return true;
        directory = path_parent(current);
    }
    return error_no_memory(survey->err);
}

/* A package in a monorepo needs the repository around it. */
static bool reveal_repository(struct survey *survey, const char *top)
{
    AUTO_LOOKUP struct lookup found = {0};
    if (!survey_find(survey, top, ".", &found))
        return false;
    survey_reveal(survey, &found, ORIGIN_REPOSITORY);
    return true;
}

/* It needs neither that repository's secrets nor to change its hooks. A command may have planted
 * the `.git` in `nearest`, so this goes on to the outermost. */
static bool protect_surroundings(struct survey *survey, const char *nearest)
{
    AUTO_FREE char *directory = strdup(survey->facts->workspace);
    while (directory) {
        AUTO_FREE char *top = NULL;
        if (!find_repository(survey, directory, true, &top))
            return false;
        if (!top)
            return true;
        if (strcmp(top, nearest) != 0 && !survey_repository(survey, top, false))
            return false;
        while (path_below(directory, top)) {
            path_climb(directory);
            if (!add_scanned(survey, directory, NULL))
                return false;
        }
    }
    return error_no_memory(survey->err);
}

/* A granted directory may be another project. */
static bool add_granted_projects(struct survey *survey, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct fact fact = survey->facts->items[i];
        if (fact.role != FACT_WRITABLE || fact.origin != ORIGIN_GRANT ||
            fact.kind != FILE_DIRECTORY || path_within(fact.path, survey->facts->workspace))
            continue;
        if (!add_scanned(survey, fact.path, NULL) ||
            (path_within(survey->facts->workspace, fact.path) &&
             !survey_repository(survey, fact.path, false)))
            return false;
    }
    return true;
}

bool survey_workspace(struct survey *survey)
{
    const struct strv *carve_outs = &survey->rules->carve_outs;
    const char *workspace = survey->facts->workspace;
    const size_t earlier = survey->facts->count;
    bool guarded = false;
    for (size_t i = 0; i < carve_outs->count; i++)
        if (!add_carve_out(survey, carve_outs->items[i], &guarded))
            return false;

    AUTO_FREE char *top = NULL;
    if (!find_repository(survey, workspace, guarded, &top))
        return false;
    const bool around = top && strcmp(top, workspace) != 0;
    if (!guarded && (!top || around) && !survey_repository(survey, workspace, false))
        return false;
    return (!top || survey_repository(survey, top, true)) &&
           (!around || reveal_repository(survey, top)) &&
           (!top || protect_surroundings(survey, top)) &&
           add_scanned(survey, workspace, survey->input->scan) &&
           add_granted_projects(survey, earlier);
}
