/* The repositories and .env files in the workspace, around it, and in granted directories. */
#include "src/survey/repository.h"

#include "src/base/path.h"

#include <string.h>

/* Whether a `.git` is missing or an empty directory, which may be another job's placeholder. A real
 * repository is too busy to watch, so this looks both before and after it starts to watch. */
static bool is_absent(struct survey *survey, const struct found *entry)
{
    if (!survey_is_vacant(entry, NULL))
        return false;
    if (entry->kind == FILE_DIRECTORY)
        watch_entry(survey->watch, entry->path, WATCH_ANY_ENTRY);
    return survey_is_vacant(entry, NULL);
}

static bool add_nested_repository(struct survey *survey, const struct found *root, const char *name)
{
    AUTO_FOUND struct found entry = {0};
    AUTO_FOUND struct found checkout = {0};
    AUTO_FREE char *directory = strndup(name, (size_t)(path_name(name) - name));
    if (!directory)
        return error_no_memory(survey->err);
    if (!survey_find(survey, root, directory, &checkout) ||
        !survey_find(survey, &checkout, ".git", &entry))
        return false;
    /* The workspace's, those around it and submodules are seen to elsewhere. */
    if (path_within(survey->facts->workspace, checkout.path) ||
        strv_contains(&survey->submodules, checkout.path))
        return true;
    /* An empty one inside a repository's own directory is the placeholder of a job that commits. */
    AUTO_FOUND struct found head = {0};
    if (is_absent(survey, &entry) && !survey_find(survey, &checkout, "HEAD", &head))
        return false;
    return head.kind == FILE_REGULAR ||
           (survey_repository(survey, &checkout, false) && survey_submodules(survey));
}

static bool add_unlistable(struct survey *survey, const struct found *root, const char *name)
{
    AUTO_FOUND struct found found = {0};
    if (!survey_find(survey, root, name, &found))
        return false;
    if (strcmp(found.path, survey->facts->workspace) == 0)
        return error_set(survey->err, ERROR_EXECUTION,
                         "the workspace %s cannot be listed, so its secrets cannot be found and "
                         "nothing ran; make it readable",
                         found.path);
    if (path_within(survey->facts->workspace, found.path))
        return true;
    survey_close(survey, &found, CLOSE_READS, ORIGIN_DENY_READ);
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

static void warn_if_unwatched(struct survey *survey, enum tree_coverage coverage)
{
    if (coverage == TREE_OVER_BUDGET || coverage == TREE_REMOTE)
        strv_addf(&survey->facts->warnings,
                  "unwatched this workspace is compared before and after each command, which is "
                  "slower than watching it, because %s",
                  coverage == TREE_REMOTE
                      ? "it is on a network or FUSE file system"
                      : "too few inotify watches are left; raise fs.inotify.max_user_watches, of "
                        "which sbx takes at most a quarter, and restart sbxd");
}

static bool add_found(struct survey *survey, const struct found *root, struct scan *scan)
{
    const struct scan_result *result = &scan->result;
    bool ok = scan_run(scan, root->path, survey->err);
    for (size_t i = 0; ok && i < result->found.count && !survey->facts->failed; i++) {
        const char *name = result->found.items[i];
        ok = strcmp(path_name(name), ".git") == 0 ? add_nested_repository(survey, root, name)
                                                  : survey_env_file(survey, root, name);
    }
    for (size_t i = 0; ok && i < result->unlistable.count; i++)
        ok = add_unlistable(survey, root, result->unlistable.items[i]);
    return ok;
}

/* Looks only at the directory itself. */
static bool add_listed(struct survey *survey, const struct found *directory)
{
    CLEANUP(scan_free) struct scan scan = {.use = TREE_BARE, .directories = 1};
    watch_listing(survey->watch, directory->path);
    return add_found(survey, directory, &scan);
}

static bool add_scanned(struct survey *survey)
{
    struct scan *scan = survey->input->scan;
    if (!add_found(survey, &survey->workspace, scan))
        return false;
    warn_of_bounds(survey, &scan->result);
    warn_if_unwatched(survey, scan->result.coverage);
    return true;
}

/* The nearest repository, from the workspace up, is its own. A command may have planted that one,
 * so the others are protected too, with the .env files on the way to the outermost. */
static bool add_own_repositories(struct survey *survey)
{
    AUTO_FOUND struct found directory = {0};
    AUTO_FOUND struct found entry = {0};
    size_t outermost = 0; /* in steps above the workspace */
    bool own = true;
    if (!survey_find(survey, &survey->workspace, ".", &directory))
        return false;
    for (size_t steps = 0;; steps++) {
        if (!survey_find(survey, &directory, ".git", &entry))
            return false;
        const bool absent = is_absent(survey, &entry);
        if (steps == 0 && absent && strv_contains(&survey->rules->guarded, ".git")) {
            if (!survey_hold(survey, &entry, NULL, ORIGIN_REPOSITORY))
                return false;
        } else if ((steps == 0 || !absent) &&
                   !survey_repository(survey, &directory, own && !absent)) {
            return false;
        }
        own &= absent;
        outermost = absent ? outermost : steps;
        if (!directory.path[1])
            break;
        if (!survey_find(survey, &directory, "..", &directory))
            return false;
    }
    for (size_t steps = 0; steps < outermost; steps++)
        if (!survey_find(survey, steps ? &directory : &survey->workspace, "..", &directory) ||
            !add_listed(survey, &directory))
            return false;
    return true;
}

/* A granted directory may be another project. */
static bool add_granted_projects(struct survey *survey)
{
    for (size_t i = 0; i < survey->openings.count; i++) {
        const struct fact *fact = &survey->openings.items[i];
        AUTO_FOUND struct found root = {0};
        if (fact->role != FACT_WRITABLE || fact->origin != ORIGIN_GRANT ||
            fact->kind != FILE_DIRECTORY || path_within(fact->path, survey->facts->workspace))
            continue;
        if (!survey_find(survey, NULL, fact->path, &root) || !add_listed(survey, &root) ||
            !survey_granted_settings(survey, &root) ||
            (path_within(survey->facts->workspace, root.path) &&
             !survey_repository(survey, &root, false)))
            return false;
    }
    return true;
}

bool survey_workspace(struct survey *survey)
{
    return add_own_repositories(survey) && survey_submodules(survey) && add_scanned(survey) &&
           add_granted_projects(survey) && survey_submodules(survey);
}
