/* Writes JSON in pieces, which jansson cannot, and escapes strings faster than it does. */
#include "proto/rpc-writer.h"

#include "proto/rpc.h"
#include "src/base/simd.h"

#include <string.h>

#define SLICE (8 * KIB)
#define VALUE_WEIGHT 64

static int append(const char *text, size_t length, void *context)
{
    struct buf *out = context;
    buf_append(out, text, length);
    return out->failed ? -1 : 0;
}

void rpc_write_whole(struct buf *out, const json_t *value)
{
    if (!value || json_dump_callback(value, append, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0)
        out->failed = true;
}

static void write_escaped(struct buf *out, const char *text, size_t length)
{
    char *room = buf_reserve(out, length * SIMD_ESCAPE_MAX + SIMD_SLACK);
    if (room)
        buf_commit(out, simd_best()->escape(room, text, length));
}

static void begin(struct rpc_writer *writer, json_t *value, struct buf *out)
{
    const char *opening = json_is_object(value)   ? "{"
                          : json_is_array(value)  ? "["
                          : json_is_string(value) ? "\""
                                                  : NULL;
    if (!opening || writer->depth == RPC_WRITER_DEPTH) {
        rpc_write_whole(out, value);
        return;
    }
    buf_puts(out, opening);
    writer->levels[writer->depth++] =
        (struct rpc_writer_level){.value = value, .member = json_object_iter(value)};
}

static void write_member(struct rpc_writer *writer, struct rpc_writer_level *level, struct buf *out)
{
    const char *key = json_object_iter_key(level->member);
    json_t *value = json_object_iter_value(level->member);
    level->member = json_object_iter_next(level->value, level->member);
    buf_puts(out, level->done++ ? ",\"" : "\"");
    write_escaped(out, key, strlen(key));
    buf_puts(out, "\":");
    if (strcmp(key, "id") == 0 && json_is_string(value))
        rpc_write_id(out, value);
    else
        begin(writer, value, out);
}

static void step(struct rpc_writer *writer, struct buf *out)
{
    struct rpc_writer_level *level = &writer->levels[writer->depth - 1];
    json_t *value = level->value;
    if (level->member) {
        write_member(writer, level, out);
    } else if (level->done < json_array_size(value)) {
        buf_puts(out, level->done ? "," : "");
        begin(writer, json_array_get(value, level->done++), out);
    } else if (level->done < json_string_length(value)) {
        const size_t length = min_size(json_string_length(value) - level->done, SLICE);
        write_escaped(out, json_string_value(value) + level->done, length);
        level->done += length;
    } else {
        buf_puts(out, json_is_object(value) ? "}" : json_is_array(value) ? "]" : "\"");
        writer->depth--;
    }
}

bool rpc_writer_next(struct rpc_writer *writer, struct buf *out, size_t size)
{
    const size_t end = out->length + size;
    if (writer->message)
        begin(writer, writer->message, out);
    writer->message = NULL;
    while (writer->depth > 0 && out->length < end && !out->failed)
        step(writer, out);
    return writer->depth == 0;
}

size_t rpc_weigh(json_t *value)
{
    size_t weight = VALUE_WEIGHT + json_string_length(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        weight += rpc_weigh(json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        weight +=
            VALUE_WEIGHT + strlen(json_object_iter_key(at)) + rpc_weigh(json_object_iter_value(at));
    return weight;
}
