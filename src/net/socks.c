/* Parses and writes SOCKS5 messages. */
#include "src/net/socks.h"

enum { TYPE_V4 = 1, TYPE_NAME = 3, TYPE_V6 = 4 };

static uint8_t byte_at(struct span data, size_t index)
{
    return (uint8_t)data.data[index];
}

/* Reads a length byte at `*at` and that many more. False when they have not all come. */
static bool read_counted(struct span data, size_t *at, struct span *text)
{
    if (*at >= data.length || byte_at(data, *at) >= data.length - *at)
        return false;
    *text = (struct span){data.data + *at + 1, byte_at(data, *at)};
    *at += 1 + text->length;
    return true;
}

ssize_t socks_parse_greeting(struct span data, struct socks_greeting *greeting)
{
    if (data.length > 0 && byte_at(data, 0) != SOCKS_VERSION)
        return -1;
    size_t at = 1;
    struct span methods;
    if (!read_counted(data, &at, &methods))
        return 0;
    greeting->anonymous = memchr(methods.data, SOCKS_ANONYMOUS, methods.length) != NULL;
    greeting->password = memchr(methods.data, SOCKS_PASSWORD, methods.length) != NULL;
    return (ssize_t)at;
}

ssize_t socks_parse_login(struct span data, struct span *password)
{
    if (data.length > 0 && byte_at(data, 0) != SOCKS_LOGIN_VERSION)
        return -1;
    size_t at = 1;
    struct span user;
    return read_counted(data, &at, &user) && read_counted(data, &at, password) ? (ssize_t)at : 0;
}

static struct endpoint read_address(uint8_t type, const char *bytes)
{
    struct address address;
    if (type == TYPE_V4)
        address = address_from_v4(bytes);
    else
        memcpy(address.bytes, bytes, sizeof(address.bytes));
    return endpoint_from_address(&address, 0);
}

ssize_t socks_parse_message(struct span data, struct socks_message *message)
{
    *message = (struct socks_message){.name = span_of("")};
    size_t at = 4;
    if (data.length < at)
        return 0;
    const uint8_t type = byte_at(data, 3);
    if (byte_at(data, 0) != SOCKS_VERSION ||
        (type != TYPE_V4 && type != TYPE_NAME && type != TYPE_V6))
        return -1;
    if (type != TYPE_NAME)
        at += type == TYPE_V4 ? 4 : 16;
    else if (!read_counted(data, &at, &message->name))
        return 0;
    if (data.length < at + 2)
        return 0;

    message->code = byte_at(data, 1);
    if (type == TYPE_NAME)
        message->problem = endpoint_parse_host(message->name, &message->target);
    else
        message->target = read_address(type, data.data + 4);
    message->target.port = (uint16_t)(byte_at(data, at) << 8 | byte_at(data, at + 1));
    if (!message->problem && message->target.port == 0)
        message->problem = "a port is a number from 1 to 65535";
    return (ssize_t)at + 2;
}

void socks_write_answer(struct buf *out, uint8_t version, uint8_t code)
{
    buf_append(out, (const uint8_t[]){version, code}, 2);
}

void socks_write_reply(struct buf *out, enum socks_reply reply)
{
    const uint8_t message[10] = {SOCKS_VERSION, (uint8_t)reply, 0, TYPE_V4};
    buf_append(out, message, sizeof(message));
}

static void write_counted(struct buf *out, const char *text)
{
    buf_putc(out, (char)strlen(text));
    buf_puts(out, text);
}

void socks_write_greeting(struct buf *out, const struct upstream *via)
{
    const uint8_t count = via->authenticates ? 2 : 1;
    buf_append(out, (const uint8_t[]){SOCKS_VERSION, count, SOCKS_ANONYMOUS, SOCKS_PASSWORD},
               2U + count);
}

void socks_write_login(struct buf *out, const struct upstream *via)
{
    buf_putc(out, SOCKS_LOGIN_VERSION);
    write_counted(out, via->user);
    write_counted(out, via->password);
}

void socks_write_connect(struct buf *out, const struct endpoint *target)
{
    buf_append(out, (const uint8_t[]){SOCKS_VERSION, SOCKS_CONNECT, 0}, 3);
    if (!target->literal) {
        buf_putc(out, TYPE_NAME);
        write_counted(out, target->host);
    } else if (address_is_v4(&target->address)) {
        buf_putc(out, TYPE_V4);
        buf_append(out, target->address.bytes + 12, 4);
    } else {
        buf_putc(out, TYPE_V6);
        buf_append(out, target->address.bytes, 16);
    }
    buf_append(out, (const uint8_t[]){(uint8_t)(target->port >> 8), (uint8_t)target->port}, 2);
}
