/* Reads the daemon's messages and sends reports, with blocking calls. */
#include "daemon/init/control.h"

#include "src/os/fd.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static bool read_exactly(char *data, size_t length)
{
    while (length > 0) {
        const ssize_t got = read(CONTROL_FD, data, length);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return false;
        data += got;
        length -= (size_t)got;
    }
    return true;
}

bool control_receive(struct message *message)
{
    *message = (struct message){.fds = {-1, -1, -1}};
    char *header = (char *)&message->header;
    size_t count = COUNT_OF(message->fds);
    const ssize_t got =
        fd_receive(CONTROL_FD, header, sizeof(message->header), message->fds, &count);
    if (got <= 0 || !read_exactly(header + got, sizeof(message->header) - (size_t)got) ||
        message->header.length > CONTROL_MESSAGE_MAX)
        return false;
    message->payload = malloc((size_t)message->header.length + 1);
    if (!message->payload)
        return false;
    message->payload[message->header.length] = '\0';
    return read_exactly(message->payload, message->header.length);
}

bool message_take(struct message *message, void *out, size_t size)
{
    if (size > message->header.length - message->taken)
        return false;
    memcpy(out, message->payload + message->taken, size);
    message->taken += size;
    return true;
}

char **message_take_strings(struct message *message, size_t count)
{
    char **strings = calloc(count + 1, sizeof(*strings));
    for (size_t i = 0; strings && i < count; i++) {
        if (message->taken >= message->header.length) {
            free(strings);
            return NULL;
        }
        strings[i] = message->payload + message->taken;
        message->taken += strlen(strings[i]) + 1;
    }
    return strings;
}

void message_free(struct message *message)
{
    for (size_t i = 0; i < COUNT_OF(message->fds); i++)
        fd_close(&message->fds[i]);
    free(message->payload);
    message->payload = NULL;
}

void control_send(enum control_type type, uint32_t command, const void *payload, size_t length,
                  const int *fds, size_t count)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const struct control_header header = {type, command, (uint32_t)length};
    char message[sizeof(header) + CONTROL_REPORT_MAX];
    memcpy(message, &header, sizeof(header));
    if (length > 0)
        memcpy(message + sizeof(header), payload, length);
    length += sizeof(header);

    pthread_mutex_lock(&lock);
    ssize_t sent = 0;
    /* macOS does not wait for room for descriptors, even on a blocking socket. */
    while ((sent = fd_send(CONTROL_FD, message, length, fds, count)) < 0 && errno == EMSGSIZE)
        poll(&(struct pollfd){.fd = CONTROL_FD, .events = POLLOUT}, 1, -1);
    /* The daemon would wait for a lost report, so both sides are given end of file. */
    if (sent <= 0 || !fd_write_all(CONTROL_FD, message + sent, length - (size_t)sent))
        shutdown(CONTROL_FD, SHUT_RDWR);
    pthread_mutex_unlock(&lock);
}

void fail_setup(const char *what)
{
    fprintf(stderr, "sbx-init: %s: %s\n", what, strerror(errno));
    _exit(1);
}
