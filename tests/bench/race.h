/* Interleaved timing: contenders take turns, so that drift in the machine falls on all alike. */
#pragma once

#include "tests/bench/fixture.h"

struct contender {
    const char *name;
    double (*sample)(const struct contender *self); /* one run, in milliseconds */
    const char *const *argv;
    const char *cwd;
    struct session *session;
    bool absent;

    double median, p99;
};

/* After one unrecorded round, fills in each contender's figures and adds them to the timings. */
void race_run(const char *row, struct contender *contenders, size_t count, size_t rounds,
              unsigned pause_ms);

enum bound { BOUND_NONE, BOUND_AT_MOST, BOUND_AT_LEAST };

/* Reports `over`'s time divided by `under`'s. The median is held against the bound. */
void race_compare(const char *measure, const struct contender *over, const struct contender *under,
                  enum bound bound, double target);

void race_print_timings(void);

/* Samplers: `argv` in `cwd` as a process, and through `session` from request to result. */
double sample_process(const struct contender *self);
double sample_request(const struct contender *self);

/* As sample_request, with `more` params, which it owns and which may be NULL. Sets `result`. */
double race_request(const struct contender *self, json_t *more, json_t **result);

/* Sorts `samples`, and returns the one at this percentile (nearest rank). */
double percentile(double *samples, size_t count, size_t percent);

/* The benchmark's rows. */
void bench_socket(void);
void bench_cli(void);
void bench_wrapper(void);
void bench_peers(void);
void bench_first(void);
void bench_rate(void);
void bench_large(void);
void bench_text(void);
void bench_binary(void);
void bench_build(void);
void bench_connect(void);
void bench_download(void);
void bench_handshake(void);
void bench_tls(void);
void bench_fairness(void);
void bench_unchanged(void);
void bench_edit(void);
void bench_save(void);
void bench_watches(void);
void bench_wide(void);
void bench_host(void);
void bench_modules(void);
void bench_placeholder(void);
void bench_rotation(void);

/* The program's other role: the proxy rows' clients. sample_fetch runs one. */
int bench_fetch(char **arguments);
int bench_fetch_tls(char **arguments);
double sample_fetch(const struct contender *self);

/* Starts a process that runs a loopback listener, and connects to one, through any proxy. */
pid_t bench_start_server(void (*run)(int listener), unsigned *port);
int bench_dial(unsigned long port);
