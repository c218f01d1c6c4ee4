#include "src/undo/store.h"

#include "src/base/path.h"
#include "src/base/sha256.h"
#include "src/os/fd.h"
#include "src/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/file.h>

#define VERSION 2
#define DATABASE "store.db"
#define BUSY_TIMEOUT_MS 1500

/* An entry is four columns: mode, content, hash and stamp. Paths are relative to the workspace, and
 * need not be UTF-8. A content is kept in pieces, so that none has to fit in memory. Running
 * this on a store of an older version upgrades it. */
static const char schema[] =
    "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
    "BEGIN IMMEDIATE;"
    "CREATE TABLE IF NOT EXISTS files (directory, name, mode, content, hash, stamp, mtime, links,"
    "  PRIMARY KEY (directory, name)) WITHOUT ROWID;"
    "CREATE INDEX IF NOT EXISTS pending ON files (mtime) WHERE content = 1;"
    "CREATE INDEX IF NOT EXISTS linked ON files (links) WHERE links > 1;"
    "CREATE TABLE IF NOT EXISTS pieces (hash, number, data, UNIQUE (hash, number));"
    "CREATE TABLE IF NOT EXISTS checkpoints (id INTEGER PRIMARY KEY AUTOINCREMENT, time, kind,"
    "  command, overlapped, undone_by);"
    "CREATE TABLE IF NOT EXISTS changes (checkpoint, path, old_mode, old_content, old_hash,"
    "  old_stamp, new_mode, new_content, new_hash, new_stamp, PRIMARY KEY (checkpoint, path))"
    "  WITHOUT ROWID;"
    "CREATE INDEX IF NOT EXISTS awaited ON changes (path) WHERE new_content = 1;"
    "CREATE TABLE IF NOT EXISTS unfinished (checkpoint, first);"
    "CREATE TABLE IF NOT EXISTS opened (path, mode);"
    "CREATE TABLE IF NOT EXISTS masks (path);"
    "PRAGMA user_version = 2; COMMIT";

/* Waiting for the disk would cost every command milliseconds. The log makes a kill or a full disk
 * safe without that, and each content is checked against its hash when it is read. */
static const char settings[] = "PRAGMA synchronous = OFF; PRAGMA cache_size = -1024;"
                               "PRAGMA journal_size_limit = 8388608; PRAGMA temp_store = MEMORY";

static void note(struct store *store, int code)
{
    if (!store->failure && code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE)
        store->failure = code;
}

static void bind_hash(struct store *store, sqlite3_stmt *statement, int place, const void *hash)
{
    note(store, sqlite3_bind_blob(statement, place, hash, ENTRY_HASH_SIZE, SQLITE_TRANSIENT));
}

static sqlite3_stmt *prepare(struct store *store, const char *sql)
{
    size_t i = 0;
    while (i + 1 < STORE_STATEMENTS_MAX && store->prepared[i].sql && store->prepared[i].sql != sql)
        i++;
    if (store->prepared[i].sql != sql) {
        sqlite3_finalize(store->prepared[i].statement);
        note(store, sqlite3_prepare_v2(store->db, sql, -1, &store->prepared[i].statement, NULL));
        store->prepared[i].sql = store->prepared[i].statement ? sql : NULL;
    }
    sqlite3_reset(store->prepared[i].statement);
    return store->prepared[i].statement;
}

sqlite3_stmt *store_query(struct store *store, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = store->failure ? NULL : prepare(store, sql);
    va_list arguments;
    va_start(arguments, types);
    for (int place = 1; statement && *types; types++, place++) {
        if (*types == 'i') {
            sqlite3_bind_int64(statement, place, va_arg(arguments, int64_t));
        } else if (*types == 't') {
            note(store, sqlite3_bind_text(statement, place, va_arg(arguments, const char *), -1,
                                          SQLITE_STATIC));
        } else if (*types == 'h') {
            bind_hash(store, statement, place, va_arg(arguments, const unsigned char *));
        } else if (*types == 'b') {
            const char *data = va_arg(arguments, const char *);
            note(store, sqlite3_bind_blob64(statement, place, data, va_arg(arguments, size_t),
                                            SQLITE_STATIC));
        } else {
            const struct entry *entry = va_arg(arguments, const struct entry *);
            sqlite3_bind_int64(statement, place++, entry->mode);
            sqlite3_bind_int64(statement, place++, entry->content);
            bind_hash(store, statement, place++, entry->hash);
            sqlite3_bind_int64(statement, place, entry->stamp);
        }
    }
    va_end(arguments);
    return statement;
}

bool store_next(struct store *store, sqlite3_stmt *rows)
{
    const int code = rows && !store->failure ? sqlite3_step(rows) : SQLITE_DONE;
    note(store, code);
    if (code != SQLITE_ROW)
        sqlite3_reset(rows);
    return code == SQLITE_ROW;
}

int64_t store_number(struct store *store, sqlite3_stmt *rows)
{
    const int64_t number = store_next(store, rows) ? sqlite3_column_int64(rows, 0) : 0;
    sqlite3_reset(rows);
    return number;
}

const char *store_text(sqlite3_stmt *rows, int column)
{
    const unsigned char *text = sqlite3_column_text(rows, column);
    return text ? (const char *)text : "";
}

