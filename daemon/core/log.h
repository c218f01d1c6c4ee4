/* The daemon's own messages, a line each on stderr. Jobs go to the audit log instead. */
#pragma once

#include "src/base/macro.h"

/* The journal's numbers. */
enum log_level { LOG_ERROR = 3, LOG_WARNING = 4, LOG_INFO = 6 };

/* Chooses the line format for what stderr is now. */
void log_start(void);

/* Escapes the text, which may hold a client's. */
void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);
