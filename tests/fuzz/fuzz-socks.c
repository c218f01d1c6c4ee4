/* Each message needs all of its bytes and no more, and a target is passed on unchanged. */
#include "src/net/socks.h"
#include "tests/fuzz/fuzz.h"

static ssize_t parse_greeting(struct span data)
{
    return socks_parse_greeting(data, &(struct socks_greeting){0});
}

static ssize_t parse_login(struct span data)
{
    return socks_parse_login(data, &(struct span){0});
}

static ssize_t parse_message(struct span data)
{
    struct socks_message message, again;
    const ssize_t length = socks_parse_message(data, &message);
    if (length <= 0 || message.problem)
        return length;
    AUTO_BUF struct buf out = {0};
    socks_write_connect(&out, &message.target);
    FUZZ_CHECK(socks_parse_message((struct span){out.data, out.length}, &again) ==
               (ssize_t)out.length);
    FUZZ_CHECK(!again.problem && strcmp(again.target.host, message.target.host) == 0 &&
               again.target.port == message.target.port);
    return length;
}

static void check(ssize_t (*parse)(struct span), struct span data)
{
    const ssize_t length = parse(data);
    if (length <= 0)
        return;
    FUZZ_CHECK((size_t)length <= data.length);
    FUZZ_CHECK(parse((struct span){data.data, (size_t)length}) == length);
    FUZZ_CHECK(parse((struct span){data.data, (size_t)length - 1}) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct span input = {(const char *)data, size};
    check(parse_greeting, input);
    check(parse_login, input);
    check(parse_message, input);
    return 0;
}
