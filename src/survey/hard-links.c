/* A mount protects one name of a file. This finds its other names in the workspace. */
#include "src/survey/internal.h"

#include "src/base/path.h"
#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define ENTRIES_MAX 1000000
#define DEPTH_MAX 64
#define LINKED_MAX 256

struct search {
    struct survey *survey;
    struct buf path;
    size_t entries;
    bool cut_short, failed;
    struct fact linked[LINKED_MAX]; /* the closed files with more than one name; paths not owned */
    size_t count;
};

static void check_file(struct search *search, uint64_t inode)
{
    for (size_t i = 0; i < search->count; i++) {
        struct fact *linked = &search->linked[i];
        AUTO_FOUND struct found found = {0};
        if (linked->inode != inode || strcmp(linked->path, search->path.data) == 0)
            continue;
        if (!survey_find(search->survey, NULL, search->path.data, &found)) {
            search->failed = true;
        } else if (found.inode == inode && found.device == linked->device) {
            survey_close(search->survey, &found, fact_conceals(linked) ? CLOSE_READS : CLOSE_WRITES,
                         linked->origin);
            linked->names--;
        }
    }
}

static void hide_closed(struct search *search)
{
    AUTO_FOUND struct found found = {0};
    if (survey_find(search->survey, NULL, search->path.data, &found))
        survey_close(search->survey, &found, CLOSE_READS, ORIGIN_DENY_READ);
    else
        search->failed = true;
}

/* Takes over `fd`. */
static void search_directory(struct search *search, int fd, unsigned depth)
{
    if (depth > DEPTH_MAX) {
        search->cut_short |= fd >= 0;
        fd_close(&fd);
        return;
    }
    DIR *listing = reading_adopt(fd, buf_text(&search->path));
    if (!listing)
        return;
    const size_t length = search->path.length;
    for (const struct dirent *entry; (entry = reading_next(listing, buf_text(&search->path)));) {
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
        else
            search_directory(search, child, depth + 1);
    }
    closedir(listing);
}

bool survey_hard_links(struct survey *survey)
{
    struct facts *facts = survey->facts;
    struct search search = {.survey = survey};
    bool possible = false;
    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        if (fact->names < 2)
            continue;
        if (search.count == LINKED_MAX) {
            strv_add(&facts->warnings, "hard_link too many protected files have other names to "
                                       "find them all; replace the hard links with copies");
            break;
        }
        search.linked[search.count++] = *fact;
        possible |=
            fact->device == survey->workspace.device || path_below(fact->path, facts->workspace);
    }
    buf_puts(&search.path, facts->workspace[1] ? facts->workspace : "");
    if (possible)
        search_directory(&search, open(facts->workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC), 0);
    if (search.path.failed)
        search.failed = !error_no_memory(survey->err);
    buf_free(&search.path);

    for (const struct fact *linked = search.linked; linked < search.linked + search.count; linked++)
        if (linked->names > 1 && (search.cut_short || linked->origin == ORIGIN_ENV_FILE))
            strv_addf(&facts->warnings,
                      "hard_link %s has another name that was not found in the workspace and is "
                      "not protected; replace the hard link with a copy",
                      linked->path);
    facts_sort(facts);
    return !search.failed;
}
