/* Starts one command in a session of its own. */
#pragma once

#include "daemon/init/control.h"
#include "daemon/init/settings.h"

#include <sys/stat.h>

struct launched {
    pid_t pid;
    int terminal; /* the master, or -1 */
    bool watch_input;
    struct stat input; /* what its stdin is, when that is watched */
};

/* A program that cannot be run still counts as started: it exits with 126 or 127. */
bool launch(const struct settings *settings, struct message *message, struct launched *out,
            struct control_failure *failure);
