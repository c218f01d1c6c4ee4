#include "src/net/request-path.h"

#include "src/base/text.h"

#define ENCODED_SLASH '\1'
#define ANY_IN_SEGMENT '\2'
#define ANY_REST '\3'

int request_path_next(struct span *text)
{
    const unsigned char first = (unsigned char)text->data[0];
    *text = span_from(*text, 1);
    if (first != '%')
        return first;
    if (text->length < 2 || span_hex_digit(text->data[0]) < 0 || span_hex_digit(text->data[1]) < 0)
        return -1;
    const int byte = span_hex_digit(text->data[0]) * 16 + span_hex_digit(text->data[1]);
    *text = span_from(*text, 2);
    return byte;
}

static const char *check_byte(int byte)
{
    if (byte < 0)
        return "its path has a % without two hexadecimal digits";
    if (byte < ' ' || byte == 0x7f)
        return "its path has a control character";
    if (byte == '\\')
        return "its path has a backslash, which some servers take for a slash";
    if (byte == ';' || byte == '?' || byte == '#')
        return "its path has a semicolon, a question mark or a #, where some servers end it";
    return NULL;
}

static const char *check_decoded(const char *text, size_t length)
{
    for (const char *at = strchr(text, '%'); at; at = strchr(at + 1, '%'))
        if (span_lower(at[1]) == 'u' || (span_hex_digit(at[1]) >= 0 && span_hex_digit(at[2]) >= 0))
            return "its path is encoded twice";
    uint32_t character = 0;
    for (size_t at = 0, size = 0; at < length; at += size)
        if (!(size = text_decode(text + at, length - at, &character)))
            return "its path is not UTF-8";
    for (struct span rest = span_of(text + 1); rest.length > 0;) {
        const struct span segment = span_cut(&rest, (const char[]){'/', ENCODED_SLASH, '\0'});
        if (span_while(segment, ". ") == segment.length)
            return "its path has an empty segment, or one of only dots";
    }
    return NULL;
}

static const char *parse(struct span text, bool wildcards, struct request_path *path)
{
    if (text.length == 0)
        text = span_of("/");
    if (text.data[0] != '/')
        return "its path does not begin with a slash";
    if (text.length > REQUEST_PATH_MAX)
        return "its path is longer than 8 KiB";
    size_t length = 0;
    bool in_scope = false;
    for (int previous = 0; text.length > 0;) {
        const bool encoded = text.data[0] == '%';
        int byte = request_path_next(&text);
        const char *problem = check_byte(byte);
        if (problem)
            return problem;
        /* To npm's registries, @scope%2Fname and @scope/name are one package. */
        if (byte == '/' && encoded && !in_scope)
            byte = ENCODED_SLASH;
        else if (byte == '*' && wildcards && !encoded)
            byte = text.length > 0 ? ANY_IN_SEGMENT : ANY_REST;
        in_scope = previous == '/' ? byte == '@' : in_scope && byte != '/';
        previous = byte;
        path->text[length++] = (char)byte;
    }
    path->text[length] = '\0';
    return check_decoded(path->text, length);
}

const char *request_path_parse(struct span text, struct request_path *path)
{
    return parse(text, false, path);
}

const char *request_path_parse_pattern(struct span text, struct request_path *pattern)
{
    return parse(text, true, pattern);
}

/* `slash` is what an encoded slash is read as. */
static char read_as(char c, char slash)
{
    return (char)(c == ENCODED_SLASH ? slash : c);
}

static bool matches(const char *pattern, const char *path, char slash)
{
    /* After a mismatch, the latest wildcard takes one more character. */
    const char *after_wildcard = NULL, *taken = NULL;
    while (*pattern != ANY_REST && (*pattern || *path)) {
        if (*pattern == ANY_IN_SEGMENT) {
            after_wildcard = ++pattern;
            taken = path;
        } else if (read_as(*pattern, slash) == read_as(*path, slash)) {
            pattern++;
            path++;
        } else if (taken && *taken && *taken != ANY_REST && read_as(*taken, slash) != '/') {
            pattern = after_wildcard;
            path = ++taken;
        } else {
            return false;
        }
    }
    return true;
}

bool request_path_matches(const struct request_path *pattern, const struct request_path *path)
{
    return matches(pattern->text, path->text, '/') &&
           matches(pattern->text, path->text, ENCODED_SLASH);
}

void request_path_write(const struct request_path *path, size_t limit, struct buf *out)
{
    const size_t start = out->length;
    size_t segment = start; /* the start of the last segment that begins within the limit */
    for (const char *at = path->text; *at && out->length - start <= limit; at++) {
        const char c = span_lower(*at);
        if (c == ANY_IN_SEGMENT || c == ANY_REST)
            buf_putc(out, '*');
        else if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || strchr("/-._~@+=,:", c))
            buf_putc(out, *at);
        else
            buf_printf(out, "%%%02X", (unsigned char)read_as(*at, '/'));
        if (c == '/' && out->length - start < limit)
            segment = out->length;
    }
    if (out->length - start > limit) {
        buf_truncate(out, segment);
        buf_putc(out, '*');
    }
}
