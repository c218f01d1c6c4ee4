#include "src/os/thread.h"

#include "src/base/macro.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#define THREADS_MAX 8
#define BATCH 256

bool thread_start(void *(*run)(void *context), void *context, size_t stack_size)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    if (stack_size)
        pthread_attr_setstacksize(&attributes, stack_size);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(&thread, &attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    errno = error;
    return !error;
}

struct shared_loop {
    atomic_size_t next;
    size_t count;
    void (*run)(void *context, size_t index);
    void *context;
};

static void *run_batches(void *context)
{
    struct shared_loop *loop = context;
    for (size_t first = 0; (first = atomic_fetch_add(&loop->next, BATCH)) < loop->count;)
        for (size_t i = first; i < min_size(first + BATCH, loop->count); i++)
            loop->run(loop->context, i);
    return NULL;
}

void thread_for_each(size_t count, void (*run)(void *context, size_t index), void *context)
{
    struct shared_loop loop = {.count = count, .run = run, .context = context};
    pthread_t others[THREADS_MAX - 1];
    const size_t wanted = min_size(count / BATCH / 4, COUNT_OF(others));
    size_t started = 0;
    while (started < wanted && (long)started + 1 < sysconf(_SC_NPROCESSORS_ONLN) &&
           pthread_create(&others[started], NULL, run_batches, &loop) == 0)
        started++;
    run_batches(&loop);
    while (started > 0)
        pthread_join(others[--started], NULL);
}
