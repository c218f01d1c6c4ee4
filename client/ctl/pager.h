/* Writes long output to stdout, through a pager when that is a terminal. */
#pragma once

#include "src/base/buf.h"

#include <sys/types.h>

/* A zeroed one is ready for use. The pager starts with the first output. */
struct pager {
    bool started;
    pid_t pid;  /* 0 when output goes straight to stdout */
    int input;  /* the pipe to `pid` */
    int status; /* of the writes so far */
};

/* False once nothing more can be written, as when the user has left the pager. */
bool pager_write(struct pager *pager, const struct buf *text);

/* Waits for the user to leave the pager. Returns the exit status. */
int pager_finish(struct pager *pager);
