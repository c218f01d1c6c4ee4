#include "src/undo/revert.h"

#include "src/base/json.h"
#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/undo/git-index.h"
#include "src/undo/history.h"
#include "src/undo/unfinished.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define CONFLICTS_NAMED 10

/* One path across the checkpoints that are taken back. */
struct span {
    struct entry first, last;
    bool broken; /* something else changed it between two of them */
    struct restore_item item;
};

struct reversal {
    struct index *index;
    const struct revert_request *request;
    int root;
    int64_t first, last;
    int64_t attempt; /* the checkpoint of the same request, if that was cut short; or 0 */
    bool resumes;    /* nothing has been recorded since that attempt */
    struct strv paths;
    struct buf spans; /* a struct span for each path */
    struct buf items; /* a struct restore_item for each that has to change */
    struct recording recording;
    char subject[32]; /* in place of its command */
    json_t *files, *kept, *reverted;
};

bool revert_find(struct store *store, int64_t *id, struct error *err)
{
    if (*id == 0)
        return (*id = store_number(
                    store, store_query(store, "SELECT max(checkpoint) FROM changes", ""))) ||
               error_set(err, ERROR_NOT_FOUND, "no command has changed this workspace yet");
    return store_number(store,
                        store_query(store, "SELECT 1 FROM checkpoints WHERE id = ?", "i", *id)) ||
           error_set(err, ERROR_NOT_FOUND,
                     "this workspace has no checkpoint %lld; `sbxctl history` lists them",
                     (long long)*id);
}

/* A command that only wrote into ignored directories is not what the user wants back. */
static bool choose(struct reversal *reversal, struct error *err)
{
    struct store *store = &reversal->index->store;
    const struct revert_request *request = reversal->request;
    int64_t id = request->id;
    if (id == 0)
        id = store_number(store,
                          store_query(store,
                                      "SELECT id FROM checkpoints WHERE kind = ? AND "
                                      "undone_by IS NULL AND (kind = 'undo' OR EXISTS (SELECT "
                                      "1 FROM changes WHERE checkpoint = id AND NOT "
                                      "(new_content = 4 AND (old_mode = 0 OR old_content = "
                                      "4)))) ORDER BY id DESC",
                                      "t", request->redo ? "undo" : "command"));
    if (id == 0)
        return error_set(err, ERROR_NOT_FOUND, "there is nothing to %s in %s",
                         request->redo ? "redo" : "undo", reversal->index->workspace);
    reversal->first = reversal->last = id;
    snprintf(reversal->subject, sizeof(reversal->subject), "%s %lld",
             request->since ? "since" : "of", (long long)id);
    reversal->attempt = store_number(
        store,
        store_query(store, "SELECT id FROM checkpoints WHERE id = ? AND kind = ? AND command = ?",
                    "itt", unfinished_id(store), reversal->recording.kind, reversal->subject));
    const int64_t latest =
        store_number(store, store_query(store, "SELECT max(id) FROM checkpoints", ""));
    reversal->resumes = reversal->attempt && reversal->attempt == latest;
    if (request->since)
        reversal->last = latest - reversal->resumes;
    sqlite3_stmt *rows = store_query(store, "SELECT id FROM checkpoints WHERE id BETWEEN ? AND ?",
                                     "ii", reversal->first, reversal->last);
    while (store_next(store, rows))
        json_array_append_new(reversal->reverted, history_id(sqlite3_column_int64(rows, 0)));
    return revert_find(store, &id, err);
}

/* A directory that was removed comes back with a path that is wanted in it. */
static bool is_wanted(const struct strv *only, const char *path, const struct entry *old,
                      const struct entry *new)
{
    for (size_t i = 0; i < only->count; i++)
        if (!only->items[i][0] || path_within(path, only->items[i]) ||
            (S_ISDIR(old->mode) && !S_ISDIR(new->mode) && path_below(only->items[i], path)))
            return true;
    return only->count == 0;
}

