/* Decides on colour, and writes its escape sequences. */
#include "client/ctl/style.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool style_wanted(void)
{
    const char *forbidden = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(forbidden && *forbidden) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

void style_put(struct buf *out, bool colour, enum style style, const char *text)
{
    static const int codes[] = {[STYLE_BOLD] = 1,
                                [STYLE_RED] = 31,
                                [STYLE_GREEN] = 32,
                                [STYLE_YELLOW] = 33,
                                [STYLE_CYAN] = 36};
    if (colour && style != STYLE_PLAIN && *text)
        buf_printf(out, "\033[%dm%s\033[m", codes[style], text);
    else
        buf_puts(out, text);
}
