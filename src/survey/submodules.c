/* Even `git status` runs git in each submodule that the index lists, and that git obeys whatever
 * `.git` it finds there. So each is protected, at any depth and whether or not it exists. */
#include "src/survey/repository.h"

#include "src/base/path.h"
#include "src/os/file.h"
#include "src/survey/index-file.h"

#include <string.h>

#define INDEX_BYTES_PER_STEP (4 * KIB)

static bool overlaps_writable(const struct survey *survey, const char *directory)
{
    for (size_t i = 0; i < survey->openings.count; i++) {
        const struct fact *fact = &survey->openings.items[i];
        if (fact->role == FACT_WRITABLE &&
            (path_within(fact->path, directory) || path_within(directory, fact->path)))
            return true;
    }
    return false;
}

/* An empty directory, as a plain clone leaves it, is read-only. Where there is none, or it has
 * files that a build may change, a `.git` that appears is evicted. */
static bool keep_absent(struct survey *survey, const struct found *checkout,
                        const struct found *entry)
{
    if (!survey->input->no_mounts && !strv_contains(&survey->named, checkout->path) &&
        file_is_empty_directory(checkout->path)) {
        watch_entry(survey->watch, checkout->path, WATCH_ANY_ENTRY);
        if (file_is_empty_directory(checkout->path)) {
            survey_close(survey, checkout, CLOSE_WRITES, ORIGIN_REPOSITORY);
            strv_add(&survey->facts->empty_submodules, checkout->path);
        }
    }
    return survey_close_setting(survey, entry);
}

static bool add_submodule(struct survey *survey, const struct found *top, const char *name,
                          bool is_checked_later)
{
    AUTO_FOUND struct found checkout = {0};
    AUTO_FOUND struct found entry = {0};
    if (!survey_find(survey, top, name, &checkout))
        return false;
    /* Git follows no symlink to a submodule, so it is enough that the link stays one. */
    if (!found_is_direct(&checkout)) {
        survey_pin_links(survey, &checkout, ORIGIN_REPOSITORY);
        return true;
    }
    AUTO_FREE char *path = reading_join(checkout.path, ".git");
    if (!path || checkout.blocked || path_within(survey->facts->workspace, checkout.path) ||
        !facts_writable(&survey->openings, path) || survey_is_lifted(survey, path))
        return true;
    if (!survey_find(survey, &checkout, ".git", &entry))
        return false;
    if (entry.kind == FILE_MISSING && found_is_direct(&entry))
        return is_checked_later || keep_absent(survey, &checkout, &entry);
    strv_add_unique(&survey->submodules, checkout.path);
    return !survey->submodules.failed || error_no_memory(survey->err);
}

bool survey_list_submodules(struct survey *survey, const struct repository *repository,
                            bool takes_commits)
{
    const char *data = repository->data->path;
    AUTO_STRV struct strv names = {0};
    uint64_t bytes_read = 0;
    if (!overlaps_writable(survey, repository->checkout->path))
        return true;
    watch_entry(survey->watch, data, "index");
    if (!index_file_submodules(data, &names, &bytes_read))
        strv_addf(&survey->facts->warnings,
                  "unprotected %s/index is damaged, a link or too large, so its submodules are not "
                  "protected; if git cannot read it either, remove it and run `git reset`",
                  data);
    bool ok = survey_spend(survey, (size_t)(bytes_read / INDEX_BYTES_PER_STEP));
    for (size_t i = 0; ok && i < names.count; i++)
        ok = add_submodule(survey, repository->checkout, names.items[i],
                           takes_commits && survey->facts->git.common);
    return ok;
}

bool survey_submodules(struct survey *survey)
{
    while (survey->submodules_done < survey->submodules.count) {
        AUTO_FOUND struct found checkout = {0};
        const char *path = survey->submodules.items[survey->submodules_done++];
        if (!survey_find(survey, NULL, path, &checkout) ||
            !survey_repository(survey, &checkout, false))
            return false;
    }
    return true;
}
