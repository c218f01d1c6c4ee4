/* Decodes UTF-8, and repairs, escapes or quotes untrusted text. */
#include "src/base/text.h"

#include <string.h>

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

size_t text_decode(const char *data, size_t length, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)data;
    if (length == 0)
        return 0;
    if (bytes[0] < 0x80) {
        *character = bytes[0];
        return 1;
    }
    const size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || size > length)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return size;
}

void text_repair(struct buf *out, const char *text)
{
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t character = 0;
        const size_t size = text_decode(text, (size_t)(end - text), &character);
        if (size)
            buf_append(out, text, size);
        else
            buf_puts(out, "\xef\xbf\xbd");
        text += size ? size : 1;
    }
}

static bool is_invisible(uint32_t c)
{
    return (c >= 0x80 && c <= 0xa0) || c == 0xad || c == 0x61c || (c >= 0x200b && c <= 0x200f) ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2060 && c <= 0x206f) || c == 0xfeff ||
           (c >= 0xe0000 && c <= 0xe007f);
}

void text_escape(struct buf *out, const char *text)
{
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t c = 0;
        const size_t size = text_decode(text, (size_t)(end - text), &c);
        if (c == '\n' || c == '\r' || c == '\t')
            buf_puts(out, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
        else if (size == 0 || c < 0x20 || c == 0x7f)
            buf_printf(out, "\\x%02x", (unsigned char)*text);
        else if (is_invisible(c))
            buf_printf(out, "\\u{%x}", c);
        else
            buf_append(out, text, size);
        text += size ? size : 1;
    }
}

void text_quote(struct buf *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+./:,@%";
    if (*word && word[strspn(word, plain)] == '\0') {
        buf_puts(out, word);
        return;
    }
    buf_putc(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buf_puts(out, "'\\''");
        else
            buf_putc(out, *word);
    }
    buf_putc(out, '\'');
}
