#include "tests/bench/soak.h"

#include "src/os/fd.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

/* Far beyond any job's life: a survivor is still there to be found, but not for ever. */
#define LINGER_S 900

static char byte_at(uint64_t seed, enum stream stream, size_t offset)
{
    static const char text[] = "abcdefghijklmnopqrstuvwxyz \t\n\"\\\033";
    uint64_t mixed = (seed * 2 + stream) * 0x9e3779b97f4a7c15U + offset;
    mixed = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 32) * 0x94d049bb133111ebU;
    return (char)(seed % 2 ? (char)(mixed >> 56) : text[mixed >> 59]);
}

json_t *emitter_params(const struct emitter *emitter, const char *cwd)
{
    AUTO_STRV struct strv argv = {0};
    STRV_ADD(&argv, fixture.self, "--emit");
    const uint64_t numbers[EMITTER_ARGUMENTS] = {emitter->seed, emitter->length[0],
                                                 emitter->length[1], emitter->hangs,
                                                 emitter->leaves_child};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        strv_addf(&argv, "%" PRIu64, numbers[i]);
    return exec_params(cwd, json_texts(&argv));
}

void emitter_receive(struct emitter *emitter, const struct event *event)
{
    size_t *at = &emitter->received[event->stream];
    for (size_t i = 0; i < event->output.length; i++, ++*at)
        if (*at >= emitter->length[event->stream] ||
            event->output.data[i] != byte_at(emitter->seed, event->stream, *at))
            fixture_fail("job %" PRIu64 ": wrong byte at %zu of stream %d", emitter->seed, *at,
                         (int)event->stream);
}

void emitter_check_whole(const struct emitter *emitter, const json_t *result)
{
    exec_check(result);
    for (size_t stream = 0; stream < 2; stream++)
        if (emitter->received[stream] != emitter->length[stream])
            fixture_fail("job %" PRIu64 ": %zu bytes of %zu came on stream %zu", emitter->seed,
                         emitter->received[stream], emitter->length[stream], stream);
}

static bool emit(uint64_t seed, enum stream stream, size_t length)
{
    static char chunk[64 * KIB];
    for (size_t at = 0; at < length;) {
        const size_t size = min_size(length - at, 1 + (seed + at) * 7919 % sizeof(chunk));
        for (size_t i = 0; i < size; i++)
            chunk[i] = byte_at(seed, stream, at++);
        if (!fd_write_all(stream == STREAM_STDOUT ? STDOUT_FILENO : STDERR_FILENO, chunk, size))
            return false;
    }
    return true;
}

int emitter_main(char **arguments)
{
    uint64_t numbers[EMITTER_ARGUMENTS];
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = strtoull(arguments[i], NULL, 10);
    const struct emitter self = {numbers[0], {numbers[1], numbers[2]}, numbers[3], numbers[4], {0}};
    if (self.leaves_child && fork() == 0) {
        setsid();
        signal(SIGTERM, SIG_IGN);
        sleep(LINGER_S);
        _exit(EXIT_SUCCESS);
    }
    if (!emit(self.seed, STREAM_STDERR, self.length[STREAM_STDERR]) ||
        !emit(self.seed, STREAM_STDOUT, self.length[STREAM_STDOUT]))
        return EXIT_FAILURE;
    if (self.hangs)
        sleep(LINGER_S);
    return EXIT_SUCCESS;
}
