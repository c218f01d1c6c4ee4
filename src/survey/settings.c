/* Files that mix settings with credentials: commands see a copy without the credentials. */
#include "src/survey/internal.h"

#include "src/base/path.h"
#include "src/filter/filter.h"

#include <errno.h>
#include <string.h>

static void hide(struct survey *survey, const struct found *found, const char *why)
{
    survey_close(survey, found, CLOSE_READS, ORIGIN_CREDENTIAL);
    strv_addf(&survey->facts->warnings,
              "settings %s is hidden whole, so none of its settings apply: %s. It can hold "
              "credentials; `allow_read` shows it with them",
              found->path, why);
}

/* A link usually leads into a checkout of dotfiles, where a copy could be committed as the file. */
static bool could_be_committed(const struct survey *survey, const struct found *found)
{
    return facts_writable(&survey->openings, found->path) &&
           (path_within(found->path, survey->facts->workspace) || !found_is_direct(found));
}

/* They go first, since the rest may end inside a section. */
static void add_logins(const struct survey *survey, const struct mixed_file *file, struct buf *text)
{
    const struct strv *logins = &survey->rules->npm_logins;
    if (file->format != FORMAT_NPM || logins->count == 0)
        return;
    struct buf whole = {0};
    for (size_t i = 0; i < logins->count; i++)
        buf_printf(&whole, "%s\n", logins->items[i]);
    buf_puts(&whole, buf_text(text));
    survey->facts->redirects.failed |= whole.failed;
    buf_free(text);
    *text = whole;
}

static bool filter_file(struct survey *survey, const struct mixed_file *file,
                        const struct found *found)
{
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf filtered = {0};
    AUTO_BUF struct buf why = {0};
    struct filter_fault fault = {0};
    if (could_be_committed(survey, found)) {
        buf_puts(&why, "it is in a directory that commands can write");
    } else if (!resolve_contents(survey->watch, found, FILTER_SIZE_MAX, &text)) {
        buf_puts(&why, errno == EFBIG ? "it is larger than 256 KiB" : "it cannot be read");
    } else if (!filter_settings(file, buf_text(&text), text.length, &filtered, &fault)) {
        buf_puts(&why, fault.reason);
        if (fault.line)
            buf_printf(&why, " (line %zu)", fault.line);
    } else {
        add_logins(survey, file, &filtered);
        survey_substitute(survey, found, buf_text(&filtered), ORIGIN_CREDENTIAL);
        if (file->variable)
            strv_addf(&survey->facts->redirects, "%s=%s", file->variable, found->path);
        return !survey->facts->redirects.failed || error_no_memory(survey->err);
    }
    hide(survey, found, buf_text(&why));
    return true;
}

static bool close_file(struct survey *survey, const struct mixed_file *file, const char *path)
{
    AUTO_FOUND struct found found = {0};
    if (!survey_find(survey, path[0] == '/' ? NULL : &survey->home, path, &found))
        return false;
    if (strv_contains(&survey->reopened, found.path))
        return true;
    if (found.kind == FILE_REGULAR && !found.blocked)
        return filter_file(survey, file, &found);
    /* A link to /dev/null is a way to have no settings. */
    if (found.kind != FILE_OTHER || strcmp(found.path, "/dev/null") != 0)
        survey_close(survey, &found, CLOSE_READS, ORIGIN_CREDENTIAL);
    return true;
}

void survey_settings_paths(const struct survey *survey, const struct mixed_file *file,
                           struct strv *paths)
{
    if (survey->home.path)
        strv_add(paths, file->path);
    survey_moved_paths(file->path, paths);
    const char *chosen = file->variable ? getenv(file->variable) : NULL;
    if (chosen && chosen[0] == '/')
        strv_add(paths, chosen);
}

bool survey_settings(struct survey *survey)
{
    for (const struct mixed_file *file = secrets_mixed; file->path; file++) {
        AUTO_STRV struct strv paths = {0};
        survey_settings_paths(survey, file, &paths);
        for (size_t i = 0; i < paths.count; i++)
            if (!close_file(survey, file, paths.items[i]))
                return false;
        if (paths.failed)
            return error_no_memory(survey->err);
    }
    return true;
}
