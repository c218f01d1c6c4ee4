#include "daemon/init/link.h"

#include "src/base/fd.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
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

bool link_receive(struct order *order)
{
    *order = (struct order){.fds = {-1, -1, -1}};
    char *header = (char *)&order->header;
    size_t count = COUNT_OF(order->fds);
    const ssize_t got = fd_receive(CONTROL_FD, header, sizeof(order->header), order->fds, &count);
    if (got <= 0 || !read_exactly(header + got, sizeof(order->header) - (size_t)got) ||
        order->header.length > CONTROL_ORDER_MAX)
        return false;
    order->payload = malloc((size_t)order->header.length + 1);
    if (!order->payload)
        return false;
    order->payload[order->header.length] = '\0';
    return read_exactly(order->payload, order->header.length);
}

bool order_take(struct order *order, void *out, size_t size)
{
    if (size > order->header.length - order->taken)
        return false;
    memcpy(out, order->payload + order->taken, size);
    order->taken += size;
    return true;
}

char **order_take_strings(struct order *order, size_t count)
{
    char **strings = calloc(count + 1, sizeof(*strings));
    for (size_t i = 0; strings && i < count; i++) {
        if (order->taken >= order->header.length) {
            free(strings);
            return NULL;
        }
        strings[i] = order->payload + order->taken;
        order->taken += strlen(strings[i]) + 1;
    }
    return strings;
}

void order_free(struct order *order)
{
    for (size_t i = 0; i < COUNT_OF(order->fds); i++)
        fd_close(&order->fds[i]);
    free(order->payload);
    order->payload = NULL;
}

void link_send(enum control_type type, uint32_t command, const void *payload, size_t length,
               const int *fds, size_t count)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const struct control_header header = {type, command, (uint32_t)length};
    char message[sizeof(header) + CONTROL_REPORT_MAX];
    memcpy(message, &header, sizeof(header));
    if (length > 0)
        memcpy(message + sizeof(header), payload, length);
    length += sizeof(header);

    /* A failure means that the daemon is gone, which the main loop sees as end of file. */
    pthread_mutex_lock(&lock);
    const ssize_t sent = fd_send(CONTROL_FD, message, length, fds, count);
    if (sent > 0)
        fd_write_all(CONTROL_FD, message + sent, length - (size_t)sent);
    pthread_mutex_unlock(&lock);
}

void link_fail(const char *what)
{
    fprintf(stderr, "sbx-init: %s: %s\n", what, strerror(errno));
    _exit(1);
}
