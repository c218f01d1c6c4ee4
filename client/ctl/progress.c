/* Waits for the daemon's answer, with a progress line on the terminal. */
#include "client/ctl/progress.h"

#include "client/ctl/show.h"
#include "client/ctl/terminal.h"
#include "client/lib/clock.h"
#include "client/lib/failure.h"
#include "src/os/fd.h"

#include <unistd.h>

enum { SILENT_MS = 500, REDRAW_MS = 100 };

/* Replaces the line with `text`. `*width` is the longest that it has been. Spaces erase the rest,
 * which works on any terminal. */
static void draw(const char *text, int *width)
{
    AUTO_BUF struct buf line = {0};
    buf_printf(&line, "\r%-*s\r", *width, text);
    if (line.failed)
        return;
    *width = (int)line.length - 2;
    fd_write_all(STDERR_FILENO, line.data, line.length);
}

json_t *progress_call(struct sbx_client *client, const char *method, const json_t *params,
                      const char *activity, struct sbx_error *error)
{
    if (!activity || !isatty(STDERR_FILENO))
        return ctl_call(client, method, params, error);
    const int64_t start = clock_now_ms();
    const struct sbx_event *event = NULL;
    int width = 0;
    int got = ctl_send(client, method, params, error) < 0 ? -1 : 0;
    while (got == 0 || (got > 0 && event->kind != SBX_EVENT_RESULT && !event->error)) {
        const int64_t elapsed = clock_now_ms() - start;
        if (elapsed > SILENT_MS && terminal_in_foreground(STDERR_FILENO)) {
            AUTO_BUF struct buf text = {0};
            buf_printf(&text, "sbxctl: %s... ", activity);
            show_duration(&text, elapsed);
            draw(buf_text(&text), &width);
        }
        got = sbx_next(client, REDRAW_MS, &event, error);
    }
    if (width > 0)
        draw("", &width);
    if (got > 0 && event->error)
        *error = *event->error;
    if (got < 0 || event->error)
        return NULL;
    json_t *result = json_loads(event->json, JSON_ALLOW_NUL, NULL);
    if (!result)
        failure_no_memory(error);
    return result;
}
