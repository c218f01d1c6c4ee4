/* Runs name look-ups on threads, and shares one answer among those who ask at the same time. */
#include "daemon/network/resolver.h"

#include "src/base/list.h"
#include "src/net/endpoint.h"
#include "src/os/thread.h"

#include <pthread.h>
#include <stdio.h>
#include <uv.h>

/* Over all sandboxes. Past THREADS_SHARED, only a sandbox that has no thread gets one. */
#define THREADS_SHARED 64
#define THREADS_MAX 640

struct resolver {
    uv_async_t async;
    void (*resolve)(const char *, struct answer *);
    struct link waiting, finished;
    struct link workers;
    size_t worker_count;
    bool closed; /* the handle has gone, so the last worker frees this */
};

struct worker {
    struct link link;
    struct resolver *resolver;
    char name[ENDPOINT_NAME_MAX + 1]; /* what it is looking up, or empty */
};

/* Stays in `waiting` while a worker has its name, so all who ask meanwhile share one answer. */
struct query {
    struct link link;
    struct waker waker;
    char name[ENDPOINT_NAME_MAX + 1];
    bool delivered;
    struct answer answer;
};

/* Guards the count below and every resolver's lists. It is never held during a look-up. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t all_workers;

static bool is_taken(const struct resolver *resolver, const char *name)
{
    LIST_EACH (worker, &resolver->workers, struct worker, link)
        if (strcmp(worker->name, name) == 0)
            return true;
    return false;
}

static bool take_name(struct worker *worker)
{
    worker->name[0] = '\0';
    LIST_EACH (query, &worker->resolver->waiting, struct query, link) {
        if (!is_taken(worker->resolver, query->name)) {
            memcpy(worker->name, query->name, sizeof(worker->name));
            return true;
        }
    }
    return false;
}

static void share_answer(const struct worker *worker, const struct answer *answer)
{
    struct resolver *resolver = worker->resolver;
    LIST_EACH (query, &resolver->waiting, struct query, link) {
        if (strcmp(query->name, worker->name) != 0)
            continue;
        query->answer = *answer;
        list_remove(&query->link);
        list_append(&resolver->finished, &query->link);
        uv_async_send(&resolver->async);
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct resolver *resolver = worker->resolver;
    pthread_mutex_lock(&lock);
    do {
        pthread_mutex_unlock(&lock);
        struct answer answer = {0};
        resolver->resolve(worker->name, &answer);
        pthread_mutex_lock(&lock);
        share_answer(worker, &answer);
    } while (take_name(worker));
    list_remove(&worker->link);
    free(worker);
    all_workers--;
    if (--resolver->worker_count == 0 && resolver->closed)
        free(resolver);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void add_worker(struct resolver *resolver, const char *name)
{
    if (resolver->worker_count == RESOLVER_THREADS_EACH ||
        all_workers >= (resolver->worker_count ? THREADS_SHARED : THREADS_MAX))
        return;
    struct worker *worker = calloc(1, sizeof(*worker));
    if (!worker)
        return;
    worker->resolver = resolver;
    snprintf(worker->name, sizeof(worker->name), "%s", name);
    if (!thread_start(work, worker, 0)) {
        free(worker);
        return;
    }
    list_append(&resolver->workers, &worker->link);
    resolver->worker_count++;
    all_workers++;
}

static void on_finished(uv_async_t *async)
{
    struct resolver *resolver = async->data;
    for (;;) {
        pthread_mutex_lock(&lock);
        struct link *link = list_pop(&resolver->finished);
        pthread_mutex_unlock(&lock);
        if (!link)
            return;
        struct query *query = CONTAINER_OF(link, struct query, link);
        query->delivered = true;
        waker_wake(query->waker);
    }
}

struct resolver *resolver_new(void (*resolve)(const char *, struct answer *))
{
    struct resolver *resolver = calloc(1, sizeof(*resolver));
    if (!resolver || uv_async_init(uv_default_loop(), &resolver->async, on_finished) != 0) {
        free(resolver);
        return NULL;
    }
    resolver->async.data = resolver;
    resolver->resolve = resolve;
    return resolver;
}

static void on_closed(uv_handle_t *handle)
{
    struct resolver *resolver = handle->data;
    pthread_mutex_lock(&lock);
    resolver->closed = true;
    if (resolver->worker_count == 0)
        free(resolver);
    pthread_mutex_unlock(&lock);
}

void resolver_close(struct resolver *resolver)
{
    if (resolver)
        uv_close((uv_handle_t *)&resolver->async, on_closed);
}

struct query *query_start(struct resolver *resolver, const char *name, struct waker waker)
{
    struct query *query = calloc(1, sizeof(*query));
    if (!query)
        return NULL;
    query->waker = waker;
    snprintf(query->name, sizeof(query->name), "%s", name);

    pthread_mutex_lock(&lock);
    if (!is_taken(resolver, name))
        add_worker(resolver, name);
    if (resolver->worker_count > 0) {
        list_append(&resolver->waiting, &query->link);
    } else {
        free(query);
        query = NULL;
    }
    pthread_mutex_unlock(&lock);
    return query;
}

const struct answer *query_answer(const struct query *query)
{
    return query->delivered ? &query->answer : NULL;
}

void query_release(struct query *query)
{
    if (!query)
        return;
    pthread_mutex_lock(&lock);
    list_remove(&query->link);
    pthread_mutex_unlock(&lock);
    free(query);
}
