/* A sandbox's connections: its proxy, and the denials that the proxy and sbx-init report. */
#pragma once

#include "daemon/sandbox/sandbox.h"

/* Starts the proxy on the supervisor's listeners, if the rules call for one. */
bool sandbox_network_open(struct sandbox *sandbox, struct error *err);
void sandbox_network_close(struct sandbox *sandbox);

/* Takes CONTROL_SOCKET, CONTROL_DENIED or CONTROL_ALLOWED. */
void sandbox_network_report(struct sandbox *sandbox, struct report *report);
