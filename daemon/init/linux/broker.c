/* Receives the seccomp filter's notifications on a pool of threads, and reports denials. */
#include "daemon/init/linux/broker.h"

#include "daemon/init/control.h"
#include "src/base/text.h"
#include "src/os/fd.h"
#include "src/os/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define THREADS_MAX 256
#define THREAD_STACK (256 * KIB)
/* SECCOMP_IOCTL_NOTIF_SET_FLAGS with SYNC_WAKE_UP, from Linux 6.6: answer on the caller's CPU. */
#define SET_FLAGS SECCOMP_IOW(4, __u64)

static struct {
    const struct settings *settings;
    void (*answer)(const struct intercepted *call);
    int listener;
    sem_t listening;
    pthread_mutex_t lock;
    unsigned threads, available;
    uint64_t reported[64]; /* hashes of recent denials */
    size_t next_report;
} broker = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool retire_if_spare(void)
{
    pthread_mutex_lock(&broker.lock);
    const bool spare = broker.available > 2;
    broker.available -= spare;
    broker.threads -= spare;
    pthread_mutex_unlock(&broker.lock);
    return spare;
}

static void *serve(void *unused)
{
    while (sem_wait(&broker.listening) != 0)
        continue;
    sem_post(&broker.listening);
    do {
        struct intercepted call = {.settings = broker.settings, .listener = broker.listener};
        if (ioctl(broker.listener, SECCOMP_IOCTL_NOTIF_RECV, &call.notice) == 0)
            broker.answer(&call);
        else if (errno != EINTR && errno != ENOENT)
            fail_setup("cannot receive a seccomp notification");
    } while (!retire_if_spare());
    return unused;
}

/* Call with the lock held, or before there are threads. */
static bool add_thread(void)
{
    const bool added = broker.threads < THREADS_MAX && thread_start(serve, NULL, THREAD_STACK);
    broker.threads += added;
    broker.available += added;
    return added;
}

void broker_start(const struct settings *settings, void (*answer)(const struct intercepted *call))
{
    broker.answer = answer;
    broker.settings = settings;
    if (sem_init(&broker.listening, 0, 0) != 0 || !add_thread())
        fail_setup("cannot start the socket broker");
}

void broker_listen(int listener)
{
    ioctl(listener, SET_FLAGS, 1);
    broker.listener = listener;
    sem_post(&broker.listening);
}

bool broker_pending(const struct intercepted *call)
{
    return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->notice.id) == 0;
}

bool broker_begin_blocking(void)
{
    pthread_mutex_lock(&broker.lock);
    const bool covered = broker.available > 1 || add_thread();
    broker.available -= covered;
    pthread_mutex_unlock(&broker.lock);
    return covered;
}

void broker_end_blocking(void)
{
    pthread_mutex_lock(&broker.lock);
    broker.available++;
    pthread_mutex_unlock(&broker.lock);
}

static void report(pid_t session, enum control_type type, enum denial_kind kind, const char *target)
{
    struct {
        struct control_denial denial;
        char target[CONTROL_REPORT_MAX - sizeof(struct control_denial)];
    } message;
    message.denial = (struct control_denial){(int32_t)kind, session};
    const size_t length = strnlen(target, sizeof(message.target));
    memcpy(message.target, target, length);
    uint64_t hash = (uint64_t)message.denial.session << 8 | kind;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)target[i]) * UINT64_C(0x100000001b3);

    pthread_mutex_lock(&broker.lock);
    size_t at = 0;
    while (at < COUNT_OF(broker.reported) && broker.reported[at] != hash)
        at++;
    const bool known = at < COUNT_OF(broker.reported);
    if (type == CONTROL_ALLOWED && known)
        broker.reported[at] = 0;
    /* Without a session, a repeat cannot be told from the next command's denial. */
    if (type == CONTROL_DENIED && !known && session != 0)
        broker.reported[broker.next_report++ % COUNT_OF(broker.reported)] = hash;
    pthread_mutex_unlock(&broker.lock);
    if (known == (type == CONTROL_ALLOWED))
        control_send(type, 0, &message, sizeof(message.denial) + length, NULL, 0);
}

void broker_denied(const struct intercepted *call, enum denial_kind kind, const char *target)
{
    report(getsid((pid_t)call->notice.pid), CONTROL_DENIED, kind, target);
}

void broker_denied_session(pid_t session, enum denial_kind kind, const char *target)
{
    report(session, CONTROL_DENIED, kind, target);
}

void broker_allowed(const struct intercepted *call, enum denial_kind kind, const char *target)
{
    report(getsid((pid_t)call->notice.pid), CONTROL_ALLOWED, kind, target);
}

bool broker_path(const struct intercepted *call, int directory, const char *path, char *out,
                 size_t size)
{
    static const char *const own[][2] = {
        {"/proc/self/", ""}, {"/proc/thread-self/", ""}, {"/dev/fd/", "fd/"}, {"/", "root/"}};
    char start[32] = "cwd/";
    if (directory != AT_FDCWD)
        snprintf(start, sizeof(start), "fd/%d/", directory);
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        if (text_starts_with(path, own[i][0])) {
            path += strlen(own[i][0]);
            snprintf(start, sizeof(start), "%s", own[i][1]);
            break;
        }
    }
    return (size_t)snprintf(out, size, "/proc/%u/%s%s", call->notice.pid, start, path) < size;
}

bool broker_path_of(int fd, char *out, size_t size)
{
    char name[32];
    snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
    const ssize_t length = readlink(name, out, size - 1);
    out[length < 0 ? 0 : length] = '\0';
    return length > 0;
}
