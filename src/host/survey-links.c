/* Which symlinks say what the user meant, and which a command may have planted. */
#include "src/host/survey-parts.h"

#include "src/base/path.h"
#include "src/host/written.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Whether commands could write to a directory above `link`, other than one that holds `except`. */
static bool lies_where_written(const struct survey *survey, const char *link, const char *except)
{
    const char *state_dir = survey->input->own->state_dir;
    char directory[PATH_MAX];
    snprintf(directory, sizeof(directory), "%s", link);
    for (char *slash; state_dir && (slash = strrchr(directory, '/')) && slash != directory;) {
        *slash = '\0';
        if (!(except && path_within(except, directory)) && written_has(state_dir, directory))
            return true;
    }
    return false;
}

const char *survey_escaping_link(const struct survey *survey, const struct lookup *found)
{
    for (size_t i = 0; i < found->links.count; i++)
        if (lies_where_written(survey, found->links.items[i], found->path))
            return found->links.items[i];
    return NULL;
}

const char *survey_planted_link(const struct survey *survey, const struct lookup *found)
{
    for (size_t i = 0; i < found->links.count; i++)
        if (path_below(found->links.items[i], survey->facts->workspace) ||
            lies_where_written(survey, found->links.items[i], NULL))
            return found->links.items[i];
    return NULL;
}

bool survey_trusts(struct survey *survey, const struct lookup *found)
{
    const char *link = survey_planted_link(survey, found);
    if (link)
        strv_addf(&survey->facts->warnings,
                  "symlink a grant in the policy is not applied, because a command may have "
                  "planted the symlink %s; if you mean %s, name that path",
                  link, found->path);
    return !link;
}

void survey_note_written(struct survey *survey)
{
    const char *state_dir = survey->input->own->state_dir;
    struct facts *facts = survey->facts;
    for (size_t i = 0; state_dir && !survey->input->dry && i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if (fact->role == FACT_WRITABLE && fact->kind == FILE_DIRECTORY &&
            fact->origin != ORIGIN_CACHE && !written_note(state_dir, fact->path))
            strv_addf(&facts->warnings,
                      "unprotected later grants may follow symlinks made in %s, because %s cannot "
                      "be written (%s); make room there",
                      fact->path, state_dir, strerror(errno));
    }
}
