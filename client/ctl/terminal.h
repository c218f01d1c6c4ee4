/* Controls the caller's terminal. Its settings are changed in steps, only as far as the command
 * turns out to need, so that typing ahead works and several commands can share it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum terminal_hold {
    TERMINAL_UNTOUCHED,
    TERMINAL_DRAWING, /* output passes unchanged */
    TERMINAL_SILENT,  /* also, typing is not echoed; it stays unread */
    TERMINAL_RAW,     /* keys pass unchanged too */
};

struct terminal_dimensions {
    uint16_t rows, cols;
};

/* The size of the first standard stream that has one, else 24 by 80. */
struct terminal_dimensions terminal_dimensions(void);

/* False when job control would stop this process for reading `fd`. */
bool terminal_in_foreground(int fd);

/* Whether the terminal at `fd` puts a carriage return before each newline. */
bool terminal_adds_returns(int fd);

enum terminal_hold terminal_held(void);

/* Changes the terminal's settings to `hold`. Does nothing in the background, or when they are at
 * that step or a later one. From then on a fatal signal restores the original settings. */
void terminal_take(int fd, enum terminal_hold hold);
void terminal_restore(void);

/* Call after being stopped, when the shell may have changed the settings or kept the terminal. */
void terminal_resume(void);
