/* One workspace's undo store: a SQLite database in STATE/undo/HASH. store.c has the schema. One
 * thread at a time may use it. A failure sticks until the transaction ends, so callers check once.
 */
#pragma once

#include "src/base/error.h"
#include "src/policy/undo-settings.h"
#include "src/undo/entry.h"

#include <sqlite3.h>

#define STORE_STATEMENTS_MAX 48

struct store {
    sqlite3 *db; /* NULL while it is closed */
    char *directory;
    int lock; /* keeps other stores' pruning from removing this one */
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[STORE_STATEMENTS_MAX];
    int failure; /* SQLite's code for the first one, or 0 */
};

/* Where the store of a resolved workspace is, or would be. Allocated. */
char *store_directory(const char *state_dir, const char *workspace);

/* Opens it, or makes it. A damaged one is replaced by an empty one, which fails this call. */
bool store_open(struct store *store, const char *state_dir, const char *workspace,
                struct error *err);
void store_close(struct store *store);

/* Whether the workspace has a store with any checkpoint in it. */
bool store_has_history(const char *state_dir, const char *workspace);

void store_begin(struct store *store);

/* Commits, or after a failure rolls back and fills `err`. */
bool store_commit(struct store *store, struct error *err);

/* Starts a query. `sql` must be a literal. Each letter of `types` binds one argument: `i` an
 * int64_t, `t` a string, `h` a hash, `b` a pointer and a size_t, and `e` a struct entry *, which
 * takes four places. The strings must last until the last row. */
sqlite3_stmt *store_query(struct store *store, const char *sql, const char *types, ...);

/* Moves to the next row. False after the last, and after a failure. */
bool store_next(struct store *store, sqlite3_stmt *rows);

/* The first column of the first row, or 0. */
int64_t store_number(struct store *store, sqlite3_stmt *rows);

#define store_run(store, ...) ((void)store_number(store, store_query(store, __VA_ARGS__)))

/* Read the present row. An entry takes four columns. */
const char *store_text(sqlite3_stmt *rows, int column);
struct entry store_entry(sqlite3_stmt *rows, int column);

/* The bytes that it uses. */
uint64_t store_size(struct store *store);

/* Removes the checkpoints that are too old, then the oldest until it fits, and unused contents. */
void store_prune(struct store *store, const struct undo_settings *settings);

/* Removes the stores that nobody has open, if they are too old or together too large. */
void store_prune_others(const char *state_dir, const struct undo_settings *settings);
