/* The commands that sbx-init supervises, from start to the report of their end. */
#pragma once

#include "daemon/init/control.h"
#include "daemon/init/settings.h"

/* Carries out CONTROL_RUN, CONTROL_SIGNAL, CONTROL_TERMINATE or CONTROL_KILL. */
void commands_handle(const struct settings *settings, struct message *message);

/* Reaps children and reports what is due. Returns the milliseconds until it must be called
 * again, or -1. */
int commands_advance(const struct settings *settings);

/* Kills every process of ours and waits, for a bounded time, until all are gone. */
void commands_destroy(const struct settings *settings);
