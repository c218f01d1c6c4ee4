/* Splits incoming bytes into frames, and frames outgoing messages. */
#include "proto/frame.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define BOM "\xEF\xBB\xBF"
#define LENGTH_HEADER "Content-Length:"
#define OPENING LENGTH_HEADER " %zu\r\n\r\n"
#define TYPE_HEADER "Content-Type:"

struct span {
    const char *data;
    size_t length;
};

static struct span pending(const struct frame_reader *reader)
{
    return (struct span){buf_text(&reader->bytes) + reader->start,
                         reader->bytes.length - reader->start};
}

static void advance(struct frame_reader *reader, size_t length)
{
    reader->start += length;
    reader->scanned = 0;
}

static size_t limit_of(const struct frame_reader *reader)
{
    return reader->limit ? reader->limit : FRAME_MAX;
}

static struct span after(struct span text, size_t length)
{
    return (struct span){text.data + length, text.length - length};
}

/* Whether one of `text` and `word` is a prefix of the other, ignoring case. */
static bool agrees(struct span text, const char *word)
{
    return strncasecmp(text.data, word, min_size(text.length, strlen(word))) == 0;
}

static bool begins(struct span text, const char *word)
{
    return text.length >= strlen(word) && agrees(text, word);
}

static struct span without_bom(struct span text)
{
    const size_t length = strlen(BOM);
    return text.length >= length && memcmp(text.data, BOM, length) == 0 ? after(text, length)
                                                                        : text;
}

static struct span without_indent(struct span text)
{
    while (text.length && (*text.data == ' ' || *text.data == '\t' || *text.data == '\r'))
        text = after(text, 1);
    return text;
}

/* The length of the first pending line with its newline, or 0 if that has not arrived. */
static size_t find_line(struct frame_reader *reader)
{
    const struct span text = pending(reader);
    const char *end = memchr(text.data + reader->scanned, '\n', text.length - reader->scanned);
    reader->scanned = end ? (size_t)(end - text.data) : text.length;
    return end ? reader->scanned + 1 : 0;
}

static struct span take_line(struct frame_reader *reader, size_t length)
{
    struct span line = without_bom((struct span){pending(reader).data, length});
    advance(reader, length);
    if (line.length && line.data[line.length - 1] == '\n')
        line.length--;
    if (line.length && line.data[line.length - 1] == '\r')
        line.length--;
    return line;
}

static enum frame_status too_large(const struct frame_reader *reader, struct error *err)
{
    error_format(err, ERROR_LIMIT,
                 "a frame is over the limit of %zu bytes and was skipped; send large input in "
                 "several `write` calls",
                 limit_of(reader));
    return FRAME_SKIPPED;
}

static enum frame_status next_line(struct frame_reader *reader, bool at_end, struct span *frame,
                                   struct error *err)
{
    while (pending(reader).length) {
        const size_t found = find_line(reader);
        const size_t length = found ? found : pending(reader).length;
        if (reader->position == FRAME_SKIPPING) {
            advance(reader, length);
            reader->position = found ? FRAME_AT_START : FRAME_SKIPPING;
        } else if (found || at_end) {
            *frame = take_line(reader, length);
            if (frame->length > limit_of(reader))
                return too_large(reader, err);
            if (without_indent(*frame).length)
                return FRAME_READY;
        } else if (length > strlen(BOM "\r") && length - strlen(BOM "\r") > limit_of(reader)) {
            advance(reader, length);
            reader->position = FRAME_SKIPPING;
            return too_large(reader, err);
        } else {
            break;
        }
    }
    return FRAME_INCOMPLETE;
}

static bool parse_length(struct span text, size_t *value)
{
    text = without_indent(text);
    size_t digits = 0;
    for (*value = 0; digits < text.length && text.data[digits] >= '0' && text.data[digits] <= '9';
         digits++) {
        if (*value >= SIZE_MAX / 10)
            return false;
        *value = *value * 10 + (size_t)(text.data[digits] - '0');
    }
    return digits > 0 && without_indent(after(text, digits)).length == 0;
}

/* Takes in one line of the headers. Returns what is wrong with it, or NULL. */
static const char *read_header(struct frame_reader *reader, struct span line)
{
    if (line.length == 0) {
        if (reader->position != FRAME_HAS_LENGTH)
            return "a message has no Content-Length header";
        reader->position = FRAME_IN_BODY;
        return NULL;
    }
    if (!begins(line, LENGTH_HEADER)) {
        const bool named = line.data[0] != '{' && line.data[0] != '[';
        return named && memchr(line.data, ':', line.length) ? NULL : "a line is not a header";
    }
    if (reader->position == FRAME_HAS_LENGTH)
        return "a message has two Content-Length headers";
    reader->position = FRAME_HAS_LENGTH;
    return parse_length(after(line, strlen(LENGTH_HEADER)), &reader->declared)
               ? NULL
               : "Content-Length is not a number of bytes";
}

/* Reads as many header lines as have arrived. Returns what is wrong with them, or NULL. */
static const char *read_headers(struct frame_reader *reader)
{
    while (reader->position != FRAME_IN_BODY) {
        const size_t found = find_line(reader);
        if (reader->headers + reader->scanned > FRAME_HEADERS_MAX)
            return "a message's headers are over the limit of 8 KiB";
        if (!found)
            break;
        const struct span line = take_line(reader, found);
        if (reader->headers == 0 && without_indent(line).length == 0)
            continue;
        reader->headers += found;
        const char *fault = read_header(reader, line);
        if (fault)
            return fault;
    }
    return NULL;
}

