/* ssh refuses to start if a file that its configuration includes belongs to neither root nor the
 * user. A user namespace shows root's files as nobody's, so commands get copies of the user's own.
 */
#include "src/survey/internal.h"

#include "src/base/path.h"

#include <glob.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#define SSH_DIRECTORY "/etc/ssh"
#define FILES_MAX 64
#define FILE_SIZE_MAX (256 * KIB)
#define BLANK " \t\r"

static bool add_matches(struct survey *survey, const char *word, struct strv *files)
{
    AUTO_FREE char *pattern = path_join(SSH_DIRECTORY, word);
    AUTO_FREE char *parent = pattern ? path_parent(pattern) : NULL;
    AUTO_FOUND struct found directory = {0};
    if (!parent)
        return error_no_memory(survey->err);
    if (!resolve_path(survey->watch, NULL, parent, &directory, survey->err))
        return false;
    if (found_is_directory(&directory))
        watch_entry(survey->watch, directory.path,
                    strpbrk(path_name(pattern), "*?[") ? WATCH_ANY_ENTRY : path_name(pattern));
    glob_t matches = {0};
    if (glob(pattern, 0, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc && files->count < FILES_MAX; i++)
            strv_add_unique(files, matches.gl_pathv[i]);
    globfree(&matches);
    return true;
}

/* Cuts `text` up. */
static bool add_included(struct survey *survey, char *text, struct strv *files)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        line += strspn(line, BLANK);
        const char *keyword = strsep(&line, BLANK "=");
        if (!line || strcasecmp(keyword, "include") != 0)
            continue;
        while (line && *(line += strspn(line, BLANK "=")) && *line != '#') {
            const bool quoted = *line == '"';
            line += quoted;
            const char *word = strsep(&line, quoted ? "\"" : BLANK);
            if (*word && !add_matches(survey, word, files))
                return false;
        }
    }
    return true;
}

/* What ssh would refuse outside a sandbox, it should refuse inside too. */
static bool is_roots_alone(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0 && info.st_uid == 0 && !(info.st_mode & (S_IWGRP | S_IWOTH));
}

bool survey_ssh(struct survey *survey)
{
    AUTO_STRV struct strv files = {0};
    if (survey->facts->superuser)
        return true;
    strv_add(&files, SSH_DIRECTORY "/ssh_config");
    for (size_t i = 0; i < files.count; i++) {
        AUTO_FOUND struct found file = {0};
        AUTO_BUF struct buf text = {0};
        if (!resolve_path(survey->watch, NULL, files.items[i], &file, survey->err))
            return false;
        if (file.kind != FILE_REGULAR || file.blocked || !is_roots_alone(file.path) ||
            !resolve_contents(survey->watch, &file, FILE_SIZE_MAX, &text))
            continue;
        if (i > 0)
            survey_substitute(survey, &file, buf_text(&text), ORIGIN_SYSTEM);
        if (!add_included(survey, text.data, &files))
            return false;
    }
    return !files.failed || error_no_memory(survey->err);
}