/* `git status` rewrites the index, and a shell's prompt runs that unasked. */
static bool is_unchanged(struct store *store, const char *path, const struct entry *before,
                         const struct entry *after)
{
    return entry_same(before, after) ||
           (strcmp(path_name(path), "index") == 0 && git_index_same(store, before, after));
}

static bool collect(struct reversal *reversal, struct error *err)
{
    struct store *store = &reversal->index->store;
    struct strv *paths = &reversal->paths;
    sqlite3_stmt *rows = history_changes(store, reversal->first, reversal->last);
    while (!paths->failed && !reversal->spans.failed && store_next(store, rows)) {
        if (sqlite3_column_int64(rows, 9) == reversal->attempt)
            continue;
        const char *path = store_text(rows, 0);
        const struct span next = {store_entry(rows, 1), store_entry(rows, 5), false, {0}};
        if (paths->count > 0 && strcmp(paths->items[paths->count - 1], path) == 0) {
            struct span *span = (struct span *)(void *)reversal->spans.data + paths->count - 1;
            span->broken |= !is_unchanged(store, path, &span->last, &next.first);
            span->last = next.last;
        } else if (is_wanted(&reversal->request->paths, path, &next.first, &next.last)) {
            strv_add(paths, path);
            buf_append(&reversal->spans, &next, sizeof(next));
        }
    }
    if (paths->failed || reversal->spans.failed)
        return error_no_memory(err);
    return paths->count > 0 || reversal->request->paths.count == 0 ||
           error_set(err, ERROR_NOT_FOUND,
                     "checkpoint %lld did not change that path; `sbxctl diff --stat` lists those "
                     "that it did",
                     (long long)reversal->first);
}

/* A restore that was cut short may have left a directory writable, or a path free for another type.
 * Neither is anybody's work. */
static bool is_conflict(struct store *store, const struct span *span, const struct entry *current)
{
    if (S_ISDIR(current->mode) && (S_ISDIR(span->last.mode) || S_ISDIR(span->first.mode)))
        return false;
    if (current->mode == 0 && span->last.mode &&
        S_ISDIR(span->first.mode) != S_ISDIR(span->last.mode))
        return false;
    return span->broken || !is_unchanged(store, span->item.path, &span->last, current);
}

/* Whether the directory of a path that has to come back has gone since, for some other reason. */
static bool lost_its_directory(struct reversal *reversal, const char *path)
{
    char parent[PATH_MAX];
    path_split(path, parent);
    return parent[0] && strcmp(path_name(parent), "..") != 0 &&
           !S_ISDIR(index_entry(reversal->index, parent).mode) &&
           !strv_has_sorted(&reversal->paths, parent);
}

