/* Adds closings. They need no trust: the most that a planted link can do is to close more. */
#define SURVEY_ADDS_FACTS
#include "src/survey/internal.h"

#include "src/base/path.h"
#include "src/os/file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static enum fact_role role_of(enum closing closing)
{
    switch (closing) {
    case CLOSE_WRITES:
        return FACT_READ_ONLY;
    case CLOSE_SCRATCH:
        return FACT_SCRATCH;
    case CLOSE_READS:
        break;
    }
    return FACT_HIDDEN;
}

bool survey_spend(struct survey *survey, size_t steps)
{
    survey->steps += steps;
    return survey->steps <= SURVEY_STEPS_MAX ||
           error_set(survey->err, ERROR_EXECUTION,
                     "%s holds too many repositories, hooks and settings to check, so nothing ran; "
                     "remove some, or use a smaller workspace",
                     survey->rules->workspace);
}

bool survey_find(struct survey *survey, const struct found *from, const char *path,
                 struct found *found)
{
    if (!survey_spend(survey, 1) || !resolve_path(survey->watch, from, path, found, survey->err))
        return false;
    if (!found->blocked || !survey->facts->workspace)
        return true;
    /* A command could open the directory with chmod, and reach what the survey could not see. */
    if (path_within(survey->facts->workspace, found->path))
        return error_set(survey->err, ERROR_EXECUTION,
                         "%s cannot be searched, so what must be protected in it cannot be found "
                         "and nothing ran; restore its permissions with chmod u+rwx",
                         found->path);
    if (facts_writable(&survey->openings, found->path))
        survey_close(survey, found, CLOSE_READS, ORIGIN_DENY_READ);
    return true;
}

void survey_pin_links(struct survey *survey, const struct found *found, enum fact_origin origin)
{
    for (size_t i = 0; i < found->hops.count; i++)
        if (found_hop_is_symlink(found, i))
            facts_add(survey->facts, &(struct fact){.path = found->hops.items[i],
                                                    .target = found->targets.items[i],
                                                    .role = FACT_LINK,
                                                    .origin = origin,
                                                    .kind = FILE_SYMLINK});
}

/* How many names a regular file has, which is watched from now on; 0 for anything else. */
static uint64_t count_names(const struct survey *survey, const struct found *found)
{
    struct stat info;
    if (found->kind != FILE_REGULAR)
        return 0;
    watch_file(survey->watch, found->path, false);
    return reading_stat(found->path, &info) ? info.st_nlink : 0;
}

void survey_close(struct survey *survey, const struct found *found, enum closing closing,
                  enum fact_origin origin)
{
    survey_pin_links(survey, found, origin);
    const char *workspace = survey->facts->workspace;
    if (origin_is_workspace_content(origin) && path_within(workspace, found->path) &&
        (found->hops.count > 0 || strcmp(workspace, found->path) == 0))
        strv_addf(&survey->facts->warnings,
                  "unprotected %s leads to the workspace itself or above it, so only the link is "
                  "protected",
                  found->hops.count ? found->hops.items[0] : found->path);
    else if (found->kind != FILE_SYMLINK)
        facts_add(survey->facts,
                  &(struct fact){.path = found->path,
                                 .role = found->blocked ? FACT_HIDDEN : role_of(closing),
                                 .origin = origin,
                                 .kind = found->kind,
                                 .evict = found->dangling,
                                 .device = found->device,
                                 .inode = found->inode,
                                 .born = found->born,
                                 .names = count_names(survey, found)});
}

void survey_substitute(struct survey *survey, const struct found *found, const char *text,
                       enum fact_origin origin)
{
    survey_pin_links(survey, found, origin);
    facts_add(survey->facts, &(struct fact){.path = found->path,
                                            .target = (char *)text,
                                            .role = FACT_SUBSTITUTE,
                                            .origin = origin,
                                            .kind = found->kind,
                                            .device = found->device,
                                            .inode = found->inode,
                                            .born = found->born,
                                            .names = count_names(survey, found)});
}

void survey_close_or_evict(struct survey *survey, const struct found *found,
                           enum fact_origin origin)
{
    struct found firm = *found;
    firm.dangling = found->kind == FILE_MISSING;
    survey_close(survey, &firm, CLOSE_WRITES, origin);
}

bool survey_close_setting(struct survey *survey, const struct found *found)
{
    AUTO_FREE char *way = strdup(found->path);
    AUTO_FOUND struct found file = {0};
    struct stat info = {.st_mode = S_IFDIR};
    if (!way)
        return error_no_memory(survey->err);
    while (found->kind == FILE_MISSING && path_climb(way) && lstat(way, &info) != 0)
        continue;
    if (!S_ISDIR(info.st_mode) && !survey_find(survey, found, way, &file))
        return false;
    survey_close_or_evict(survey, file.path ? &file : found, ORIGIN_SETTINGS);
    return true;
}

bool survey_close_if_linked(struct survey *survey, const struct found *directory, const char *name,
                            enum fact_origin origin, struct found *found)
{
    if (!survey_find(survey, directory, name, found))
        return false;
    if (!found_is_direct(found) || count_names(survey, found) > 1)
        survey_close(survey, found, CLOSE_WRITES, origin);
    return true;
}

bool survey_close_linked_entries(struct survey *survey, const struct found *directory,
                                 enum fact_origin origin)
{
    if (!found_is_directory(directory))
        return true;
    DIR *listing = survey_list(survey, directory->path);
    bool ok = true;
    for (const struct dirent *entry;
         ok && listing && (entry = reading_next(listing, directory->path));) {
        AUTO_FOUND struct found found = {0};
        const char *extension = strrchr(entry->d_name, '.');
        /* This passes over "." and "..", and the sample hooks, which git never runs. */
        if (entry->d_type != DT_DIR &&
            !(extension && (!extension[1] || strcmp(extension, ".sample") == 0)))
            ok = survey_close_if_linked(survey, directory, entry->d_name, origin, &found);
    }
    if (listing)
        closedir(listing);
    return ok;
}

DIR *survey_list(const struct survey *survey, const char *path)
{
    watch_entry(survey->watch, path, WATCH_ANY_ENTRY);
    return reading_open(path);
}

bool survey_is_vacant(const struct found *found, const char *text)
{
    return found_is_direct(found) && !found->blocked &&
           (found->kind == FILE_MISSING || file_is_placeholder(found->path, text));
}

bool survey_hold(struct survey *survey, const struct found *found, const char *text,
                 enum fact_origin origin)
{
    AUTO_FREE char *parent = path_parent(found->path);
    if (!parent)
        return error_no_memory(survey->err);
    /* No placeholder can be made in a read-only directory, but a command can chmod it. */
    if (found->kind == FILE_MISSING && access(parent, W_OK) != 0 && errno == EACCES) {
        survey_close_or_evict(survey, found, origin);
        return true;
    }
    watch_transient(survey->watch, parent, path_name(found->path));
    facts_add(survey->facts, &(struct fact){.path = found->path,
                                            .target = (char *)text,
                                            .role = FACT_PLACEHOLDER,
                                            .origin = origin});
    return true;
}

bool survey_is_lifted(const struct survey *survey, const char *path)
{
    const char *workspace = survey->facts->workspace;
    const struct strv *lifted = &survey->rules->lifted;
    return strv_contains(&survey->named, path) || strv_contains(lifted, path_name(path)) ||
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
