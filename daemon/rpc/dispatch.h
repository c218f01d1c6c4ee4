/* From a frame to the methods that it calls. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct connection;

/* A batch that has been read, and is carried out a call at a time. Zeroed, there is none. */
struct dispatch {
    json_t *messages;
    size_t next;
    struct batch *batch;
};

void dispatch_frame(struct connection *connection, const char *frame, size_t length);

/* Makes the next call of a batch. False when there is none. */
bool dispatch_next(struct connection *connection);

/* Drops the calls that have not been made. */
void dispatch_end(struct dispatch *dispatch);
