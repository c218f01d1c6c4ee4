/* Which symlinks say what the user meant, and which a command may have planted. */
#include "src/survey/internal.h"

#include "src/base/path.h"
#include "src/base/text.h"
#include "src/survey/written.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* For a path below a repository: commits leave these parts closed. */
static bool is_closed_to_commits(const char *rest)
{
    return text_starts_with(rest, "/modules/") || text_starts_with(rest, "/worktrees/");
}

bool survey_lies_where_written(const struct survey *survey, const char *path)
{
    const char *state_dir = survey->input->own->state_dir;
    char directory[PATH_MAX];
    snprintf(directory, sizeof(directory), "%s", path);
    while (state_dir && path_climb(directory) && directory[1])
        if (written_has(state_dir, directory, WRITTEN_FREELY) ||
            (written_has(state_dir, directory, WRITTEN_AS_REPOSITORY) &&
             !is_closed_to_commits(path + strlen(directory))))
            return true;
    return false;
}

bool survey_could_be_forged(const struct survey *survey, const char *repository)
{
    const char *state_dir = survey->input->own->state_dir;
    return !survey_is_repository_data(repository) &&
           (survey_lies_where_written(survey, repository) ||
            (state_dir && written_has(state_dir, repository, WRITTEN_FREELY)));
}

const char *survey_planted_link(const struct survey *survey, const struct lookup *found)
{
    for (size_t i = 0; i < found->links.count; i++)
        if (survey_lies_where_written(survey, found->links.items[i]))
            return found->links.items[i];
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

void survey_note_written(struct survey *survey)
{
    const char *state_dir = survey->input->own->state_dir;
    struct facts *facts = survey->facts;
    for (size_t i = 0; state_dir && !survey->input->dry && i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        const enum written_kind kind =
            fact->origin == ORIGIN_REPOSITORY ? WRITTEN_AS_REPOSITORY : WRITTEN_FREELY;
        if (fact->role == FACT_WRITABLE && fact->kind == FILE_DIRECTORY &&
            fact->origin != ORIGIN_CACHE && !written_note(state_dir, fact->path, kind))
            strv_addf(&facts->warnings,
                      "unprotected later grants may follow symlinks made in %s, because %s cannot "
                      "be written (%s); make room there",
                      fact->path, state_dir, strerror(errno));
    }
}
