/* Java's properties files. */
#include "src/filter/internal.h"

#include <ctype.h>
#include <string.h>

#define BLANK " \t\f"

/* Joins the lines that end in a backslash. Returns the end of the last. */
static const char *read_line(const char *at, struct buf *line)
{
    buf_truncate(line, 0);
    while (*at != '\n') {
        if (at[0] != '\\') {
            buf_putc(line, *at++);
        } else if (at[1] != '\n') {
            buf_append(line, at, 2);
            at += 2;
        } else if (at[2]) {
            at += 2 + strspn(at + 2, BLANK);
        } else {
            at++;
        }
    }
    return at;
}

/* The value of four hexadecimal digits, or -1. */
static int read_code(const char *digits)
{
    int code = 0;
    for (size_t i = 0; i < 4; i++) {
        const int digit = tolower((unsigned char)digits[i]);
        if (!isxdigit(digit))
            return -1;
        code = code * 16 + (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return code;
}

/* Decodes each escape of a visible ASCII character, as in "https\://", so that the rule sees it.
 * The others stay, and the result is still a valid value. */
static bool simplify(const char *at, const char *end, struct buf *out)
{
    buf_truncate(out, 0);
    while (at < end) {
        const size_t length = at[0] != '\\' ? 1 : at[1] == 'u' ? 6 : 2;
        const int code = length == 6 ? read_code(at + 2) : (unsigned char)at[length - 1];
        if (code < 0)
            return false;
        if (code > ' ' && code < 0x7f && code != '\\' && (length != 2 || !strchr("tnrf", code)))
            buf_putc(out, (char)code);
        else
            buf_append(out, at, length);
        at += length;
    }
    return true;
}

bool filter_properties(const struct filter *filter)
{
    AUTO_BUF struct buf line = {0};
    AUTO_BUF struct buf key = {0};
    AUTO_BUF struct buf value = {0};
    AUTO_BUF struct buf kept = {0};
    for (const char *start = filter->text, *end; (end = strchr(start, '\n')); start = end + 1) {
        start += strspn(start, BLANK);
        if (strchr("\n#!", *start))
            continue;
        end = read_line(start, &line);
        if (line.failed)
            break;
        const char *text = buf_text(&line);
        const char *after = text;
        while (*after && !strchr(BLANK "=:", *after))
            after += *after == '\\' ? 2 : 1;
        const char *rest = after + strspn(after, BLANK);
        if (*rest == '=' || *rest == ':')
            rest += 1 + strspn(rest + 1, BLANK);
        if (!simplify(text, after, &key) || !simplify(rest, text + line.length, &value))
            return filter_fail(filter, start, "it has a bad \\u escape");
        /* A name without a value may be a line of a key that lost its backslashes. */
        if (value.length > 0 && !strpbrk(buf_text(&key), "=:#!") &&
            rule_keeps(filter, "", buf_text(&key), buf_text(&value), &kept))
            buf_printf(filter->out, "%s=%s\n", buf_text(&key), buf_text(&kept));
    }
    return !(line.failed || key.failed || value.failed) || filter_no_memory(filter);
}
