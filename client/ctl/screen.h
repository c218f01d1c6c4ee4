/* Tracks the terminal modes that a command's output switches, so that they can be restored if it is
 * killed. Does no I/O. */
#pragma once

#include "src/base/buf.h"

/* Zeroed, it is a screen that nothing has been written to. */
struct screen {
    enum { SCREEN_TEXT, SCREEN_ESCAPE, SCREEN_CONTROL, SCREEN_PRIVATE } state;
    unsigned number;  /* being read */
    unsigned named;   /* modes that the current sequence names, a bit each */
    unsigned changed; /* modes that are not as a shell expects them */
    char last;
};

/* Notes the modes that the output switches: the alternate screen, the mouse and so on. Returns
 * whether it holds a line feed without a carriage return, which only a program that draws sends. */
bool screen_follow(struct screen *screen, const char *data, size_t length);

/* Whether a full-screen program has switched to the alternate screen. */
bool screen_is_alternate(const struct screen *screen);

/* Appends what switches those modes back. */
void screen_undo(const struct screen *screen, struct buf *out);

/* Appends the output without the carriage returns that the real terminal would add again. */
void screen_drop_returns(const char *data, size_t length, struct buf *out);
