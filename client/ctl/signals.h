/* Signals as something to read, so that a poll loop can wait for them. */
#pragma once

#include <stdbool.h>

struct caught {
    int number;
    bool from_terminal; /* typed, rather than sent by a process */
};

/* Catches those of the listed signals that the caller did not ignore, as nohup does. The list ends
 * with 0. Returns a descriptor that is readable once one has arrived, or -1 with errno set. */
int signals_catch(const int *numbers);

/* False when none is waiting. */
bool signals_next(struct caught *caught);

/* Lets a signal have its default effect. Returns if that was to stop, or nothing. */
void signals_suffer(int number);
