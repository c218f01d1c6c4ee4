#include "tests/integration/harness/client.h"

#include "src/os/dirs.h"
#include "src/os/fd.h"
#include "tests/integration/harness/daemon.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define HEADER "Content-Length: "

/* A request, and the output that it has produced. */
struct exchange {
    const char *command;
    struct buf out, err;
    bool answered;
};

struct client {
    struct client *next;
    int fd;
    bool headers, ended;
    struct buf input; /* received, and not yet a whole frame */
    json_t *inbox;    /* frames not yet taken */
    struct exchange *exchanges;
    int last_id;
    int passed[16];
    size_t passed_count, passed_taken;
};

static struct client *clients;

int client_dial(const char *path)
{
    struct sockaddr_un address;
    struct error err;
    AUTO_CLOSE int fd = fd_socket(AF_UNIX, SOCK_STREAM);
    const bool connected = fd >= 0 && dirs_socket_address(path, &address, &err) &&
                           connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
    return connected ? fd_take(&fd) : -1;
}

struct client *client_open_at(const char *path)
{
    struct client *client = keep(calloc(1, sizeof(*client)));
    client->fd = client_dial(path);
    REQUIRE(client->fd >= 0 && fd_set_nonblocking(client->fd), "cannot connect to %s: %s", path,
            strerror(errno));
    client->inbox = keep_json(json_array());
    client->next = clients;
    clients = client;
    return client;
}

struct client *client_open(void)
{
    daemon_ensure();
    return client_open_at(fx.socket);
}

struct client *client_open_headers(void)
{
    struct client *client = client_open();
    client->headers = true;
    return client;
}

int client_fd(const struct client *client)
{
    return client->fd;
}

void client_close(struct client *client)
{
    fd_close(&client->fd);
}

void clients_release(void)
{
    for (; clients; clients = clients->next) {
        client_close(clients);
        buf_free(&clients->input);
        for (int i = 0; i < clients->last_id; i++) {
            buf_free(&clients->exchanges[i].out);
            buf_free(&clients->exchanges[i].err);
        }
        free(clients->exchanges);
    }
}

/* NULL for an id that client_request did not give out. */
static struct exchange *exchange_of(const struct client *client, json_int_t id)
{
    return id >= 1 && id <= client->last_id ? &client->exchanges[id - 1] : NULL;
}

static bool is_method(const json_t *frame, const char *method)
{
    const char *name = json_string_value(json_object_get(frame, "method"));
    return name && strcmp(name, method) == 0;
}

static void record(struct client *client, json_t *frame)
{
    json_array_append(client->inbox, frame);
    struct exchange *exchange = exchange_of(client, json_integer_value(at(frame, "id")));
    if (exchange)
        exchange->answered = true;
    exchange = exchange_of(client, json_integer_value(at(frame, "params.id")));
    if (!exchange || !is_method(frame, "output"))
        return;
    REQUIRE(!exchange->answered, "output followed the result: %.500s", dump(frame));
    const bool out = strcmp(text_at(frame, "params.stream"), "stdout") == 0;
    run_decode(out ? &exchange->out : &exchange->err, at(frame, "params.data"),
               at(frame, "params.encoding"));
}

/* The body of the frame at the start of `text`, or NULL while it is incomplete. */
static const char *frame_body(const struct client *client, const char *text, size_t available,
                              size_t *length)
{
    if (!client->headers) {
        const char *end = memchr(text, '\n', available);
        *length = end ? (size_t)(end - text) + 1 : 0;
        return end ? text : NULL;
    }
    REQUIRE(strncmp(text, HEADER, min_size(available, strlen(HEADER))) == 0,
            "a frame has no header: %.500s", text);
    const char *blank = strstr(text, "\r\n\r\n");
    if (!blank)
        return NULL;
    *length = strtoul(text + strlen(HEADER), NULL, 10);
    return (size_t)(blank + 4 - text) + *length <= available ? blank + 4 : NULL;
}

static void split_frames(struct client *client)
{
    const char *start = buf_text(&client->input), *end = start + client->input.length;
    const char *next = start;
    size_t length = 0;
    for (const char *body; (body = frame_body(client, next, (size_t)(end - next), &length));) {
        json_error_t error;
        json_t *frame = json_loadb(body, length, JSON_ALLOW_NUL, &error);
        REQUIRE(frame, "a frame is not JSON (%s): %.500s", error.text, body);
        record(client, keep_json(frame));
        next = body + length;
    }
    buf_consume(&client->input, (size_t)(next - start));
}

static const char *recent_frames(const struct client *client)
{
    const char *all = dump(client->inbox);
    return all + strlen(all) - min_size(strlen(all), 3000);
}

/* Waits for `events`, and reads if there is something to read. */
static void pump(struct client *client, short events, int64_t deadline, const char *awaited)
{
    REQUIRE(!client->ended, "the connection closed before %s; last frames: %s", awaited,
            recent_frames(client));
    REQUIRE(now_ms() < deadline, "gave up waiting for %s; last frames: %s", awaited,
            recent_frames(client));
    struct pollfd polled = {.fd = client->fd, .events = events};
    if (poll(&polled, 1, ms_until(deadline)) <= 0 || polled.revents == POLLOUT)
        return;
    char chunk[256 * KIB];
    size_t count = COUNT_OF(client->passed) - client->passed_count;
    const ssize_t got =
        fd_receive(client->fd, chunk, sizeof(chunk), client->passed + client->passed_count, &count);
    client->passed_count += count;
    client->ended = got == 0 || (got < 0 && errno != EAGAIN);
    if (got > 0) {
        buf_append(&client->input, chunk, (size_t)got);
        split_frames(client);
    }
}

