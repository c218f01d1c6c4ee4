#include "src/policy/symptoms.h"

#include "src/base/text.h"

#include <ctype.h>
#include <string.h>

#define LINE_LENGTH_MAX (8 * KIB)
/* Rust's tools name the path a few lines above the cause. */
#define LINES_LOOKED_BACK 4

/* Words are matched in any case. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct marker {
    const char *text;
    enum symptom_kind kind;
} markers[] = {
    {"Read-only file system", SYMPTOM_READ_ONLY},
    {"EROFS", SYMPTOM_READ_ONLY},
    {"gpg failed to sign the data", SYMPTOM_UNSIGNED},
    {"fatal: failed to write commit object", SYMPTOM_UNSIGNED},
#ifdef __APPLE__
    {"Operation not permitted", SYMPTOM_READ_ONLY},
#else
    {"Device or resource busy", SYMPTOM_BUSY},
    {"EBUSY", SYMPTOM_BUSY},
    {"Invalid argument", SYMPTOM_GROUP},
    {"Segmentation fault", SYMPTOM_CRASH},
#endif
};

static bool has_any(const char *text, const char *const *words)
{
    while (*words && !strcasestr(text, *words))
        words++;
    return *words != NULL;
}

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '-' || byte == '_';
}

bool symptoms_name_host(const char *output, const char *host)
{
    const size_t length = strlen(host);
    for (const char *at = output; length > 0 && (at = strcasestr(at, host)); at++) {
        const char *end = at + length;
        if ((at == output || !(is_name_byte(at[-1]) || at[-1] == '.')) && !is_name_byte(*end) &&
            !(*end == '.' && is_name_byte(end[1])))
            return true;
    }
    return false;
}

bool symptoms_say_unresolved(const char *output)
{
    return has_any(output, WORDS("EAI_AGAIN", "ENOTFOUND", "getaddrinfo", "name resolution",
                                 "resolve host", "dns error", "UnknownHost", "dial tcp: lookup",
                                 "failed to lookup address", "NAME_NOT_RESOLVED", "fetch failed"));
}

bool symptoms_say_unreachable(const char *output)
{
    return has_any(output, WORDS("Network is unreachable", "ENETUNREACH"));
}

static void add_path(struct strv *paths, const char *start, const char *end)
{
    if (end > start && paths->count < SYMPTOM_PATHS_MAX)
        strv_adopt(paths, strndup(start, (size_t)(end - start)));
}

/* Adds what the line has in quotes, last first: of two paths, the second is the one written. */
static void add_quoted(const char *line, struct strv *paths)
{
    static const char *const quotes[][2] = {
        {"'", "'"}, {"\"", "\""}, {"`", "`"}, {"\u2018", "\u2019"}};
    AUTO_STRV struct strv found = {0};
    for (const char *at = line; *at; at++) {
        /* An apostrophe, as in "can't", opens nothing. */
        const bool in_word = at > line && isalnum((unsigned char)at[-1]);
        for (size_t i = 0; !in_word && i < COUNT_OF(quotes); i++) {
            if (!text_starts_with(at, quotes[i][0]))
                continue;
            const char *start = at + strlen(quotes[i][0]);
            const char *end = strstr(start, quotes[i][1]);
            if (end) {
                add_path(&found, start, end);
                at = end;
            }
            break;
        }
    }
    for (size_t i = found.count; i-- > 0;)
        strv_add(paths, found.items[i]);
}

/* Adds the path of "PROGRAM: DOING PATH: MARKER" or of "PATH (MARKER)". It starts at the first word
 * with a slash, or else is the last word. */
static void add_unquoted(const char *line, const char *marker, struct strv *paths)
{
    if (marker - line < 3 ||
        !(text_starts_with(marker - 2, ": ") || text_starts_with(marker - 2, " (")))
        return;
    const char *end = marker - 2;
    const char *start = end;
    while (start > line && !(start - line >= 2 && text_starts_with(start - 2, ": ")))
        start--;
    const char *slash = memchr(start, '/', (size_t)(end - start));
    const char *word = slash ? slash : end;
    while (word > start && word[-1] != ' ')
        word--;
    /* A first word alone is the program's name. */
    if (slash || word > line)
        add_path(paths, word, end);
}

static enum symptom_action action_of(const char *line)
{
    if (text_starts_with(line, "error: unable to unlink old '") ||
        text_starts_with(line, "error: unable to create file ") ||
        text_starts_with(line, "error: unable to create symlink "))
        return ACTION_GIT_UPDATE;
    if (text_starts_with(line, "warning: unable to unlink '"))
        return ACTION_GIT_REMOVE;
    if (text_starts_with(line, "error: could not lock config file "))
        return ACTION_GIT_CONFIGURE;
    if (has_any(line, WORDS("mkdir", "create director", "leading directories", "work tree dir")))
        return ACTION_MAKE_DIRECTORY;
    return has_any(line, WORDS("move ", "rename", "unlink", "rmdir")) ? ACTION_MOVE : ACTION_WRITE;
}

/* Reads the last of `lines`; those before it are the ones above it. */
static void read_line(const struct strv *lines, bool failed, struct symptoms *symptoms)
{
    const char *line = lines->items[lines->count - 1];
    const struct marker *marker = markers;
    const char *at = NULL;
    while (marker < markers + COUNT_OF(markers) && !(at = strcasestr(line, marker->text)))
        marker++;
    if (!at)
        return;
    struct symptom symptom = {.kind = marker->kind, .action = action_of(line)};
    const bool by_git = symptom.action == ACTION_GIT_UPDATE || symptom.action == ACTION_GIT_REMOVE;
    if ((!failed && !by_git && symptom.action != ACTION_GIT_CONFIGURE) ||
        (symptom.kind == SYMPTOM_GROUP && !has_any(line, WORDS("chgrp", "chown", "ownership"))))
        return;
    add_quoted(line, &symptom.paths);
    if (symptom.paths.count == 0)
        add_unquoted(line, at, &symptom.paths);
    const bool is_cause = strstr(at, "(os error ") != NULL;
    for (size_t i = lines->count - 1; is_cause && symptom.paths.count == 0 && i-- > 0;) {
        add_quoted(lines->items[i], &symptom.paths);
        symptom.action = action_of(lines->items[i]);
    }
    symptoms->items[symptoms->count++] = symptom;
}

void symptoms_find(const char *output, bool failed, struct symptoms *symptoms)
{
    if (!failed && !strstr(output, ": unable to "))
        return;
    AUTO_STRV struct strv lines = {0};
    for (const char *at = output; *at && symptoms->count < SYMPTOMS_MAX;) {
        const size_t length = strcspn(at, "\r\n");
        if (lines.count > LINES_LOOKED_BACK)
            strv_remove(&lines, 0);
        strv_adopt(&lines, strndup(at, min_size(length, LINE_LENGTH_MAX)));
        if (lines.failed)
            return;
        read_line(&lines, failed, symptoms);
        at += length + strspn(at + length, "\r\n");
    }
}

void symptoms_free(struct symptoms *symptoms)
{
    for (size_t i = 0; i < symptoms->count; i++)
        strv_free(&symptoms->items[i].paths);
    symptoms->count = 0;
}