/* Whether the directory that holds `path` is git's own, by its name or by what is in it. */
static bool is_at_top_of_repository(int root, const char *path)
{
    const char *name = path_name(path);
    if (name - path >= 5 && strncmp(name - 5, ".git/", 5) == 0)
        return true;
    AUTO_CLOSE int directory = index_open_parent(root, path);
    struct stat info;
    return directory >= 0 && fstatat(directory, "HEAD", &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           fstatat(directory, "refs", &info, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Whether `path`, below an `objects`, is named as git and Git LFS name objects and their places. */
static bool is_named_by_hash(const char *path)
{
    static const char hex[] = "0123456789abcdef";
    if (!text_starts_with(path, "/pack/pack-"))
        return strcmp(path, "/pack") == 0 || path[strspn(path, "0123456789abcdef/")] == '\0';
    const char *rest = path + strlen("/pack/pack-");
    return strspn(rest, hex) >= 40 && !strchr(rest, '/');
}

/* git writes an object only once, so a later commit or another worktree may rely on one without
 * having changed it. It can go only with its repository. `going` lists all that is to be removed.
 */
static bool is_needed_object(int root, const struct strv *going, const char *path)
{
    for (const char *name = path; (name = strstr(name, "objects")); name++) {
        if ((name > path && name[-1] != '/') || !path_within(name, "objects") ||
            !is_named_by_hash(name + strlen("objects")))
            continue;
        const char *end = name - path >= 4 && text_starts_with(name - 4, "lfs/") ? name - 4 : name;
        char head[PATH_MAX];
        snprintf(head, sizeof(head), "%.*sHEAD", (int)(end - path), path);
        if (!strv_has_sorted(going, head) && is_at_top_of_repository(root, head))
            return true;
    }
    return false;
}

static bool plan(struct reversal *reversal, struct error *err)
{
    AUTO_BUF struct buf named = {0};
    AUTO_STRV struct strv going = {0};
    const struct span *spans = (const void *)reversal->spans.data;
    size_t conflicts = 0;
    for (size_t i = 0; i < reversal->paths.count; i++)
        if (!spans[i].first.mode)
            strv_add(&going, reversal->paths.items[i]);
    for (size_t i = 0; i < reversal->paths.count; i++) {
        const struct span *span = &spans[i];
        struct restore_item item = span->item;
        item.current = index_entry(reversal->index, item.path);
        /* What was in an earlier repository, hooks included, must not go into the user's new one.
         */
        if (item.current.mode && !span->last.mode && strcmp(path_name(item.path), ".git") == 0 &&
            conflicts++ < CONFLICTS_NAMED)
            buf_printf(&named, "%s%.100s", named.length ? ", " : "", item.path);
        if (entry_same(&item.current, &item.wanted) ||
            (!item.wanted.mode && is_needed_object(reversal->root, &going, item.path)))
            continue;
        if (!entry_is_saved(&item.wanted) &&
            !(S_ISDIR(item.wanted.mode) && item.wanted.content == CONTENT_UNREADABLE &&
              S_ISDIR(item.current.mode))) {
            history_add_unsaved(reversal->files, item.path, item.wanted.content);
            continue;
        }
        if ((is_conflict(&reversal->index->store, span, &item.current) ||
             (item.wanted.mode && lost_its_directory(reversal, item.path))) &&
            conflicts++ < CONFLICTS_NAMED)
            buf_printf(&named, "%s%.100s", named.length ? ", " : "", item.path);
        buf_append(&reversal->items, &item, sizeof(item));
    }
    if (reversal->items.failed || going.failed)
        return error_no_memory(err);
    if (conflicts > CONFLICTS_NAMED)
        buf_printf(&named, " and %zu more", conflicts - CONFLICTS_NAMED);
    return conflicts == 0 || reversal->request->force ||
           error_set(
               err, ERROR_EXECUTION,
               "nothing was changed, because these have changed since: %s. Choose other paths "
               "with --path, or pass --force, which keeps what it replaces for `sbxctl %s`",
               buf_text(&named), reversal->request->redo ? "undo ID" : "redo");
}

/* The reversal is a checkpoint itself, and is committed before the first write. So whatever it
 * replaces can be had back, wherever it is cut short. A second attempt goes on in the same
 * checkpoint, so that one redo takes both back. */
static void record_intent(struct reversal *reversal, const struct restore_item *items, size_t count)
{
    struct store *store = &reversal->index->store;
    if (reversal->resumes && unfinished_can_resume(store, reversal->attempt, items, count))
        reversal->recording.id = reversal->attempt;
    reversal->recording.command = reversal->subject;
    recording_open(store, &reversal->recording);
    unfinished_begin(reversal->index, reversal->recording.id, reversal->first, items, count);
    for (size_t i = 0; i < count; i++)
        recording_add(store, &reversal->recording, items[i].path, &items[i].current,
                      &items[i].wanted);
}

static void record_outcome(struct reversal *reversal, const struct restore_item *items,
                           size_t count, bool finished)
{
    struct store *store = &reversal->index->store;
    index_refresh(reversal->index, reversal->root, &reversal->paths, NULL);
    for (size_t i = 0; i < count; i++) {
        const struct entry now = index_entry(reversal->index, items[i].path);
        if (items[i].done)
            history_add_file(reversal->files, items[i].path, &items[i].current, &items[i].wanted);
        else
            recording_add(store, &reversal->recording, items[i].path, &items[i].current, &now);
    }
    if (finished)
        unfinished_end(store);
    if (!finished || reversal->request->paths.count > 0)
        return;
    store_run(
        store,
        "UPDATE checkpoints SET undone_by = NULL WHERE id < ?1 AND undone_by BETWEEN ?1 AND ?2",
        "ii", reversal->first, reversal->last);
    store_run(store,
              "UPDATE checkpoints SET undone_by = ? WHERE id BETWEEN ? AND ? AND undone_by IS NULL",
              "iii", reversal->recording.id, reversal->first, reversal->last);
}

static bool run(struct reversal *reversal, struct recording *running, struct error *err)
{
    struct store *store = &reversal->index->store;
    struct recording unattended = {.kind = "unattended", .command = ""};
    store_begin(store);
    bool ok = choose(reversal, err) && collect(reversal, err);
    if (ok && !reversal->request->dry_run)
        unfinished_tidy(store, reversal->root);
    /* What an unfinished restore did is in its own checkpoint already. */
    struct recording *others = reversal->resumes || reversal->first == unfinished_id(store) ? NULL
                               : running || reversal->index->state != INDEX_UNREAD ? running
                                                                                   : &unattended;
    /* Each is looked at before it is saved, so that no edit falls between the two. */
    for (size_t i = 0; ok && i < reversal->paths.count; i++) {
        struct span *span = (struct span *)(void *)reversal->spans.data + i;
        span->item = (struct restore_item){.path = reversal->paths.items[i], .wanted = span->first};
        restore_look(reversal->root, &span->item);
    }
    if (ok)
        index_refresh(reversal->index, reversal->root, &reversal->paths, others);
    ok = ok && plan(reversal, err);
    struct restore_item *items = (void *)reversal->items.data;
    const size_t count = reversal->items.length / sizeof(*items);
    if (ok && !reversal->request->dry_run)
        record_intent(reversal, items, count);
    if (!store_commit(store, err) || !ok)
        return false;
    if (reversal->request->dry_run) {
        for (size_t i = 0; i < count; i++)
            history_add_file(reversal->files, items[i].path, &items[i].current, &items[i].wanted);
        return true;
    }
    store_begin(store);
    ok = restore_items(reversal->index, reversal->root, items, count, reversal->kept, err);
    record_outcome(reversal, items, count, ok);
    return store_commit(store, err) && ok;
}

json_t *revert_run(struct index *index, const struct revert_request *request,
                   struct recording *running, struct error *err)
{
    if (!index_open(index, err))
        return NULL;
    AUTO_CLOSE int root = index_open_root(index);
    AUTO_JSON json_t *files = history_no_files();
    AUTO_JSON json_t *kept = json_array();
    AUTO_JSON json_t *reverted = json_array();
    struct reversal reversal = {
        .index = index,
        .request = request,
        .root = root,
        .recording = {.kind = request->redo ? "redo" : "undo", .command = ""},
        .files = files,
        .kept = kept,
        .reverted = reverted};
    const bool ok = root >= 0 ? run(&reversal, running, err)
                              : error_set(err, ERROR_EXECUTION,
                                          "%s cannot be opened (%s); make it a directory that you "
                                          "can read",
                                          index->workspace, strerror(errno));
    strv_free(&reversal.paths);
    buf_free(&reversal.spans);
    buf_free(&reversal.items);
    json_t *result =
        ok ? json_pack("{s:o, s:O, s:O, s:O}", "checkpoint", history_id(reversal.recording.id),
                       "reverted", reverted, "files", files, "kept", kept)
           : NULL;
    if (ok && !result)
        error_no_memory(err);
    return result;
}
