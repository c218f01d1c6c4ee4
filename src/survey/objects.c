#include "src/survey/objects.h"

#include "src/os/fd.h"
#include "src/os/reading.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct object_id {
    unsigned char bytes[EVP_MAX_MD_SIZE];
    unsigned size;
};

/* Hashes `header` and then `content`. False if libcrypto does not offer the algorithm. */
static bool hash(const EVP_MD *algorithm, const void *header, size_t header_size,
                 const struct buf *content, struct object_id *id)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    const bool done = context && EVP_DigestInit_ex(context, algorithm, NULL) &&
                      EVP_DigestUpdate(context, header, header_size) &&
                      EVP_DigestUpdate(context, buf_text(content), content->length) &&
                      EVP_DigestFinal_ex(context, id->bytes, &id->size);
    EVP_MD_CTX_free(context);
    return done;
}

static uint32_t big_endian(const void *data)
{
    const unsigned char *bytes = data;
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static bool is_plain_file(const struct found *found)
{
    return found->kind == FILE_REGULAR && found_is_direct(found) && access(found->path, R_OK) == 0;
}

static bool find_loose(struct survey *survey, const struct found *objects,
                       const struct object_id *id, bool *held)
{
    AUTO_BUF struct buf name = {0};
    AUTO_FOUND struct found object = {0};
    for (unsigned i = 0; i < id->size; i++)
        buf_printf(&name, "%s%02x", i == 1 ? "/" : "", id->bytes[i]);
    if (!survey_find(survey, objects, buf_text(&name), &object))
        return false;
    *held |= !name.failed && is_plain_file(&object);
    return true;
}

/* A version 2 index is a signature, 256 running counts by first byte, and the sorted ids. */
static bool index_lists(int index, const struct object_id *id)
{
    static const unsigned char signature[] = {0xff, 't', 'O', 'c', 0, 0, 0, 2};
    unsigned char header[sizeof(signature) + 256 * sizeof(uint32_t)];
    if (pread(index, header, sizeof(header), 0) != (ssize_t)sizeof(header) ||
        memcmp(header, signature, sizeof(signature)) != 0)
        return false;
    const unsigned char *count = header + sizeof(signature) + id->bytes[0] * sizeof(uint32_t);
    uint64_t low = id->bytes[0] ? big_endian(count - sizeof(uint32_t)) : 0;
    for (uint64_t high = big_endian(count); low < high;) {
        const uint64_t middle = (low + high) / 2;
        unsigned char listed[EVP_MAX_MD_SIZE];
        if (pread(index, listed, id->size, (off_t)(sizeof(header) + middle * id->size)) !=
            (ssize_t)id->size)
            return false;
        const int order = memcmp(listed, id->bytes, id->size);
        if (order == 0)
            return true;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

/* An index counts only beside its pack. */
static bool pack_lists(int directory, const char *name, const struct object_id *ids, size_t count)
{
    const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    AUTO_BUF struct buf pack_name = {0};
    buf_printf(&pack_name, "%.*spack", (int)(strlen(name) - strlen("idx")), name);
    AUTO_CLOSE int index = openat(directory, name, flags);
    for (size_t i = 0; index >= 0 && i < count; i++) {
        if (index_lists(index, &ids[i])) {
            AUTO_CLOSE int pack = openat(directory, buf_text(&pack_name), flags);
            return pack >= 0;
        }
    }
    return false;
}

static bool find_packed(struct survey *survey, const struct found *objects,
                        const struct object_id *ids, size_t count, bool *held)
{
    AUTO_FOUND struct found packs = {0};
    if (!survey_find(survey, objects, "pack", &packs))
        return false;
    if (!found_is_directory(&packs) || !found_is_direct(&packs))
        return true;
    DIR *listing = survey_list(survey, packs.path);
    size_t entries = 0;
    size_t searched = 0;
    for (const struct dirent *entry; listing && !*held && searched < OBJECTS_PACKS_MAX &&
                                     entries++ < 8 * (size_t)OBJECTS_PACKS_MAX &&
                                     (entry = reading_next(listing, packs.path));) {
        const char *extension = strrchr(entry->d_name, '.');
        if (extension && strcmp(extension, ".idx") == 0) {
            searched++;
            *held = pack_lists(dirfd(listing), entry->d_name, ids, count);
        }
    }
    if (listing)
        closedir(listing);
    return survey_spend(survey, searched);
}

/* Both object formats are tried, since an id of the wrong one matches nothing. */
bool objects_git_holds(struct survey *survey, const struct found *objects,
                       const struct buf *content, bool *held)
{
    const EVP_MD *const algorithms[] = {EVP_sha1(), EVP_sha256()};
    struct object_id ids[COUNT_OF(algorithms)];
    size_t count = 0;
    char header[32];
    const size_t size = (size_t)snprintf(header, sizeof(header), "blob %zu", content->length) + 1;
    for (size_t i = 0; i < COUNT_OF(algorithms); i++)
        count += hash(algorithms[i], header, size, content, &ids[count]);
    for (size_t i = 0; i < count && !*held; i++)
        if (!find_loose(survey, objects, &ids[i], held))
            return false;
    return *held || find_packed(survey, objects, ids, count, held);
}

/* Mercurial's usual encoding of a file's name in its store. Names that it encodes further, such as
 * very long ones, are not found. */
static void put_store_name(struct buf *out, const char *name)
{
    buf_puts(out, "data/");
    for (const char *at = name; *at; at++) {
        const unsigned char byte = (unsigned char)*at;
        const bool first = at == name || at[-1] == '/';
        if (byte == '_' || (byte >= 'A' && byte <= 'Z'))
            buf_printf(out, "_%c", byte == '_' ? byte : byte - 'A' + 'a');
        else if (byte < ' ' || byte >= '~' || strchr("\\:*?\"<>|", byte) ||
                 (first && (byte == '.' || byte == ' ')))
            buf_printf(out, "~%02x", byte);
        else
            buf_putc(out, *at);
    }
    buf_puts(out, ".i");
}

/* Offsets in an entry of a version 1 revlog. */
enum { DATA_LENGTH = 8, TEXT_LENGTH = 12, PARENTS = 24, NODE = 32, NODE_SIZE = 20, ENTRY = 64 };

/* A revision's id is the SHA-1 of its parents' ids, the lesser first, and its text. */
static bool is_revision(const char *const *entries, size_t number, const struct buf *content)
{
    static const char no_parent[NODE_SIZE];
    const char *parents[2];
    for (size_t i = 0; i < 2; i++) {
        const uint32_t parent = big_endian(entries[number] + PARENTS + i * sizeof(uint32_t));
        parents[i] = parent < number ? entries[parent] + NODE : no_parent;
    }
    const bool swapped = memcmp(parents[0], parents[1], NODE_SIZE) > 0;
    char header[2 * NODE_SIZE];
    memcpy(header, parents[swapped], NODE_SIZE);
    memcpy(header + NODE_SIZE, parents[!swapped], NODE_SIZE);
    struct object_id id;
    return big_endian(entries[number] + TEXT_LENGTH) == content->length &&
           hash(EVP_sha1(), header, sizeof(header), content, &id) &&
           memcmp(id.bytes, entries[number] + NODE, NODE_SIZE) == 0;
}

bool objects_mercurial_holds(struct survey *survey, const struct found *store, const char *name,
                             const struct buf *content, bool *held)
{
    AUTO_BUF struct buf path = {0};
    AUTO_BUF struct buf log = {0};
    AUTO_FOUND struct found file = {0};
    put_store_name(&path, name);
    if (!survey_find(survey, store, buf_text(&path), &file))
        return false;
    if (!is_plain_file(&file) ||
        !resolve_contents(survey->watch, &file, OBJECTS_REVLOG_MAX, &log) || log.length < ENTRY ||
        (big_endian(log.data) & 0xffff) != 1)
        return true;
    /* In a small revlog, each entry is followed by its data. */
    const bool is_inline = big_endian(log.data) & 0x10000;
    AUTO_FREE const char **entries = calloc(log.length / ENTRY, sizeof(*entries));
    if (!entries)
        return error_no_memory(survey->err);
    size_t count = 0;
    for (uint64_t at = 0; at + ENTRY <= log.length;) {
        entries[count++] = log.data + at;
        at += ENTRY + (is_inline ? (uint64_t)big_endian(log.data + at + DATA_LENGTH) : 0);
    }
    for (size_t age = 0; age < min_size(count, OBJECTS_REVISIONS_MAX) && !*held; age++)
        *held = is_revision(entries, count - 1 - age, content);
    return survey_spend(survey, log.length / KIB);
}
