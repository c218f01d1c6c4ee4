/* Delivers signals through a descriptor, so that a poll loop can wait for them. */
#pragma once

#include <stdbool.h>

struct caught_signal {
    int number;
    bool from_terminal; /* typed, rather than sent by a process */
};

/* Catches the listed signals, except any that were inherited as ignored (as under nohup). The list
 * ends with 0, and must stay valid. Returns a descriptor that is readable once one has arrived, or
 * -1 with errno set. */
int signals_catch(const int *numbers);

/* False when none is waiting. */
bool signals_next(struct caught_signal *caught);

/* Gives those signals their default actions again, and raises any that is waiting. */
void signals_release(void);

/* Raises a signal with its default action. Returns only if that ignores it, or stops the process
 * until SIGCONT. */
void signals_raise_default(int number);