static void end_message(struct frame_reader *reader)
{
    reader->headers = reader->declared = 0;
    reader->position = FRAME_AT_START;
}

static enum frame_status broken(const char *fault, struct error *err)
{
    error_format(err, ERROR_PARSE,
                 "%s; reconnect and send \"Content-Length: N\\r\\n\\r\\n\" then N bytes of JSON",
                 fault);
    return FRAME_BROKEN;
}

static enum frame_status next_message(struct frame_reader *reader, bool at_end, struct span *frame,
                                      struct error *err)
{
    if (reader->position == FRAME_SKIPPING) {
        const size_t length = min_size(reader->declared, pending(reader).length);
        advance(reader, length);
        reader->declared -= length;
        if (reader->declared)
            return FRAME_INCOMPLETE;
        end_message(reader);
    }
    const char *fault = read_headers(reader);
    if (fault)
        return broken(fault, err);
    if (reader->position == FRAME_IN_BODY && reader->declared > limit_of(reader)) {
        reader->position = FRAME_SKIPPING;
        return too_large(reader, err);
    }
    if (reader->position == FRAME_IN_BODY && pending(reader).length >= reader->declared) {
        *frame = without_bom((struct span){pending(reader).data, reader->declared});
        advance(reader, reader->declared);
        end_message(reader);
        return FRAME_READY;
    }
    if (at_end && (reader->headers || without_indent(pending(reader)).length))
        return broken("the input ended in the middle of a message", err);
    return FRAME_INCOMPLETE;
}

/* Chooses the framing from the first line that is not empty, once enough of it has arrived. */
static void detect(struct frame_reader *reader, bool at_end)
{
    for (;;) {
        const struct span raw = pending(reader), text = without_bom(raw);
        if (begins(text, "\n") || begins(text, "\r\n")) {
            take_line(reader, find_line(reader));
            continue;
        }
        const bool open = (raw.length < strlen(BOM) && agrees(raw, BOM)) || agrees(text, "\r\n") ||
                          agrees(text, LENGTH_HEADER) || agrees(text, TYPE_HEADER);
        if (begins(text, LENGTH_HEADER) || begins(text, TYPE_HEADER))
            reader->framing = FRAMING_HEADERS;
        else if (!open || at_end)
            reader->framing = FRAMING_LINES;
        return;
    }
}

enum frame_status frame_next(struct frame_reader *reader, bool at_end, const char **frame,
                             size_t *length, struct error *err)
{
    if (reader->framing == FRAMING_UNKNOWN)
        detect(reader, at_end);
    if (reader->framing == FRAMING_UNKNOWN)
        return FRAME_INCOMPLETE;
    struct span found = {0};
    const enum frame_status status = reader->framing == FRAMING_LINES
                                         ? next_line(reader, at_end, &found, err)
                                         : next_message(reader, at_end, &found, err);
    if (status == FRAME_READY) {
        *frame = found.data;
        *length = found.length;
    }
    return status;
}

char *frame_reserve(struct frame_reader *reader, size_t size)
{
    /* Compacts only when no more bytes would move than have been consumed, which keeps the total
     * time linear. */
    if (reader->start >= pending(reader).length) {
        buf_consume(&reader->bytes, reader->start);
        reader->start = 0;
    }
    char *room = buf_reserve(&reader->bytes, size);
    reader->bytes.failed = false;
    return room;
}

void frame_commit(struct frame_reader *reader, size_t used)
{
    if (used)
        buf_commit(&reader->bytes, used);
}

size_t frame_buffered(const struct frame_reader *reader)
{
    return pending(reader).length;
}

void frame_skip(struct frame_reader *reader)
{
    if (reader->framing == FRAMING_HEADERS)
        reader->declared -= pending(reader).length;
    advance(reader, pending(reader).length);
    reader->position = FRAME_SKIPPING;
}

bool frame_detach(struct frame_reader *reader, struct buf *returned)
{
    struct buf rest = {0};
    buf_append(&rest, pending(reader).data, pending(reader).length);
    if (rest.failed)
        return false;
    *returned = reader->bytes;
    reader->bytes = rest;
    reader->start = 0;
    return true;
}

void frame_trim(struct frame_reader *reader)
{
    if (pending(reader).length == 0) {
        buf_free(&reader->bytes);
        reader->start = 0;
    }
}

void frame_reader_free(struct frame_reader *reader)
{
    buf_free(&reader->bytes);
    *reader = (struct frame_reader){.framing = reader->framing, .limit = reader->limit};
}

void frame_put_opening(struct buf *out, enum framing framing, size_t length)
{
    if (framing == FRAMING_HEADERS)
        buf_printf(out, OPENING, length);
}

void frame_put_closing(struct buf *out, enum framing framing)
{
    if (framing != FRAMING_HEADERS)
        buf_putc(out, '\n');
}

size_t frame_begin(struct buf *out, enum framing framing)
{
    (void)framing;
    return out->length;
}

void frame_end(struct buf *out, enum framing framing, size_t begun)
{
    if (framing != FRAMING_HEADERS) {
        buf_putc(out, '\n');
        return;
    }
    char header[64];
    const size_t length = out->length - begun;
    const size_t size = (size_t)snprintf(header, sizeof header, OPENING, length);
    if (!buf_reserve(out, size))
        return;
    memmove(out->data + begun + size, out->data + begun, length);
    memcpy(out->data + begun, header, size);
    buf_commit(out, size);
}