struct entry store_entry(sqlite3_stmt *rows, int column)
{
    struct entry entry = {.mode = (uint32_t)sqlite3_column_int64(rows, column),
                          .content = (enum content)sqlite3_column_int(rows, column + 1),
                          .stamp = sqlite3_column_int64(rows, column + 3)};
    const void *hash = sqlite3_column_blob(rows, column + 2);
    if (hash && sqlite3_column_bytes(rows, column + 2) == ENTRY_HASH_SIZE)
        memcpy(entry.hash, hash, ENTRY_HASH_SIZE);
    return entry;
}

/* SQLite reports a read that failed with EIO as damage too. So damage needs a check that could read
 * the file, and that still finds it. */
static bool confirm_damage(struct store *store)
{
    int read_error = 0;
    store->failure = 0;
    const bool intact = store_number(
        store, store_query(store, "SELECT integrity_check = 'ok' FROM pragma_integrity_check", ""));
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_LAST_ERRNO, &read_error);
    return !intact && read_error != EIO &&
           (!store->failure || (store->failure & 0xff) == SQLITE_CORRUPT);
}

/* Closes the store if it is damaged, and removes it, so that the next use starts again. */
static bool report(struct store *store, struct error *err)
{
    const int code = store->failure & 0xff;
    const bool damaged = code == SQLITE_NOTADB || (code == SQLITE_CORRUPT && confirm_damage(store));
    error_format(err, ERROR_EXECUTION, "the undo store %s cannot be used (%s); %s",
                 store->directory, sqlite3_errstr(code),
                 damaged ? "it was removed, and starts empty" : "make room there, or try again");
    store->failure = 0;
    if (damaged) {
        file_remove_tree(store->directory);
        store_close(store);
    }
    return false;
}

void store_begin(struct store *store)
{
    store_run(store, "BEGIN IMMEDIATE", "");
}

bool store_commit(struct store *store, struct error *err)
{
    for (size_t i = 0; i < STORE_STATEMENTS_MAX && store->prepared[i].sql; i++)
        sqlite3_reset(store->prepared[i].statement);
    store_run(store, "COMMIT", "");
    if (!store->failure)
        return true;
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    return report(store, err);
}

char *store_directory(const char *state_dir, const char *workspace)
{
    char hash[SHA256_HEX_SIZE];
    struct buf path = {0};
    sha256_hex(workspace, strlen(workspace), hash);
    buf_printf(&path, "%s/undo/%.32s", state_dir, hash);
    return buf_take(&path);
}

static void connect_to(struct store *store, int flags)
{
    AUTO_FREE char *path = path_join(store->directory, DATABASE);
    note(store, path ? sqlite3_open_v2(path, &store->db,
                                       SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | flags, NULL)
                     : SQLITE_NOMEM);
    if (store->failure)
        return;
    sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS);
    note(store, sqlite3_exec(store->db, settings, NULL, NULL, NULL));
}

bool store_open(struct store *store, const char *state_dir, const char *workspace,
                struct error *err)
{
    *store = (struct store){.directory = store_directory(state_dir, workspace), .lock = -1};
    if (!store->directory)
        return error_no_memory(err);
    if (!file_make_directories(store->directory) ||
        (store->lock = open(store->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        flock(store->lock, LOCK_SH) != 0) {
        error_format(err, ERROR_EXECUTION,
                     "the undo store %s cannot be opened (%s); make room there", store->directory,
                     strerror(errno));
        store_close(store);
        return false;
    }
    futimens(store->lock, NULL); /* for pruning; a full disk may refuse it */
    connect_to(store, SQLITE_OPEN_CREATE);
    const int64_t version = store_number(store, store_query(store, "PRAGMA user_version", ""));
    if (!store->failure && version < VERSION)
        note(store, sqlite3_exec(store->db, schema, NULL, NULL, NULL));
    if (!store->failure && version <= VERSION)
        return true;
    if (store->failure)
        report(store, err);
    else
        error_format(err, ERROR_EXECUTION,
                     "the undo store %s was written by a newer sbx; upgrade, or remove it",
                     store->directory);
    store_close(store);
    return false;
}

void store_close(struct store *store)
{
    if (!store->directory)
        return;
    for (size_t i = 0; i < STORE_STATEMENTS_MAX; i++)
        sqlite3_finalize(store->prepared[i].statement);
    sqlite3_close(store->db);
    fd_close(&store->lock);
    free(store->directory);
    *store = (struct store){0};
}

bool store_has_history(const char *state_dir, const char *workspace)
{
    struct store store = {.directory = store_directory(state_dir, workspace), .lock = -1};
    if (!store.directory)
        return false;
    connect_to(&store, 0);
    const bool has = store_number(&store, store_query(&store, "SELECT 1 FROM checkpoints", ""));
    store_close(&store);
    return has;
}

uint64_t store_size(struct store *store)
{
    return (uint64_t)((store_number(store, store_query(store, "PRAGMA page_count", "")) -
                       store_number(store, store_query(store, "PRAGMA freelist_count", ""))) *
                      store_number(store, store_query(store, "PRAGMA page_size", "")));
}
