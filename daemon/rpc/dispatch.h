/* From a frame to the methods that it calls. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct connection;

/* A frame that has been read, and is carried out a call at a time. Zeroed, there is none. */
struct dispatch {
    bool parsing;     /* a worker has it */
    json_t *messages; /* one, or the array of a batch */
    size_t weight;    /* of `messages`, if that is large or a batch */
    size_t next;
    struct batch *batch;
};

/* A connection that holds an intake slot has the frame parsed off the loop, and then gives up the
 * slot. */
void dispatch_frame(struct connection *connection, const char *frame, size_t length);

/* Makes the next call of the frame. False when there is none. */
bool dispatch_next(struct connection *connection);

/* Drops the calls that have not been made. */
void dispatch_end(struct dispatch *dispatch);
