/* Formats log lines for a terminal or the journal, and writes them without blocking. */
#include "daemon/core/log.h"

#include "src/base/text.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool to_journal;

void log_start(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat info;
    char own[48];
    if (!stream || fstat(STDERR_FILENO, &info) != 0)
        return;
    snprintf(own, sizeof(own), "%llu:%llu", (unsigned long long)info.st_dev,
             (unsigned long long)info.st_ino);
    to_journal = strcmp(stream, own) == 0;
}

void log_line(enum log_level level, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    AUTO_BUF struct buf line = {0};
    if (to_journal)
        buf_printf(&line, "<%d>", (int)level);
    else
        buf_puts(&line, "sbxd: ");
    text_escape(&line, text);
    buf_truncate(&line, min_size(line.length, 4 * KIB - 1));
    buf_putc(&line, '\n');
    /* A pipe that nobody reads must not stop the loop, so the line is dropped instead. */
    struct pollfd room = {.fd = STDERR_FILENO, .events = POLLOUT};
    const ssize_t written =
        poll(&room, 1, 0) != 0 ? write(STDERR_FILENO, buf_text(&line), line.length) : 0;
    (void)written;
}
