#include "src/undo/contents.h"

#include "src/os/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/evp.h>
#include <unistd.h>

#define PIECE_SIZE (512 * KIB)

bool contents_hash(const char *data, size_t size, unsigned char *hash)
{
    return EVP_Digest(data, size, hash, NULL, EVP_sha256(), NULL);
}

static void free_digest(EVP_MD_CTX **digest)
{
    EVP_MD_CTX_free(*digest);
}

#define AUTO_DIGEST CLEANUP(free_digest)

static EVP_MD_CTX *new_digest(void)
{
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    if (digest && EVP_DigestInit_ex(digest, EVP_sha256(), NULL))
        return digest;
    EVP_MD_CTX_free(digest);
    return NULL;
}

static bool digest_matches(EVP_MD_CTX *digest, const unsigned char *expected)
{
    unsigned char hash[ENTRY_HASH_SIZE];
    return EVP_DigestFinal_ex(digest, hash, NULL) && memcmp(hash, expected, sizeof(hash)) == 0;
}

/* False if the store has it already. */
static bool add_piece(struct store *store, const unsigned char *hash, size_t number,
                      const char *data, size_t length)
{
    store_run(store, "INSERT OR IGNORE INTO pieces VALUES (?, ?, ?)", "hib", hash, (int64_t)number,
              data, length);
    return sqlite3_changes(store->db) > 0;
}

/* Reads `size` bytes through `piece`, and hashes them. With `store`, also adds them under `hash`
 * and checks that they match it; without, sets `hash`. */
static bool read_pieces(int fd, size_t size, char *piece, unsigned char *hash, struct store *store)
{
    AUTO_DIGEST EVP_MD_CTX *digest = new_digest();
    for (size_t at = 0; digest && at < size; at += PIECE_SIZE) {
        const size_t length = min_size(size - at, PIECE_SIZE);
        if (pread(fd, piece, length, (off_t)at) != (ssize_t)length ||
            !EVP_DigestUpdate(digest, piece, length))
            return false;
        if (store)
            add_piece(store, hash, at / PIECE_SIZE, piece, length);
    }
    return digest &&
           (store ? digest_matches(digest, hash) : EVP_DigestFinal_ex(digest, hash, NULL));
}

static bool is_stored(struct store *store, const unsigned char *hash)
{
    return store_number(store,
                        store_query(store, "SELECT 1 FROM pieces WHERE hash = ?", "h", hash));
}

enum content contents_add(struct store *store, const char *data, size_t size,
                          const unsigned char *hash, uint64_t *room)
{
    if (size > *room)
        return is_stored(store, hash) ? CONTENT_SAVED : CONTENT_NO_SPACE;
    if (size > 0 && add_piece(store, hash, 0, data, size))
        *room -= size;
    return CONTENT_SAVED;
}

static enum content save_whole(struct store *store, const char *data, size_t size,
                               unsigned char *hash, uint64_t *room)
{
    return contents_hash(data, size, hash) ? contents_add(store, data, size, hash, room)
                                           : CONTENT_LATE;
}

static enum content save_file(struct store *store, int fd, size_t size, char *piece,
                              unsigned char *hash, uint64_t *room)
{
    if (size <= PIECE_SIZE)
        return pread(fd, piece, size, 0) == (ssize_t)size
                   ? save_whole(store, piece, size, hash, room)
                   : CONTENT_LATE;
    if (!read_pieces(fd, size, piece, hash, NULL))
        return CONTENT_LATE;
    if (is_stored(store, hash))
        return CONTENT_SAVED;
    if (size > *room)
        return CONTENT_NO_SPACE;
    *room -= size;
    if (read_pieces(fd, size, piece, hash, store))
        return CONTENT_SAVED;
    store_run(store, "DELETE FROM pieces WHERE hash = ?", "h", hash);
    return CONTENT_LATE;
}

int contents_open(int directory, const char *name, struct stat *info)
{
    AUTO_CLOSE int fd =
        openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd >= 0 && fstat(fd, info) == 0 && S_ISREG(info->st_mode) ? fd_take(&fd) : -1;
}

void contents_save(struct store *store, int directory, const char *name, struct entry *entry,
                   uint64_t *room)
{
    char text[PATH_MAX];
    struct stat info;
    entry->content = CONTENT_UNREADABLE;
    if (S_ISLNK(entry->mode)) {
        const ssize_t length = readlinkat(directory, name, text, sizeof(text));
        if (length > 0)
            entry->content = save_whole(store, text, (size_t)length, entry->hash, room);
        return;
    }
    AUTO_CLOSE int fd = contents_open(directory, name, &info);
    if (fd < 0)
        return;
    AUTO_FREE char *piece = malloc(min_size((size_t)info.st_size, PIECE_SIZE) + 1);
    if (piece)
        entry->content = save_file(store, fd, (size_t)info.st_size, piece, entry->hash, room);
}

bool contents_load(struct store *store, const struct entry *entry, uint64_t limit, int fd,
                   struct buf *out)
{
    AUTO_DIGEST EVP_MD_CTX *digest = new_digest();
    sqlite3_stmt *rows = store_query(
        store, "SELECT data FROM pieces WHERE hash = ? ORDER BY number", "h", entry->hash);
    while (digest && store_next(store, rows)) {
        const char *data = sqlite3_column_blob(rows, 0);
        const size_t length = (size_t)sqlite3_column_bytes(rows, 0);
        errno = EFBIG;
        if (length > limit || !EVP_DigestUpdate(digest, data, length) ||
            (fd >= 0 && !fd_write_all(fd, data, length))) {
            sqlite3_reset(rows);
            return false;
        }
        limit -= length;
        if (fd < 0)
            buf_append(out, data, length);
    }
    const bool whole = digest && digest_matches(digest, entry->hash) && (fd >= 0 || !out->failed);
    errno = EIO;
    return whole;
}
