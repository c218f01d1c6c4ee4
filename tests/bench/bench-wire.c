/* Reports the speed of each variant of the output path's loops, in GB/s of a command's output. */
#include "src/base/buf.h"
#include "src/base/simd.h"

#include <stdio.h>
#include <time.h>

/* Many different chunks, so that the branch predictor cannot learn where the lines end. */
#define CHUNK (64 * KIB)
#define CHUNKS 64
#define ROUNDS 15

typedef size_t converter(char *out, const char *in, size_t length);

static char scratch[CHUNK * SIMD_ESCAPE_MAX + SIMD_SLACK];
static const struct simd *current;

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Lines of 40 to 80 bytes, each starting with `prefix`. */
static void make_lines(struct buf *out, const char *prefix)
{
    while (out->length < CHUNK - 100) {
        const size_t end = out->length + 39 + (size_t)random() % 41;
        buf_puts(out, prefix);
        while (out->length < end)
            buf_putc(out, (char)('a' + random() % 26));
        buf_putc(out, '\n');
    }
}

static size_t validate(char *out, const char *in, size_t length)
{
    *out = current->is_text(in, length) ? 'y' : 'n';
    return 1;
}

/* Times `convert` on each chunk once it is in the cache, as after a read, and keeps the result. */
static void measure(converter *convert, struct buf chunks[CHUNKS], bool keep)
{
    double best = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        double total = 0;
        for (size_t i = 0; i < CHUNKS; i++) {
            current->is_text(chunks[i].data, chunks[i].length);
            const double start = seconds();
            const size_t length = convert(scratch, chunks[i].data, chunks[i].length);
            total += seconds() - start;
            if (keep && round == ROUNDS - 1) {
                buf_truncate(&chunks[i], 0);
                buf_append(&chunks[i], scratch, length);
            }
        }
        best = total < best ? total : best;
    }
    printf("%10.1f", CHUNKS * CHUNK / best / 1e9);
}

int main(void)
{
    static struct buf ascii[CHUNKS], mixed[CHUNKS];
    for (size_t i = 0; i < CHUNKS; i++) {
        make_lines(&ascii[i], "");
        make_lines(&mixed[i], "✓ é ");
    }
    puts("GB/s           ASCII     UTF-8    escape  unescape    base64  unbase64");
    for (size_t i = 0; (current = simd_variants()[i]); i++) {
        printf("%-10s", current->name);
        measure(validate, ascii, false);
        measure(validate, mixed, false);
        measure(current->escape, ascii, true);
        measure(current->unescape, ascii, true);
        measure(current->encode, ascii, true);
        measure(current->decode, ascii, true);
        putchar('\n');
    }
    return 0;
}