void client_send_bytes(struct client *client, const void *data, size_t length)
{
    const int64_t deadline = now_ms() + PATIENCE_MS;
    for (size_t done = 0; done < length;) {
        const ssize_t sent = fd_send(client->fd, (const char *)data + done, length - done, NULL, 0);
        if (sent >= 0)
            done += (size_t)sent;
        else
            pump(client, POLLIN | POLLOUT, deadline, "a frame was sent");
    }
}

void client_send(struct client *client, const char *text)
{
    const char *frame =
        client->headers ? fmt(HEADER "%zu\r\n\r\n%s", strlen(text), text) : fmt("%s\n", text);
    client_send_bytes(client, frame, strlen(frame));
}

static void send_call(struct client *client, json_t *call, const char *method, const json_t *params)
{
    json_object_set_new(call, "method", json_string(method));
    if (params)
        json_object_set(call, "params", (json_t *)params);
    client_send(client, dump(call));
}

int client_request(struct client *client, const char *method, const json_t *params)
{
    const size_t count = (size_t)client->last_id + 1;
    struct exchange *exchanges = realloc(client->exchanges, count * sizeof(*exchanges));
    REQUIRE(exchanges, "out of memory");
    const json_t *command = at(params, "command");
    exchanges[count - 1] = (struct exchange){.command = command ? dump(command) : method};
    client->exchanges = exchanges;
    const int id = ++client->last_id;
    send_call(client, js("{'jsonrpc':'2.0','id':%d}", id), method, params);
    return id;
}

void client_notify(struct client *client, const char *method, const json_t *params)
{
    send_call(client, js("{'jsonrpc':'2.0'}"), method, params);
}

static json_t *take(struct client *client, size_t index)
{
    json_t *frame = json_array_get(client->inbox, index);
    json_array_remove(client->inbox, index);
    return frame;
}

json_t *client_next(struct client *client)
{
    const int64_t deadline = now_ms() + PATIENCE_MS;
    while (json_array_size(client->inbox) == 0 && !client->ended)
        pump(client, POLLIN, deadline, "a frame");
    return take(client, 0);
}

/* Takes the first frame like `pattern`, which can no longer come once `id` is answered. */
static json_t *take_match(struct client *client, int id, const json_t *pattern)
{
    const int64_t deadline = now_ms() + PATIENCE_MS;
    const char *awaited = dump(pattern);
    for (size_t i = 0;; i++) {
        while (i == json_array_size(client->inbox)) {
            REQUIRE(!client_answered(client, id), "answered without %s; last frames: %s", awaited,
                    recent_frames(client));
            pump(client, POLLIN, deadline, awaited);
        }
        if (matches(json_array_get(client->inbox, i), pattern))
            return take(client, i);
    }
}

json_t *client_response(struct client *client, int id)
{
    return take_match(client, id, js("{'jsonrpc':'2.0','id':%d}", id));
}

bool client_answered(const struct client *client, int id)
{
    const struct exchange *exchange = exchange_of(client, id);
    return exchange && exchange->answered;
}

json_t *client_call(struct client *client, const char *method, const json_t *params)
{
    return client_response(client, client_request(client, method, params));
}

json_t *client_result(struct client *client, const char *method, const json_t *params)
{
    const json_t *response = client_call(client, method, params);
    REQUIRE(at(response, "result"), "%s failed: %.3000s", method, dump(response));
    return at(response, "result");
}

json_t *client_event(struct client *client, int id, const char *method)
{
    return at(take_match(client, id, js("{'method':'%s','params':{'id':%d}}", method, id)),
              "params");
}

const char *client_await(struct client *client, int id, const char *part)
{
    const int64_t deadline = now_ms() + PATIENCE_MS;
    const struct exchange *exchange = exchange_of(client, id);
    REQUIRE(exchange, "no request has id %d", id);
    for (;; pump(client, POLLIN, deadline, part)) {
        if (strstr(buf_text(&exchange->out), part))
            return fmt("%s", buf_text(&exchange->out));
        if (strstr(buf_text(&exchange->err), part))
            return fmt("%s", buf_text(&exchange->err));
        REQUIRE(!exchange->answered, "no \"%s\" from %s", part,
                describe(client_finish(client, id)));
    }
}

struct run client_finish(struct client *client, int id)
{
    struct run run = run_from_response(client_response(client, id));
    const struct exchange *exchange = exchange_of(client, id);
    REQUIRE(exchange, "no request has id %d", id);
    run.command = exchange->command;
    if (!at(run.result, "stdout")) {
        run.out = buf_text(&exchange->out);
        run.out_length = exchange->out.length;
        run.err = buf_text(&exchange->err);
        run.err_length = exchange->err.length;
    }
    return run;
}

int client_take_descriptor(struct client *client)
{
    REQUIRE(client->passed_taken < client->passed_count, "no descriptor was received");
    return client->passed[client->passed_taken++];
}
