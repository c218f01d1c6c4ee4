#include "tests/bench/race.h"

#include <stdio.h>

static struct buf timings;

static int compare_samples(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

double percentile(double *samples, size_t count, size_t percent)
{
    qsort(samples, count, sizeof(*samples), compare_samples);
    return samples[(count * percent + 99) / 100 - 1];
}

/* A fixed order would always put the same contender in the wake of another's clean-up. */
static void shuffle(size_t *order, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const size_t other = (size_t)lrand48() % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
}

void race_run(const char *row, struct contender *contenders, size_t count, size_t rounds,
              unsigned pause_ms)
{
    AUTO_FREE double *samples = calloc(count * rounds, sizeof(*samples));
    AUTO_FREE size_t *order = calloc(count, sizeof(*order));
    if (!samples || !order)
        fixture_fail("out of memory");

    for (size_t i = 0; i < count; i++)
        if (!contenders[i].absent)
            contenders[i].sample(&contenders[i]);
    for (size_t round = 0; round < rounds; round++) {
        shuffle(order, count);
        for (size_t turn = 0; turn < count; turn++) {
            const size_t i = order[turn];
            if (contenders[i].absent)
                continue;
            clock_pause(pause_ms);
            samples[i * rounds + round] = contenders[i].sample(&contenders[i]);
        }
    }

    for (size_t i = 0; i < count; i++) {
        struct contender *contender = &contenders[i];
        if (contender->absent)
            continue;
        contender->median = percentile(samples + i * rounds, rounds, 50);
        contender->p99 = percentile(samples + i * rounds, rounds, 99);
        buf_printf(&timings, "| %s | %s | %zu | %.2f | %.2f | %.2f× |\n", row, contender->name,
                   rounds, contender->median, contender->p99,
                   contender->median / contenders[0].median);
    }
}

void race_compare(const char *measure, const struct contender *over, const struct contender *under,
                  enum bound bound, double target)
{
    if (over->absent || under->absent) {
        report_target(measure, "not installed", NULL, false);
        return;
    }
    const double ratio = over->median / under->median;
    AUTO_FREE char *result = fixture_format("%.2f× (p99 %.2f×)", ratio, over->p99 / under->p99);
    AUTO_FREE char *wanted = fixture_format("%s %g×", bound == BOUND_AT_MOST ? "≤" : "≥", target);
    report_target(measure, result, bound == BOUND_NONE ? NULL : wanted,
                  bound == BOUND_AT_MOST ? ratio <= target : ratio >= target);
}

void race_print_timings(void)
{
    printf("\n| row | contender | runs | median ms | p99 ms | to the row's first |\n"
           "|---|---|--:|--:|--:|--:|\n%s",
           buf_text(&timings));
}

double sample_process(const struct contender *self)
{
    const double start = clock_ms();
    process_finish(process_start(self->argv, self->cwd, -1), self->name);
    return clock_ms() - start;
}

double race_request(const struct contender *self, json_t *more, json_t **result)
{
    AUTO_STRV struct strv argv = {0};
    strv_add_array(&argv, self->argv);
    const double start = clock_ms();
    json_t *params = exec_params(self->cwd, json_texts(&argv));
    json_object_update_new(params, more);
    *result = session_call(self->session, "exec", params);
    const double elapsed = clock_ms() - start;
    exec_check(*result);
    return elapsed;
}

double sample_request(const struct contender *self)
{
    AUTO_JSON json_t *result = NULL;
    return race_request(self, NULL, &result);
}
