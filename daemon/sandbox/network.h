/* A sandbox's connections: its proxy, and the denials that the proxy and sbx-init report. */
#pragma once

#include "daemon/sandbox/sandbox.h"

/* Starts the proxy on the supervisor's listeners, if the rules call for one. */
bool sandbox_network_open(struct sandbox *sandbox, struct error *err);
void sandbox_network_close(struct sandbox *sandbox);

/* Gives a running proxy the hosts of a new generation now, for the commands that already run. What
 * needs a listener or a first authority waits for that generation's first command. */
void sandbox_network_widen(struct sandbox *sandbox);

/* Takes CONTROL_SOCKET, CONTROL_DENIED or CONTROL_ALLOWED. */
void sandbox_network_report(struct sandbox *sandbox, struct report *report);
