#include "src/policy/gitlinks.h"

#include <stdint.h>
#include <string.h>

enum {
    SHA1_SIZE = 20,
    SHA256_SIZE = 32,
    TYPE_GITLINK = 016, /* the top four bits of a mode */
    FLAG_EXTENDED = 0x4000,
    FLAG_LENGTH = 0xfff, /* the name's, or this for any longer one */
    ENTRY_SIZE_MIN = 64,
};

/* Bytes that are yet to be read. Reading past their end sets `failed`, and gives zeros. */
struct input {
    const unsigned char *at;
    size_t left;
    bool failed;
};

static struct input take(struct input *in, uint64_t size)
{
    in->failed |= size > in->left;
    if (in->failed)
        return (struct input){.failed = true};
    const struct input part = {in->at, (size_t)size, false};
    in->at += size;
    in->left -= (size_t)size;
    return part;
}

static uint64_t take_number(struct input *in, size_t size)
{
    const struct input part = take(in, size);
    uint64_t number = 0;
    for (size_t i = 0; i < part.left; i++)
        number = number << 8 | part.at[i];
    return number;
}

static bool take_signature(struct input *in, const char *signature)
{
    const struct input part = take(in, 4);
    return part.left == 4 && memcmp(part.at, signature, 4) == 0;
}

/* Git's encoding of an offset: seven bits a byte, and one more for each byte that continues. */
static uint64_t take_offset(struct input *in)
{
    uint64_t byte = take_number(in, 1);
    uint64_t number = byte & 0x7f;
    while (byte & 0x80) {
        byte = take_number(in, 1);
        number = (number + 1) << 7 | (byte & 0x7f);
    }
    return number;
}

struct index {
    struct input in;
    size_t id_size;
    uint64_t version, count;
    struct buf name; /* of the latest entry */
};

static void index_free(struct index *index)
{
    buf_free(&index->name);
}

static struct index index_open(const struct buf *content, size_t id_size)
{
    struct index index = {.in = {(const unsigned char *)buf_text(content), content->length, false},
                          .id_size = id_size};
    const bool known = take_signature(&index.in, "DIRC");
    index.version = take_number(&index.in, 4);
    index.count = take_number(&index.in, 4);
    index.in.failed |= !known || index.version < 2 || index.version > 4 ||
                       index.count > content->length / ENTRY_SIZE_MIN;
    return index;
}

/* Reads an entry, and returns whether it is a gitlink. */
static bool index_next(struct index *index)
{
    struct input *in = &index->in;
    const size_t before = in->left;
    take(in, 24); /* the times, the device and the inode */
    const uint64_t mode = take_number(in, 4);
    take(in, 12 + index->id_size); /* the owner, the group, the size and the id */
    const uint64_t flags = take_number(in, 2);
    take(in, flags & FLAG_EXTENDED ? 2 : 0);
    /* In version 4, a name starts with what is left of the one before. */
    const uint64_t dropped = index->version == 4 ? take_offset(in) : index->name.length;
    in->failed |= dropped > index->name.length;
    if (in->failed)
        return false;
    const size_t length = strnlen((const char *)in->at, in->left);
    buf_truncate(&index->name, index->name.length - (size_t)dropped);
    buf_append(&index->name, in->at, length);
    take(in, length + 1);
    take(in, index->version == 4 ? 0 : (8 - (before - in->left) % 8) % 8);
    in->failed |= (flags & FLAG_LENGTH) != min_size(index->name.length, FLAG_LENGTH);
    return !in->failed && (mode >> 12 & 0xf) == TYPE_GITLINK;
}

static void add_path(struct index *index, struct buf *paths)
{
    index->in.failed |= paths->length + index->name.length >= GITLINKS_TEXT_MAX;
    if (!index->in.failed)
        buf_append(paths, buf_text(&index->name), index->name.length + 1);
}

/* Sets `mark` in each of the `count` bytes of `marks` whose bit is set in the EWAH bitmap. That is
 * a series of runs: a word that gives a bit, how many words repeat it and how many plain words
 * follow, and then those words. */
