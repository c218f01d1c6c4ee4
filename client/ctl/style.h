/* Colours for output to a terminal. */
#pragma once

#include "src/base/buf.h"

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_RED, STYLE_GREEN, STYLE_YELLOW, STYLE_CYAN };

/* Whether stdout is a terminal that can show colour, and NO_COLOR does not forbid it. */
bool style_wanted(void);

/* Appends `text`, which is escaped already, in `style` if `colour` is true. */
void style_put(struct buf *out, bool colour, enum style style, const char *text);
