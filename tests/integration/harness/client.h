/* A JSON-RPC client that shares no code with the product's. It reads only when asked to wait for
 * something, and keeps the other frames that arrive meanwhile. */
#pragma once

#include "tests/integration/harness/run.h"

struct client;

/* Connects to the fixture's daemon, with line or Content-Length framing. */
struct client *client_open(void);
struct client *client_open_headers(void);

/* Connects to a daemon that the test started elsewhere. */
struct client *client_open_at(const char *path);

/* A connected socket, or -1. */
int client_dial(const char *path);

int client_fd(const struct client *client);
void client_close(struct client *client);

/* Sends bytes as they are. Reads meanwhile if the socket is full, so it cannot deadlock. */
void client_send_bytes(struct client *client, const void *data, size_t length);

/* Sends `text` as one frame. */
void client_send(struct client *client, const char *text);

/* `params` may be NULL. A request returns its id, which counts from 1. */
int client_request(struct client *client, const char *method, const json_t *params);
void client_notify(struct client *client, const char *method, const json_t *params);

/* The oldest frame not yet taken; NULL once the daemon has closed the connection. */
json_t *client_next(struct client *client);

/* Waits for, and takes, the response to `id`. */
json_t *client_response(struct client *client, int id);

/* Whether the response has been received already. Does not read. */
bool client_answered(const struct client *client, int id);

/* A request and its whole response. */
json_t *client_call(struct client *client, const char *method, const json_t *params);

/* The same, but it must succeed. Returns the result. */
json_t *client_result(struct client *client, const char *method, const json_t *params);

/* Waits for, and takes, a notification about `id`, such as "started". Returns its params. */
json_t *client_event(struct client *client, int id, const char *method);

/* Waits until the stdout or stderr of `id` contains `part`, and returns that stream so far. */
const char *client_await(struct client *client, int id, const char *part);

/* Waits for the response to an exec, and returns it with all of its output. */
struct run client_finish(struct client *client, int id);

/* A descriptor that came with the frames so far, oldest first. */
int client_take_descriptor(struct client *client);

void clients_release(void);