static void take_bitmap(struct input *in, unsigned char mark, unsigned char *marks, uint64_t count)
{
    take(in, 4); /* the number of bits */
    struct input words = take(in, 8 * take_number(in, 4));
    take(in, 4); /* where the last run starts */
    for (uint64_t at = 0; words.left > 0 && !words.failed && at < count;) {
        const uint64_t run = take_number(&words, 8);
        const uint64_t repeated = run >> 1 & UINT32_MAX;
        for (uint64_t i = 0; i < repeated + (run >> 33) && at < count; i++) {
            const uint64_t word = i >= repeated ? take_number(&words, 8) : run & 1 ? UINT64_MAX : 0;
            for (unsigned bit = 0; bit < 64 && at < count; bit++, at++)
                marks[at] |= word >> bit & 1 ? mark : 0;
        }
    }
    in->failed |= words.failed;
}

/* `link` says which entries of the shared index are deleted and which replaced. `replacements` has
 * a byte for each of the latter, which says whether it is a gitlink now. */
static bool add_shared(struct input *link, struct index *shared, const struct buf *replacements,
                       struct buf *paths)
{
    enum { DELETED = 1, REPLACED = 2 };
    if (shared->in.failed)
        return false;
    AUTO_FREE unsigned char *marks = calloc((size_t)shared->count + 1, 1);
    paths->failed |= !marks;
    if (!marks)
        return false;
    if (link->left > 0) {
        take_bitmap(link, DELETED, marks, shared->count);
        take_bitmap(link, REPLACED, marks, shared->count);
    }
    size_t replaced = 0;
    for (uint64_t i = 0; i < shared->count && !shared->in.failed; i++) {
        bool is_gitlink = index_next(shared);
        if (marks[i] & REPLACED)
            is_gitlink = replaced < replacements->length && replacements->data[replaced++];
        if (is_gitlink && !(marks[i] & DELETED))
            add_path(shared, paths);
    }
    paths->failed |= shared->name.failed;
    return !link->failed && !shared->in.failed && replaced == replacements->length;
}

static bool parse(const struct buf *content, size_t id_size, gitlinks_reader *read, void *context,
                  struct buf *paths)
{
    CLEANUP(index_free) struct index index = index_open(content, id_size);
    AUTO_BUF struct buf replacements = {0}; /* which have no name */
    buf_truncate(paths, 0);
    for (uint64_t i = 0; i < index.count && !index.in.failed; i++) {
        const bool is_gitlink = index_next(&index);
        if (index.name.length == 0)
            buf_putc(&replacements, (char)is_gitlink);
        else if (is_gitlink)
            add_path(&index, paths);
    }
    struct input link = {0};
    while (!index.in.failed && index.in.left > id_size) {
        const bool is_link = take_signature(&index.in, "link");
        const struct input extension = take(&index.in, take_number(&index.in, 4));
        link = is_link ? extension : link;
    }
    AUTO_BUF struct buf name = {0};
    bool is_split = false;
    buf_puts(&name, "sharedindex.");
    for (size_t i = 0; link.at && i < id_size; i++) {
        const unsigned byte = (unsigned)take_number(&link, 1);
        buf_printf(&name, "%02x", byte);
        is_split |= byte != 0;
    }
    paths->failed |= index.name.failed || replacements.failed || name.failed;
    if (paths->failed || index.in.failed || index.in.left != id_size || link.failed)
        return false;
    if (!is_split)
        return true;
    AUTO_BUF struct buf shared_content = {0};
    if (!read(context, name.data, &shared_content))
        return false;
    CLEANUP(index_free) struct index shared = index_open(&shared_content, id_size);
    return add_shared(&link, &shared, &replacements, paths) && !paths->failed;
}

/* An index does not say how long its ids are, but it adds up with only one length. */
bool gitlinks_parse(const struct buf *index, gitlinks_reader *read, void *context,
                    struct buf *paths)
{
    return parse(index, SHA1_SIZE, read, context, paths) ||
           parse(index, SHA256_SIZE, read, context, paths);
}
