/* A real terminal emulator, on a server of the test's own. */
#pragma once

#include "tests/integration/harness.h"

#define tmux(...) tmux_run(ARGS(__VA_ARGS__))

/* Runs a tmux command, which must succeed, and returns what it printed. */
const char *tmux_run(const char *const *words);

/* Starts `command` in a window of 100 columns and 30 rows. */
void tmux_start(const char *command);

/* Types text, and then a named key such as "Enter" unless that is NULL. */
void tmux_type(const char *text, const char *key);

/* Waits until the screen shows `part`, and returns the screen, wrapped lines joined. */
const char *tmux_await(const char *part);
