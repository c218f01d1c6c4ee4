/* Under a policy that lists its workspaces, naming a subdirectory as the workspace must not shed
 * the relative rules of the directories above it. */
#include "src/survey/repository.h"

#include "src/base/path.h"

#include <string.h>

/* Whether `common` is the repository of `project`, or of a directory above it. */
static bool is_repository_around(struct survey *survey, const char *common,
                                 const struct found *project, bool *is)
{
    AUTO_REPOSITORY struct repository repository = {0};
    AUTO_FOUND struct found parent = {0};
    if (!repository_read(survey, project, &repository))
        return false;
    *is = strcmp(repository.common->path, common) == 0;
    return *is || !project->path[1] ||
           (survey_find(survey, project, "..", &parent) &&
            is_repository_around(survey, common, &parent, is));
}

/* Whether the workspace is a linked worktree of the repository around `project`, or for NULL of
 * any. Its `.git` lies in a carve-out, so no command wrote that. */
static bool is_worktree(struct survey *survey, const struct found *project, bool *is)
{
    AUTO_REPOSITORY struct repository repository = {0};
    AUTO_FOUND struct found back = {0};
    if (!repository_read(survey, &survey->workspace, &repository) ||
        !repository_follow_back(survey, &repository, &back))
        return false;
    *is = repository.shared.path && back.path;
    return !*is || !project || is_repository_around(survey, repository.common->path, project, is);
}

static bool apply(struct survey *survey, const struct found *outer, const char *name,
                  enum closing closing)
{
    const char *workspace = survey->facts->workspace;
    const bool hides = closing == CLOSE_READS;
    AUTO_FOUND struct found found = {0};
    if (!survey_find(survey, outer, name, &found))
        return false;
    if (!path_within(workspace, found.path)) {
        if (hides || (path_below(found.path, workspace) && !survey_is_lifted(survey, found.path)))
            survey_close(survey, &found, closing, hides ? ORIGIN_DENY_READ : ORIGIN_CARVE_OUT);
        return true;
    }
    /* Agents keep worktrees inside their own settings directories, such as .claude/worktrees.
     * Those directly in the home directory serve every project, and no command can create them. */
    const bool shared = facts_is_home_or_above(survey->facts, outer->path) && !strchr(name, '/');
    bool exempt = !hides && survey->rules->mode == MODE_READ_ONLY;
    if (!hides && !exempt && !is_worktree(survey, shared ? NULL : outer, &exempt))
        return false;
    return exempt ||
           error_set(survey->err, ERROR_POLICY_DENIED,
                     "the workspace is inside %s, which the policy protects; choose one outside it",
                     found.path);
}

bool survey_outer(struct survey *survey)
{
    const struct rules *rules = survey->rules;
    AUTO_FOUND struct found outer = {0};
    for (const struct found *inner = &survey->workspace;
         survey->permitted && path_below(inner->path, survey->permitted); inner = &outer) {
        if (!survey_find(survey, inner, "..", &outer))
            return false;
        for (size_t i = 0; i < rules->carve_outs.count; i++)
            if (!apply(survey, &outer, rules->carve_outs.items[i], CLOSE_WRITES))
                return false;
        for (size_t i = 0; i < rules->deny_inside.count; i++)
            if (!apply(survey, &outer, rules->deny_inside.items[i], CLOSE_READS))
                return false;
    }
    return true;
}
