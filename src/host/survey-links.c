/* Which symlinks say what the user meant, and which a command may have planted. */
#include "src/host/survey-parts.h"

#include "src/base/path.h"
#include "src/host/written.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

bool survey_was_written(const struct survey *survey, const char *path)
{
    const char *state_dir = survey->input->own->state_dir;
    char directory[PATH_MAX];
    snprintf(directory, sizeof(directory), "%s", path);
    for (char *slash; state_dir && (slash = strrchr(directory, '/')); *slash = '\0')
        if (written_has(state_dir, directory))
            return true;
    return false;
}

const char *survey_planted_link(const struct survey *survey, const struct lookup *found)
{
    for (size_t i = 0; i < found->links.count; i++) {
        AUTO_FREE char *directory = path_parent(found->links.items[i]);
        if (!directory || survey_was_written(survey, directory))
            return found->links.items[i];
    }
    return NULL;
}

const char *survey_doubtful_link(const struct survey *survey, const struct lookup *found)
{
    for (size_t i = 0; i < found->links.count; i++)
        if (path_below(found->links.items[i], survey->facts->workspace))
            return found->links.items[i];
    return survey_planted_link(survey, found);
}

bool survey_trusts(struct survey *survey, const struct lookup *found, const struct strv *grants)
{
    const char *link = survey_doubtful_link(survey, found);
    if (!link || strv_contains(grants, found->path))
        return true;
    strv_addf(&survey->facts->warnings,
              "symlink a grant in the policy is not applied, because a command may have planted "
              "the symlink %s; if you mean %s, name that path too",
              link, found->path);
    return false;
}

/* A bare repository is left out: having been written is what would tell a forged one from it. */
static bool is_remembered(const struct fact *fact)
{
    return fact->role == FACT_WRITABLE && fact->kind == FILE_DIRECTORY &&
           fact->origin != ORIGIN_CACHE &&
           (fact->origin != ORIGIN_REPOSITORY || survey_is_repository_data(fact->path));
}

void survey_note_written(struct survey *survey)
{
    const char *state_dir = survey->input->own->state_dir;
    struct facts *facts = survey->facts;
    for (size_t i = 0; state_dir && !survey->input->dry && i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if (is_remembered(fact) && !written_note(state_dir, fact->path))
            strv_addf(&facts->warnings,
                      "unprotected later grants may follow symlinks made in %s, because %s cannot "
                      "be written (%s); make room there",
                      fact->path, state_dir, strerror(errno));
    }
}
