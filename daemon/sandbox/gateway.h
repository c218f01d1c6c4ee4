/* What crosses a sandbox's edge besides its commands' streams: connections, and their refusals. */
#pragma once

#include "daemon/sandbox/sandbox.h"

/* Starts the proxy on the box's listeners, if the rules call for one. */
bool gateway_open(struct sandbox *sandbox, struct error *err);
void gateway_close(struct sandbox *sandbox);

/* Takes CONTROL_SOCKET, CONTROL_DENIED or CONTROL_ALLOWED. */
void gateway_report(struct sandbox *sandbox, struct report *report);
