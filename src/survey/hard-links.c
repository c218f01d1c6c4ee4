/* A mount protects one name of a file. This finds its other names in the workspace. */
#include "src/survey/internal.h"

#include "src/base/path.h"
#include "src/os/fd.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define ENTRIES_MAX 1000000
#define DEPTH_MAX 64

struct search {
    struct survey *survey;
    struct buf path;
    size_t entries;
    bool cut_short, failed;
};

void survey_note_aliases(struct survey *survey, const struct lookup *found, enum fact_role role,
                         enum fact_origin origin)
{
    struct stat info;
    if (found->kind != FILE_REGULAR)
        return;
    watch_file(survey->watch, found->path, false);
    if (lstat(found->path, &info) != 0 || info.st_nlink < 2)
        return;
    if (survey->aliased_count == SURVEY_ALIASES_MAX) {
        strv_add_unique(&survey->facts->warnings,
                        "hard_link too many protected files have other names to find them all; "
                        "replace the hard links with copies");
        return;
    }
    const struct fact fact = {.path = strdup(found->path),
                              .role = role,
                              .origin = origin,
                              .kind = FILE_REGULAR,
                              .device = found->device,
                              .inode = found->inode};
    survey->facts->failed |= !fact.path;
    if (fact.path)
        survey->aliased[survey->aliased_count++] = (struct aliased){fact, info.st_nlink};
}

static void check_file(struct search *search, uint64_t inode)
{
    struct survey *survey = search->survey;
    for (size_t i = 0; i < survey->aliased_count; i++) {
        struct aliased *aliased = &survey->aliased[i];
        AUTO_LOOKUP struct lookup found = {0};
        if (aliased->fact.inode != inode || strcmp(aliased->fact.path, search->path.data) == 0)
            continue;
        if (!survey_find(survey, "/", search->path.data, &found)) {
            search->failed = true;
        } else if (found.inode == inode && found.device == aliased->fact.device) {
            survey_add(survey, &found, aliased->fact.role, aliased->fact.origin);
            aliased->names--;
        }
    }
}

static void hide_closed(struct search *search)
{
    AUTO_LOOKUP struct lookup found = {0};
    if (survey_find(search->survey, "/", search->path.data, &found))
        survey_add(search->survey, &found, FACT_HIDDEN, ORIGIN_DENY_READ);
    else
        search->failed = true;
}

/* Takes over `fd`. */
static void search_directory(struct search *search, int fd, unsigned depth)
{
    DIR *listing = fd < 0 || depth > DEPTH_MAX ? NULL : fdopendir(fd);
    if (!listing) {
        search->cut_short |= fd >= 0;
        fd_close(&fd);
        return;
    }
    const size_t length = search->path.length;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            (length == 0 && scan_is_kernel_directory(entry->d_name)))
            continue;
        buf_truncate(&search->path, length);
        buf_printf(&search->path, "/%s", entry->d_name);
        if (++search->entries > ENTRIES_MAX || search->path.failed) {
            search->cut_short = true;
            break;
        }
        check_file(search, entry->d_ino);
        if (entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN)
            continue;
        const int child =
            openat(fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (child < 0 && errno == EACCES)
            hide_closed(search);
        search_directory(search, child, depth + 1);
    }
    closedir(listing);
}

bool survey_aliases(struct survey *survey)
{
    const char *workspace = survey->facts->workspace;
    struct stat root;
    bool possible = false;
    if (survey->aliased_count == 0 || lstat(workspace, &root) != 0)
        return true;
    for (size_t i = 0; i < survey->aliased_count; i++) {
        const struct fact *fact = &survey->aliased[i].fact;
        possible |= fact->device == (uint64_t)root.st_dev || path_below(fact->path, workspace);
    }
    struct search search = {.survey = survey};
    buf_puts(&search.path, workspace[1] ? workspace : "");
    if (possible)
        search_directory(&search, open(workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC), 0);
    buf_free(&search.path);

    for (size_t i = 0; i < survey->aliased_count; i++) {
        const struct aliased *aliased = &survey->aliased[i];
        if (aliased->names > 1 && (search.cut_short || aliased->fact.origin == ORIGIN_ENV_FILE))
            strv_addf(&survey->facts->warnings,
                      "hard_link %s has another name that was not found in the workspace and is "
                      "not protected; replace the hard link with a copy",
                      aliased->fact.path);
    }
    return !search.failed;
}
