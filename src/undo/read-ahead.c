#include "src/undo/read-ahead.h"

#include "src/base/path.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "src/undo/contents.h"
#include "src/undo/index.h"

#include <pthread.h>
#include <stddef.h>
#include <unistd.h>

/* With these sizes a file always fits once the ring is half empty, even if it must wrap. */
#define RING_SIZE MIB
#define FILE_MAX (RING_SIZE / 4)

/* Positions in the ring count up for ever, and are taken modulo its size. */
struct slot {
    struct read_file file; /* its `data` is NULL if it was not read */
    size_t end;
};

struct read_ahead {
    int root;
    const struct strv *paths;
    pthread_t thread;
    size_t taken; /* slots, by the caller */

    pthread_mutex_t lock;
    pthread_cond_t changed; /* only one of the two threads can be waiting */
    size_t filled;          /* slots */
    size_t head, tail;      /* the part of the ring that is in use */
    bool stopping;

    char ring[RING_SIZE];
    struct slot slots[];
};

static bool is_half_empty(const struct read_ahead *ahead)
{
    return ahead->head - ahead->tail <= RING_SIZE / 2;
}

/* Waits for room in one piece. NULL if it is stopped meanwhile. */
static char *reserve(struct read_ahead *ahead, size_t size)
{
    pthread_mutex_lock(&ahead->lock);
    const size_t left = RING_SIZE - ahead->head % RING_SIZE;
    const size_t start = ahead->head + (size > left ? left : 0);
    while (start + size - ahead->tail > RING_SIZE && !ahead->stopping)
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    char *room = ahead->stopping ? NULL : ahead->ring + start % RING_SIZE;
    ahead->head = start + size;
    pthread_mutex_unlock(&ahead->lock);
    return room;
}

static void read_one(struct read_ahead *ahead, int directory, const char *name,
                     struct read_file *file)
{
    AUTO_CLOSE int fd = contents_open(directory, name, &file->info);
    if (fd < 0 || file->info.st_size > (off_t)FILE_MAX || file_changed_just_now(&file->info))
        return;
    const off_t size = file->info.st_size;
    char *data = reserve(ahead, (size_t)size);
    if (data && pread(fd, data, (size_t)size, 0) == size && fstat(fd, &file->info) == 0 &&
        file->info.st_size == size && contents_hash(data, (size_t)size, file->hash))
        file->data = data;
}

static bool are_siblings(const char *a, const char *b)
{
    const size_t length = (size_t)(path_name(a) - a);
    return (size_t)(path_name(b) - b) == length && memcmp(a, b, length) == 0;
}

static void *read_all(void *context)
{
    struct read_ahead *ahead = context;
    char *const *paths = ahead->paths->items;
    AUTO_CLOSE int directory = -1;
    bool stopping = false;
    for (size_t i = 0; i < ahead->paths->count && !stopping; i++) {
        if (i == 0 || !are_siblings(paths[i - 1], paths[i])) {
            fd_close(&directory);
            directory = index_open_parent(ahead->root, paths[i]);
        }
        ahead->slots[i].file.data = NULL;
        read_one(ahead, directory, path_name(paths[i]), &ahead->slots[i].file);
        pthread_mutex_lock(&ahead->lock);
        ahead->slots[ahead->filled++].end = ahead->head;
        stopping = ahead->stopping;
        pthread_mutex_unlock(&ahead->lock);
        pthread_cond_signal(&ahead->changed);
    }
    return NULL;
}

struct read_ahead *read_ahead_start(int root, const struct strv *paths)
{
    struct read_ahead *ahead =
        paths->count ? malloc(sizeof(*ahead) + paths->count * sizeof(struct slot)) : NULL;
    if (!ahead)
        return NULL;
    memset(ahead, 0, offsetof(struct read_ahead, ring));
    ahead->root = root;
    ahead->paths = paths;
    ahead->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    ahead->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    if (pthread_create(&ahead->thread, NULL, read_all, ahead) == 0)
        return ahead;
    free(ahead);
    return NULL;
}

const struct read_file *read_ahead_next(struct read_ahead *ahead)
{
    if (!ahead)
        return NULL;
    pthread_mutex_lock(&ahead->lock);
    if (ahead->taken > 0)
        ahead->tail = ahead->slots[ahead->taken - 1].end;
    /* Waking the reader for each file would cost more than reading it. */
    if (is_half_empty(ahead))
        pthread_cond_signal(&ahead->changed);
    while (ahead->filled == ahead->taken)
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    pthread_mutex_unlock(&ahead->lock);
    const struct read_file *file = &ahead->slots[ahead->taken++].file;
    return file->data ? file : NULL;
}

void read_ahead_stop(struct read_ahead **ahead)
{
    struct read_ahead *self = *ahead;
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
    *ahead = NULL;
}
