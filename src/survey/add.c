/* The survey's vocabulary: from a path that was looked up to the facts about it. */
#include "src/survey/internal.h"

#include "src/base/path.h"
#include "src/os/file.h"
#include "src/plan/layout.h"

#include <string.h>

bool survey_find(struct survey *survey, const char *base, const char *path, struct lookup *found)
{
    if (!lookup_path(survey->watch, base, path, found, survey->err))
        return false;
    if (!found->blocked || !survey->facts->workspace)
        return true;
    /* A directory that cannot be searched now could be opened with chmod. */
    if (path_within(survey->facts->workspace, found->path))
        return error_set(survey->err, ERROR_EXECUTION,
                         "%s cannot be searched, so what must be protected in it cannot be found "
                         "and nothing ran; restore its permissions with chmod u+rwx",
                         found->path);
    if (facts_writable(survey->facts, found->path))
        survey_add(survey, found, FACT_HIDDEN, ORIGIN_DENY_READ);
    return true;
}

void survey_add(struct survey *survey, const struct lookup *found, enum fact_role role,
                enum fact_origin origin)
{
    facts_add(survey->facts, &(struct fact){.path = found->path,
                                            .role = role,
                                            .origin = origin,
                                            .kind = found->kind,
                                            .device = found->device,
                                            .inode = found->inode,
                                            .born = found->born});
}

void survey_add_links(struct survey *survey, const struct lookup *found, enum fact_origin origin)
{
    for (size_t i = 0; i < found->links.count; i++)
        facts_add(survey->facts, &(struct fact){.path = found->links.items[i],
                                                .target = found->targets.items[i],
                                                .role = FACT_LINK,
                                                .origin = origin,
                                                .kind = FILE_SYMLINK});
}

void survey_forbid(struct survey *survey, const struct lookup *found, enum fact_role role,
                   enum fact_origin origin)
{
    facts_add(survey->facts, &(struct fact){.path = found->path,
                                            .role = role,
                                            .origin = origin,
                                            .evict = facts_writable(survey->facts, found->path)});
}

void survey_protect(struct survey *survey, const struct lookup *found, enum fact_role role,
                    enum fact_origin origin)
{
    survey_add_links(survey, found, origin);
    const bool from_workspace = origin >= ORIGIN_CARVE_OUT && origin <= ORIGIN_ENV_FILE;
    if (from_workspace && path_within(survey->facts->workspace, found->path)) {
        strv_addf(&survey->facts->warnings,
                  "unprotected %s leads to the workspace itself or above it, so only the link is "
                  "protected",
                  found->links.count ? found->links.items[0] : found->path);
        return;
    }
    if (found->blocked)
        survey_add(survey, found, FACT_HIDDEN, origin);
    else if (found->dangling)
        survey_forbid(survey, found, role, origin);
    else if (found->kind != FILE_SYMLINK)
        survey_add(survey, found, role, origin);
    survey_note_aliases(survey, found, role, origin);
}

bool survey_add_placeholder(struct survey *survey, const struct lookup *found, const char *text,
                            enum fact_origin origin)
{
    AUTO_FREE char *parent = path_parent(found->path);
    if (!parent)
        return error_no_memory(survey->err);
    watch_transient(survey->watch, parent, path_name(found->path));
    facts_add(survey->facts, &(struct fact){.path = found->path,
                                            .target = (char *)text,
                                            .role = FACT_PLACEHOLDER,
                                            .origin = origin});
    return true;
}

bool survey_is_vacant(const struct lookup *found, const char *text)
{
    return found->links.count == 0 && !found->blocked &&
           (found->kind == FILE_MISSING || file_is_placeholder(found->path, text));
}

void survey_reveal(struct survey *survey, const struct lookup *found, enum fact_origin origin)
{
    const char *private = layout_private_root(found->path);
    if (found->kind == FILE_DIRECTORY && !found->blocked && private &&
        path_below(found->path, private) && !survey_holder(&survey->denied, found->path) &&
        !survey_holder(&survey->hidden, found->path) &&
        !survey_holder(&survey->sealed, found->path) &&
        (path_within(found->path, "/tmp") || path_within(found->path, "/dev/shm")))
        survey_add(survey, found, FACT_READABLE, origin);
}

bool survey_is_lifted(const struct survey *survey, const char *path)
{
    const char *workspace = survey->facts->workspace;
    const struct strv *lifted = &survey->rules->lifted;
    return strv_contains(&survey->granted, path) || strv_contains(lifted, path_name(path)) ||
           (path_below(path, workspace) &&
            strv_contains(lifted, path + strlen(workspace) + (workspace[1] != '\0')));
}

const char *survey_holder(const struct strv *roots, const char *path)
{
    const char *longest = NULL;
    for (size_t i = 0; i < roots->count; i++)
        if (path_within(path, roots->items[i]) &&
            (!longest || strlen(roots->items[i]) > strlen(longest)))
            longest = roots->items[i];
    return longest;
}
