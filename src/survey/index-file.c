#include "src/survey/index-file.h"

#include "src/os/file.h"
#include "src/os/reading.h"
#include "src/policy/gitlinks.h"

#include <errno.h>
#include <jansson.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* Past this size, everything that is remembered is forgotten. */
#define KNOWN_BYTES_MAX (2 * MIB)
#define KNOWN_BYTES_EACH 256

static json_t *known; /* from an index's status to what gitlinks_parse made of it */
static size_t known_bytes;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool recall(const char *key, struct buf *paths)
{
    pthread_mutex_lock(&lock);
    const json_t *text = json_object_get(known, key);
    if (text)
        buf_append(paths, json_string_value(text), json_string_length(text));
    pthread_mutex_unlock(&lock);
    return text != NULL;
}

static void remember(const char *key, const struct buf *paths)
{
    pthread_mutex_lock(&lock);
    if (!known || known_bytes > KNOWN_BYTES_MAX) {
        json_decref(known);
        known = json_object();
        known_bytes = 0;
    }
    known_bytes += KNOWN_BYTES_EACH + paths->length;
    json_object_set_new(known, key, json_stringn_nocheck(buf_text(paths), paths->length));
    pthread_mutex_unlock(&lock);
}

struct source {
    const char *data;
    uint64_t bytes_read;
    unsigned files_read;
};

static bool read_file(void *context, const char *name, struct buf *content)
{
    struct source *source = context;
    AUTO_FREE char *path = reading_join(source->data, name);
    const bool ok = path && file_read_direct(path, INDEX_FILE_MAX, content);
    source->bytes_read += content->length;
    source->files_read++;
    return ok;
}

/* Git writes no other kind of path, but would follow one. */
static bool is_plain_path(const char *path)
{
    static const char *const odd_names[] = {"", ".", "..", ".git"};
    for (size_t length;; path += length + 1) {
        length = strcspn(path, "/");
        for (size_t i = 0; i < COUNT_OF(odd_names); i++)
            if (length == strlen(odd_names[i]) && strncmp(path, odd_names[i], length) == 0)
                return false;
        if (!path[length])
            return true;
    }
}

bool index_file_submodules(const char *data, struct strv *paths, uint64_t *bytes_read)
{
    struct source source = {.data = data};
    AUTO_FREE char *path = reading_join(data, "index");
    AUTO_BUF struct buf content = {0};
    AUTO_BUF struct buf text = {0};
    struct stat info;
    if (!path || !reading_stat(path, &info))
        return path && errno == ENOENT;
    char key[64];
    snprintf(key, sizeof(key), "%llx-%llx-%llx", (unsigned long long)info.st_dev,
             (unsigned long long)info.st_ino, (unsigned long long)file_stamp(&info));
    const bool is_settled = !file_changed_just_now(&info);
    bool ok = recall(key, &text);
    if (!ok) {
        ok = read_file(&source, "index", &content) &&
             gitlinks_parse(&content, read_file, &source, &text);
        *bytes_read += source.bytes_read;
        /* The shared part of a split index can change by itself. */
        if (ok && is_settled && source.files_read == 1)
            remember(key, &text);
    }
    bool all_plain = true;
    for (size_t at = 0; ok && at < text.length; at += strlen(text.data + at) + 1) {
        if (is_plain_path(text.data + at))
            strv_add(paths, text.data + at);
        else
            all_plain = false;
    }
    if (!text.failed && !paths->failed)
        return ok && all_plain;
    errno = ENOMEM;
    reading_note(path);
    return false;
}
