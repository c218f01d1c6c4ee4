/* From a frame to the methods that it calls. */
#pragma once

#include "daemon/wire/connection.h"

void dispatch_frame(struct connection *connection, const char *frame, size_t length);
