/* Under a policy that lists its workspaces, naming a subdirectory as the workspace must not shed
 * the relative rules of the directories above it. */
#include "src/survey/internal.h"

#include "src/base/path.h"

#include <string.h>

static bool apply(struct survey *survey, const char *outer, const char *name, enum fact_role role)
{
    const char *workspace = survey->facts->workspace;
    AUTO_LOOKUP struct lookup found = {0};
    bool exempt = false;
    if (!survey_find(survey, outer, name, &found))
        return false;
    if (!path_within(workspace, found.path)) {
        if (role == FACT_HIDDEN ||
            (path_below(found.path, workspace) && !survey_is_lifted(survey, found.path)))
            survey_protect(survey, &found, role,
                           role == FACT_HIDDEN ? ORIGIN_DENY_READ : ORIGIN_CARVE_OUT);
        return true;
    }
    /* Agents keep worktrees inside their own settings directories, such as .claude/worktrees.
     * Those directly in the home directory serve every project, and no command can create them. */
    const char *project =
        facts_is_home_or_above(survey->facts, outer) && !strchr(name, '/') ? NULL : outer;
    if (role == FACT_READ_ONLY && !survey_is_worktree(survey, workspace, project, &exempt))
        return false;
    return exempt || (role == FACT_READ_ONLY && survey->rules->mode == MODE_READ_ONLY) ||
           error_set(survey->err, ERROR_POLICY_DENIED,
                     "the workspace is inside %s, which the policy protects; choose one outside it",
                     found.path);
}

bool survey_outer(struct survey *survey)
{
    const struct rules *rules = survey->rules;
    if (!survey->permitted)
        return true;
    AUTO_FREE char *outer = strdup(survey->facts->workspace);
    while (outer && path_below(outer, survey->permitted)) {
        path_climb(outer);
        for (size_t i = 0; i < rules->carve_outs.count; i++)
            if (!apply(survey, outer, rules->carve_outs.items[i], FACT_READ_ONLY))
                return false;
        for (size_t i = 0; i < rules->deny_inside.count; i++)
            if (!apply(survey, outer, rules->deny_inside.items[i], FACT_HIDDEN))
                return false;
    }
    return outer || error_no_memory(survey->err);
}
