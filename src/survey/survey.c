/* The survey's order, and whether a workspace can be used at all. */
#include "src/survey/internal.h"

#include "src/base/path.h"
#include "src/plan/layout.h"

#include <string.h>
#include <unistd.h>

static bool find_directory(struct survey *survey, const char *param, const char *path,
                           struct lookup *found)
{
    if (!survey_find(survey, "/", path, found))
        return false;
    const char *fault = found->blocked                  ? "cannot be entered"
                        : found->kind == FILE_MISSING   ? "does not exist"
                        : found->kind != FILE_DIRECTORY ? "is not a directory"
                                                        : NULL;
    return !fault ||
           error_set(survey->err, ERROR_INVALID_PARAMS,
                     "`%s` %s: %s; name a directory that you can enter", param, fault, path);
}

static bool check_permitted(struct survey *survey)
{
    const struct strv *permitted = &survey->rules->workspaces;
    for (size_t i = 0; i < permitted->count; i++) {
        AUTO_LOOKUP struct lookup root = {0};
        if (!survey_find(survey, "/", permitted->items[i], &root))
            return false;
        if (root.blocked || !path_within(survey->facts->workspace, root.path) ||
            survey_planted_link(survey, &root) ||
            (survey->permitted && path_within(root.path, survey->permitted)))
            continue;
        free(survey->permitted);
        survey->permitted = root.path;
        root.path = NULL;
    }
    return permitted->count == 0 || survey->permitted ||
           error_set(
               survey->err, ERROR_POLICY_DENIED,
               "the policy's `workspaces` does not include %s; work under %s, or add it there",
               survey->facts->workspace, permitted->items[0]);
}

static bool check_writable(const struct survey *survey)
{
    const char *workspace = survey->facts->workspace;
    if (strcmp(workspace, "/") == 0 || facts_is_home_or_above(survey->facts, workspace))
        return error_set(survey->err, ERROR_POLICY_DENIED,
                         "workspace_write refuses %s, which is the home directory or above it; "
                         "use a project directory as the workspace, or use read_only",
                         workspace);
    if (survey_is_repository_data(workspace))
        return error_set(survey->err, ERROR_POLICY_DENIED,
                         "workspace_write refuses %s, which is inside a .git; use the "
                         "repository's working tree as the workspace, or use read_only",
                         workspace);
    return true;
}

static bool is_kernel_place(const char *path)
{
    const char *private = layout_private_root(path);
    return path_within(path, "/sys") ||
           (private && (strcmp(private, "/dev") == 0 || strcmp(private, "/proc") == 0));
}

static bool check_workspace(const struct survey *survey)
{
    const char *workspace = survey->facts->workspace;
    const char *store = survey_holder(&survey->sealed, workspace);
    if (store || is_kernel_place(workspace))
        return error_set(survey->err, ERROR_POLICY_DENIED,
                         "the workspace is in %s, which sandboxes may not use; choose a project "
                         "directory",
                         store ? store : workspace);
    if (strv_contains(&survey->denied, workspace) || strv_contains(&survey->hidden, workspace))
        return error_set(survey->err, ERROR_POLICY_DENIED,
                         "`deny_read` hides the workspace itself, %s; choose another workspace, or "
                         "deny only parts of it",
                         workspace);
    return survey->rules->mode != MODE_WORKSPACE_WRITE || check_writable(survey);
}

static bool check_links(const struct survey *survey, const struct lookup *workspace)
{
    const char *link = survey_planted_link(survey, workspace);
    return !link ||
           error_set(
               survey->err, ERROR_POLICY_DENIED,
               "%s is a symlink that a command may have planted; if you mean %s, give that path",
               link, workspace->path);
}

static bool check_cwd(const struct survey *survey)
{
    const struct facts *facts = survey->facts;
    const struct fact *hider = NULL;
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if ((fact->role <= FACT_WRITABLE || fact->role == FACT_HIDDEN) &&
            path_within(facts->cwd, fact->path))
            hider = fact->role == FACT_HIDDEN ? fact : NULL;
    }
    return !hider ||
           error_set(survey->err, ERROR_POLICY_DENIED,
                     "`cwd` is in %s, which commands cannot read; choose another", hider->path);
}

