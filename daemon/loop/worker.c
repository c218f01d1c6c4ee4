/* The pool of worker threads. */
#include "daemon/loop/worker.h"

#include "src/os/thread.h"

#include <pthread.h>
#include <uv.h>

#define WORKER_STACK (1 * MIB)

struct worker {
    struct link link;
    pthread_cond_t wake;
};

static struct {
    pthread_mutex_t lock;
    struct link waiting, finished;
    struct link sleepers; /* the last one in is woken first, since its caches are warm */
    unsigned threads;
    /* The rest belongs to the loop. */
    uv_async_t notice;
    struct link deferred;
    size_t outstanding, background;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool is_worker;

bool worker_is_current_thread(void)
{
    return is_worker;
}

static void *serve(void *unused)
{
    is_worker = true;
    struct worker self = {.wake = PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        struct link *link = list_pop(&pool.waiting);
        if (link) {
            struct work *work = CONTAINER_OF(link, struct work, link);
            pthread_mutex_unlock(&pool.lock);
            work->run(work);
            pthread_mutex_lock(&pool.lock);
            list_append(&pool.finished, link);
        }
        if (list_empty(&pool.waiting))
            list_append(&pool.sleepers, &self.link);
        if (link) {
            pthread_mutex_unlock(&pool.lock);
            uv_async_send(&pool.notice);
            pthread_mutex_lock(&pool.lock);
        }
        while (list_linked(&self.link))
            pthread_cond_wait(&self.wake, &pool.lock);
    }
    return unused;
}

static bool add_thread(void)
{
    const bool added = thread_start(serve, NULL, WORKER_STACK);
    pool.threads += added;
    return added;
}

static void dispatch(struct work *work)
{
    struct worker *sleeper = NULL;
    pthread_mutex_lock(&pool.lock);
    list_append(&pool.waiting, &work->link);
    if (!list_empty(&pool.sleepers)) {
        sleeper = CONTAINER_OF(pool.sleepers.prev, struct worker, link);
        list_remove(&sleeper->link);
    }
    pthread_mutex_unlock(&pool.lock);
    if (sleeper)
        pthread_cond_signal(&sleeper->wake);
    else if (pool.threads < WORKERS_MAX)
        add_thread();
}

static void dispatch_deferred(void)
{
    while (pool.background < WORKERS_BACKGROUND_MAX && !list_empty(&pool.deferred)) {
        pool.background++;
        dispatch(CONTAINER_OF(list_pop(&pool.deferred), struct work, link));
    }
}

static struct work *take_finished(void)
{
    pthread_mutex_lock(&pool.lock);
    struct link *link = list_pop(&pool.finished);
    pthread_mutex_unlock(&pool.lock);
    return link ? CONTAINER_OF(link, struct work, link) : NULL;
}

static void on_notice(uv_async_t *notice)
{
    /* Work that finishes meanwhile sends another notice. */
    (void)notice;
    struct work *work = NULL;
    for (size_t left = pool.outstanding; left > 0 && (work = take_finished()); left--) {
        pool.outstanding--;
        pool.background -= work->background;
        work->done(work);
    }
    dispatch_deferred();
}

bool worker_start(void)
{
    return uv_async_init(uv_default_loop(), &pool.notice, on_notice) == 0 && add_thread();
}

void worker_submit(struct work *work)
{
    ASSERT_ON_LOOP();
    assert(!list_linked(&work->link));
    pool.outstanding++;
    if (work->background) {
        list_append(&pool.deferred, &work->link);
        dispatch_deferred();
    } else {
        dispatch(work);
    }
}

bool worker_idle(void)
{
    return pool.outstanding == 0;
}
