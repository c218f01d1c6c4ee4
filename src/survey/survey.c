/* The order of the survey's steps, and whether a workspace can be used at all. */
#include "src/survey/trust.h"

#include "src/base/path.h"
#include "src/os/reading.h"
#include "src/plan/layout.h"
#include "src/plan/merge.h"
#include "src/plan/tool-dirs.h"

#include <string.h>
#include <unistd.h>

static bool find_directory(struct survey *survey, const char *param, const char *path,
                           struct found *found)
{
    if (!survey_find(survey, NULL, path, found))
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
        AUTO_FOUND struct found root = {0};
        if (!survey_find(survey, NULL, permitted->items[i], &root))
            return false;
        if (root.blocked || !path_within(survey->facts->workspace, root.path) ||
            !trust_path(survey, &root, NULL) ||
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
    if (path_in_repository(workspace))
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
    const char *store = survey_holder(&survey->stores, workspace);
    if (store || is_kernel_place(workspace))
        return error_set(survey->err, ERROR_POLICY_DENIED,
                         "the workspace is in %s, which sandboxes may not use; choose a project "
                         "directory",
                         store ? store : workspace);
    if (strv_contains(&survey->policy_deny_read, workspace) ||
        strv_contains(&survey->request_deny_read, workspace))
        return error_set(survey->err, ERROR_POLICY_DENIED,
                         "`deny_read` hides the workspace itself, %s; choose another workspace, or "
                         "deny only parts of it",
                         workspace);
    return survey->rules->mode != MODE_WORKSPACE_WRITE || check_writable(survey);
}

/* Trust is checked before `survey->workspace` is set, which makes the links inside it suspect. A
 * symlink is reported last, so that the error never suggests a target that would be refused too. */
static bool open_workspace(struct survey *survey, const struct found *given)
{
    const bool writes = survey->rules->mode == MODE_WORKSPACE_WRITE;
    const struct trusted *trusted = trust_path(survey, given, NULL);
    if (!survey_find(survey, NULL, given->path, &survey->workspace))
        return false;
    survey_open(survey, trusted, writes ? OPEN_WRITES : OPEN_VISIBLE, ORIGIN_WORKSPACE);
    if (!survey_secrets(survey) || !check_workspace(survey))
        return false;
    const char *link = trusted ? NULL : trust_suspect_hop(survey, given);
    return trusted ||
           error_set(
               survey->err, ERROR_POLICY_DENIED,
               "%s is a symlink that a command may have planted; if you mean %s, give that path",
               link ? link : given->given, given->path);
}

static bool check_cwd(const struct survey *survey)
{
    const struct facts *facts = survey->facts;
    const struct fact *hider = NULL;
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if ((fact_shows(fact) || fact->role == FACT_HIDDEN) && path_within(facts->cwd, fact->path))
            hider = fact->role == FACT_HIDDEN ? fact : NULL;
    }
    return !hider ||
           error_set(survey->err, ERROR_POLICY_DENIED,
                     "`cwd` is in %s, which commands cannot read; choose another", hider->path);
}

static bool find_home(struct survey *survey)
{
    AUTO_FOUND struct found home = {0};
    if (!survey->rules->home)
        return true;
    if (!survey_find(survey, NULL, survey->rules->home, &home))
        return false;
    survey_pin_links(survey, &home, ORIGIN_GRANT);
    survey->facts->home = strdup(home.blocked ? survey->rules->home : home.path);
    return (survey->facts->home || error_no_memory(survey->err)) &&
           survey_find(survey, NULL, survey->facts->home, &survey->home);
}

static bool check_complete(const struct survey *survey)
{
    if (survey->facts->failed && survey->facts->capacity >= FACTS_MAX)
        return error_set(survey->err, ERROR_EXECUTION,
                         "%s holds more than %d repositories and .env files, so nothing ran; use "
                         "a smaller workspace",
                         survey->facts->workspace, FACTS_MAX);
    return !(survey->facts->failed || survey->named.failed || survey->policy_deny_read.failed ||
             survey->reopened.failed || survey->request_deny_read.failed || survey->stores.failed ||
             survey->facts->empty_submodules.failed) ||
           error_no_memory(survey->err);
}

static bool confine(struct survey *survey, const struct found *workspace, const struct found *cwd)
{
    if (!rules_cwd_is_inside(survey->rules))
        survey_pin_links(survey, cwd, ORIGIN_WORKSPACE);
    if (!find_home(survey) || !open_workspace(survey, workspace) || !survey_grants(survey) ||
        !survey_settings(survey) || !survey_ssh(survey) || !survey_name_files(survey) ||
        !survey_own_files(survey) || !survey_user_hooks(survey) || !survey_workspace(survey) ||
        !survey_carve_outs(survey) || !survey_outer(survey))
        return false;
    if (!survey_key_agents(survey) || !survey_private_home(survey) || !survey_tool_dirs(survey))
        return false;
    if (!path_within(cwd->path, workspace->path))
        survey_reveal(survey, cwd, trust_path(survey, cwd, NULL), ORIGIN_GRANT);
    facts_merge(survey->facts, &survey->openings, &survey->named);
    strv_sort(&survey->facts->empty_submodules);
    tool_places_decide(survey->facts);
    return survey_hard_links(survey) && survey_masks(survey) && survey_release_disposable(survey) &&
           check_complete(survey) && survey_confirm_commits(survey) && check_cwd(survey) &&
           survey_record_writable(survey);
}

static bool run(struct survey *survey)
{
    const struct rules *rules = survey->rules;
    struct facts *facts = survey->facts;
    AUTO_FOUND struct found cwd = {0};
    AUTO_FOUND struct found workspace = {0};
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
    reading_begin();
    const bool ran = run(&survey);
    const bool read = reading_check("nothing ran", err);
    const bool done = ran && read;
    if (!read)
        watch_distrust(input->watch);
    watch_end(input->watch);

    found_free(&survey.workspace);
    found_free(&survey.home);
    free(survey.permitted);
    facts_free(&survey.openings);
    strv_free(&survey.named);
    strv_free(&survey.reopened);
    strv_free(&survey.policy_deny_read);
    strv_free(&survey.request_deny_read);
    strv_free(&survey.stores);
    strv_free(&survey.user_hooks);
    free(survey.committing);
    strv_free(&survey.entries);
    strv_free(&survey.removable);
    strv_free(&survey.disposable);
    strv_free(&survey.submodules);
    if (!done)
        facts_free(facts);
    return done;
}
