/* A checkpoint as a patch in git's form. libgit2 compares the two contents in memory, and opens no
 * repository and no settings. */
#include "src/undo/history.h"

#include "src/base/base64.h"
#include "src/base/json.h"
#include "src/base/path.h"
#include "src/undo/contents.h"

#include <errno.h>
#include <git2.h>
#include <pthread.h>

#define FILE_MAX (4 * MIB)
#define PAGE_SIZE_MAX MIB
#define PAGE_FILES_MAX 2000
#define ID_DIGITS 40

struct counts {
    size_t insertions, deletions;
    bool binary;
};

static void start_library(void)
{
    git_libgit2_init();
}

static unsigned git_mode(const struct entry *entry)
{
    return S_ISLNK(entry->mode) ? 0120000 : entry->mode & S_IXUSR ? 0100755 : 0100644;
}

static void append_name(struct buf *out, const char *side, const char *path)
{
    bool plain = true;
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        plain &= *at >= ' ' && *at < 0x7f && *at != '"' && *at != '\\';
    buf_printf(out, " %s%s/", plain ? "" : "\"", side);
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        buf_printf(out, *at >= ' ' && *at < 0x7f && *at != '"' && *at != '\\' ? "%c" : "\\%03o",
                   *at);
    buf_puts(out, plain ? "" : "\"");
}

/* libgit2 takes every buffer for an ordinary file, so the lines about modes are written here. */
static void append_header(struct buf *out, const char *path, const struct entry *old,
                          const struct entry *new)
{
    buf_puts(out, "diff --git");
    append_name(out, "a", path);
    append_name(out, "b", path);
    if (!old->mode)
        buf_printf(out, "\nnew file mode %o\n", git_mode(new));
    else if (!new->mode)
        buf_printf(out, "\ndeleted file mode %o\n", git_mode(old));
    else if (git_mode(old) != git_mode(new))
        buf_printf(out, "\nold mode %o\nnew mode %o\n", git_mode(old), git_mode(new));
    else
        buf_putc(out, '\n');
}

static void append_body(struct buf *out, const git_buf *text, const struct entry *old,
                        const struct entry *new)
{
    static const char index[] = "\nindex ";
    const char *ids = strstr(text->ptr, index);
    const char *rest = ids ? strchr(ids + 1, '\n') : NULL;
    if (!rest)
        return;
    buf_append(out, ids + 1, strlen(index) - 1 + 2 * ID_DIGITS + strlen(".."));
    if (old->mode && new->mode && git_mode(old) == git_mode(new))
        buf_printf(out, " %o", git_mode(new));
    buf_append(out, rest, text->size - (size_t)(rest - text->ptr));
}

/* Both entries are absent, or else of one type. Returns why it is left out, or NULL. */
static const char *append_patch(struct store *store, const char *path, const struct entry *old,
                                const struct entry *new, struct buf *out, struct counts *counts)
{
    AUTO_BUF struct buf before = {0};
    AUTO_BUF struct buf after = {0};
    if ((old->mode && !contents_load(store, old, FILE_MAX, -1, &before)) ||
        (new->mode && !contents_load(store, new, FILE_MAX, -1, &after)))
        return errno == EFBIG ? "too_large" : "unreadable";
    if (old->mode && new->mode && git_mode(old) == git_mode(new) &&
        memcmp(old->hash, new->hash, ENTRY_HASH_SIZE) == 0)
        return NULL;
    git_diff_options options;
    git_patch *patch = NULL;
    git_buf text = {0};
    size_t insertions = 0;
    size_t deletions = 0;
    git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
    options.flags = GIT_DIFF_SHOW_BINARY;
    options.id_abbrev = ID_DIGITS;
    const bool made = git_patch_from_buffers(
                          &patch, old->mode ? buf_text(&before) : NULL, before.length, path,
                          new->mode ? buf_text(&after) : NULL, after.length, path, &options) == 0 &&
                      git_patch_to_buf(&text, patch) == 0 &&
                      git_patch_line_stats(NULL, &insertions, &deletions, patch) == 0;
    if (made) {
        counts->insertions += insertions;
        counts->deletions += deletions;
        counts->binary |= (git_patch_get_delta(patch)->flags & GIT_DIFF_FLAG_BINARY) != 0;
        append_header(out, path, old, new);
        append_body(out, &text, old, new);
    }
    git_buf_dispose(&text);
    git_patch_free(patch);
    return made ? NULL : "unreadable";
}

/* The only paths outside the workspace are those of its repository. */
static bool is_in_repository(const char *path)
{
    return path_in_repository(path) || path_within(path, "..");
}

/* A patch has no directories, and shows a change of type as a removal and an addition. */
static json_t *append_change(struct store *store, const char *path, struct entry old,
                             struct entry new, struct buf *patch)
{
    const struct entry none = {0};
    const char *change = history_change_name(&old, &new);
    const char *omitted = !entry_is_saved(&old)    ? content_reason(old.content)
                          : !entry_is_saved(&new)  ? content_reason(new.content)
                          : is_in_repository(path) ? "repository"
                                                   : NULL;
    struct counts counts = {0};
    old.mode = S_ISDIR(old.mode) ? 0 : old.mode;
    new.mode = S_ISDIR(new.mode) ? 0 : new.mode;
    if (!old.mode && !new.mode && (!omitted || is_in_repository(path)))
        return NULL;
    if (!omitted && old.mode && new.mode && (old.mode & S_IFMT) != (new.mode &S_IFMT)) {
        omitted = append_patch(store, path, &old, &none, patch, &counts);
        old = none;
    }
    if (!omitted)
        omitted = append_patch(store, path, &old, &new, patch, &counts);
    return json_pack("{s:o, s:s, s:I, s:I, s:b, s:s*}", "path", json_text(path), "change", change,
                     "insertions", (json_int_t)counts.insertions, "deletions",
                     (json_int_t)counts.deletions, "binary", counts.binary, "omitted", omitted);
}

json_t *history_diff(struct store *store, int64_t id, uint64_t offset, bool only_counts)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    AUTO_BUF struct buf patch = {0};
    json_t *files = json_array();
    json_t *next = json_null();
    sqlite3_stmt *rows = history_changes(store, id, id);
    for (uint64_t at = 0; store_next(store, rows); at++) {
        if (patch.length >= PAGE_SIZE_MAX || json_array_size(files) == PAGE_FILES_MAX) {
            next = json_integer((json_int_t)at);
            break;
        }
        if (at >= offset)
            json_array_append_new(files,
                                  append_change(store, store_text(rows, 0), store_entry(rows, 1),
                                                store_entry(rows, 5), &patch));
    }
    if (only_counts)
        buf_truncate(&patch, 0);
    json_t *text = strlen(buf_text(&patch)) == patch.length ? json_string(buf_text(&patch)) : NULL;
    AUTO_BUF struct buf encoded = {0};
    if (!text)
        base64_encode(&encoded, patch.data, patch.length);
    if (patch.failed || encoded.failed)
        store->failure = SQLITE_NOMEM;
    return json_pack("{s:o, s:o, s:o, s:s*, s:o}", "id", history_id(id), "files", files, "patch",
                     text ? text : json_string(buf_text(&encoded)), "patch_encoding",
                     text ? NULL : "base64", "next", next);
}