static bool find_home(struct survey *survey)
{
    AUTO_LOOKUP struct lookup home = {0};
    if (!survey->rules->home)
        return true;
    if (!survey_find(survey, "/", survey->rules->home, &home))
        return false;
    survey_add_links(survey, &home, ORIGIN_GRANT);
    survey->facts->home = strdup(home.blocked ? survey->rules->home : home.path);
    return survey->facts->home || error_no_memory(survey->err);
}

static bool confine(struct survey *survey, const struct lookup *workspace, const struct lookup *cwd)
{
    const bool writes = survey->rules->mode == MODE_WORKSPACE_WRITE;
    survey_add(survey, workspace, writes ? FACT_WRITABLE : FACT_READABLE, ORIGIN_WORKSPACE);
    survey_add_links(survey, workspace, ORIGIN_WORKSPACE);
    if (!rules_cwd_is_inside(survey->rules))
        survey_add_links(survey, cwd, ORIGIN_WORKSPACE);
    if (!find_home(survey) || !survey_secrets(survey) || !check_workspace(survey) ||
        !check_links(survey, workspace) || !survey_grants(survey) || !survey_own_files(survey) ||
        !survey_workspace(survey) || !survey_outer(survey) || !survey_confirm_commits(survey))
        return false;
    if (!path_within(cwd->path, workspace->path) && !survey_doubtful_link(survey, cwd))
        survey_reveal(survey, cwd, ORIGIN_GRANT);
    if (!survey_aliases(survey))
        return false;
    survey_note_written(survey);
    facts_sort(survey->facts);
    if (survey->facts->failed && survey->facts->capacity >= FACTS_MAX)
        return error_set(survey->err, ERROR_EXECUTION,
                         "%s holds more than %d repositories and .env files, so nothing ran; use "
                         "a smaller workspace",
                         workspace->path, FACTS_MAX);
    if (survey->facts->failed || survey->granted.failed || survey->denied.failed ||
        survey->reopened.failed || survey->hidden.failed || survey->sealed.failed)
        return error_no_memory(survey->err);
    return check_cwd(survey);
}

static bool run(struct survey *survey)
{
    const struct rules *rules = survey->rules;
    struct facts *facts = survey->facts;
    AUTO_LOOKUP struct lookup cwd = {0};
    AUTO_LOOKUP struct lookup workspace = {0};
    const bool same = strcmp(rules->cwd, rules->workspace) == 0;
    if (!find_directory(survey, same ? "cwd` or `workspace" : "workspace", rules->workspace,
                        &workspace) ||
        !find_directory(survey, "cwd", rules->cwd, &cwd))
        return false;
    facts->superuser = geteuid() == 0;
    facts->workspace = strdup(workspace.path);
    facts->cwd = strdup(cwd.path);
    if (!facts->workspace || !facts->cwd)
        return error_no_memory(survey->err);
    return check_permitted(survey) &&
           (rules->mode == MODE_DANGER_FULL_ACCESS || confine(survey, &workspace, &cwd));
}

bool survey_run(const struct survey_input *input, struct facts *facts, struct error *err)
{
    *facts = (struct facts){0};
    struct survey survey = {
        .input = input, .rules = input->rules, .watch = input->watch, .facts = facts, .err = err};
    watch_begin(input->watch);
    const bool done = run(&survey);
    watch_end(input->watch);

    free(survey.permitted);
    free(survey.unproven);
    strv_free(&survey.granted);
    strv_free(&survey.denied);
    strv_free(&survey.reopened);
    strv_free(&survey.hidden);
    strv_free(&survey.sealed);
    for (size_t i = 0; i < survey.aliased_count; i++)
        free(survey.aliased[i].fact.path);
    if (!done)
        facts_free(facts);
    return done;
}
