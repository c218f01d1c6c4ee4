/* The caller's terminal. It is taken over only as far as the command turns out to need, so that
 * typing ahead works and several commands can share it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum terminal_hold {
    TERMINAL_UNTOUCHED,
    TERMINAL_DRAWING, /* output passes unchanged */
    TERMINAL_SILENT,  /* besides, typing is not echoed, though it is left unread */
    TERMINAL_RAW,     /* keys pass unchanged too */
};

struct terminal_extent {
    uint16_t rows, cols;
};

/* The size of the first standard stream that has one, else 24 by 80. */
struct terminal_extent terminal_extent(void);

/* False when job control would stop this process for reading `fd`. */
bool terminal_in_foreground(int fd);

/* Whether the terminal at `fd` puts a carriage return before each newline. */
bool terminal_adds_returns(int fd);

enum terminal_hold terminal_held(void);

/* Does nothing from the background, or when it is held that far already. From then on a fatal
 * signal restores it too. */
void terminal_take(int fd, enum terminal_hold hold);
void terminal_restore(void);

/* Call after being stopped, when the shell may have changed the settings or kept the terminal. */
void terminal_resume(void);
