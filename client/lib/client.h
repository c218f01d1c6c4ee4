/* The fields of struct sbx_client, private to libsbx. */
#pragma once

#include "client/lib/failure.h"
#include "client/lib/liveness.h"
#include "proto/frame.h"
#include "src/base/list.h"

#include <jansson.h>

#define CLIENT_UNSENT_MAX (64 * MIB)
#define CLIENT_WRITE_MAX (4 * MIB)
#define CLIENT_FRAME_MAX (256 * MIB) /* two captured streams, with every byte escaped */
#define CLIENT_PASSED_MAX 128

/* A request that has no answer yet. */
struct pending {
    struct link link;
    int64_t id;
    bool has_exit_status;
    size_t pipe_count; /* descriptors that come with its `started` frame */
};

/* What became of the requests since the daemon's greeting. */
enum delivery {
    DELIVERY_NONE,     /* no byte has gone yet */
    DELIVERY_POSSIBLE, /* the daemon may have acted on one */
    DELIVERY_REFUSED,  /* it had gone before the first byte, or refused work as it was stopping */
};

struct sbx_client {
    int fd;
    int64_t last_id;
    struct link pending;
    struct liveness liveness;

    enum delivery delivery;
    struct buf unsent;
    size_t sent; /* bytes at the front of `unsent` that have gone */

    struct frame_reader reader;
    int passed[CLIENT_PASSED_MAX]; /* descriptors whose `started` frames are not yet read */
    size_t passed_count;

    /* The current event, and what it points into. */
    struct sbx_event event;
    struct sbx_error event_error;
    struct buf event_data;
    json_t *event_message;
    char *event_json;
};

/* Makes `client->event` from a frame. False when the connection is of no further use. */
bool event_decode(struct sbx_client *client, const char *frame, size_t length,
                  struct sbx_error *error);
void event_clear(struct sbx_client *client);
