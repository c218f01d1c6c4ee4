/* The directories and environment of one test, and waiting. */
#pragma once

#include "src/base/macro.h"

#include <check.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The environment is emptied, then HOME, XDG_*, TMPDIR and SBX_SOCKET point into `root`, and
 * PATH starts with the build directory and the system's. */
struct fixture {
    const char *root;      /* under $SBX_TEST_DIR or /var/tmp, since sandboxes hide /tmp */
    const char *workspace; /* ROOT/ws, empty */
    const char *outside;   /* ROOT/outside, empty: "../outside" to a command */
    const char *home;      /* ROOT/home */
    const char *socket;    /* ROOT/run/sbx/sbx.sock */
    const char *policy;    /* the default policy file; absent until written */
    const char *state;     /* sbx's state directory, which holds audit.jsonl */
    const char *cache;     /* sbx's cache directory */
    const char *log;       /* what daemon_start's daemons print; shown when a test fails */
    const char *source, *build, *sbxd, *sbxctl;
    const char *bwrap; /* $SBX_TEST_BWRAP, else the system's */
};

extern struct fixture fx;

/* A test is killed after this long; 0 is never. Only a constructor can change it in time. */
extern unsigned fixture_limit_s;

/* Returns in a new process. The calling one stays behind as its keeper: however the test ends,
 * it kills what the test started and removes its directories. */
void fixture_set_up(void);

/* A directory of this test's own under the host's /tmp. */
const char *fixture_tmp(void);

/* Whether `pid` was started by this test, at any remove. */
bool fixture_owns(pid_t pid);

/* Long enough that only a fault reaches it, even under sanitizers on a busy machine. */
#define PATIENCE_MS 40000

int64_t now_ms(void);
void pause_ms(int ms);

/* The milliseconds left until `deadline`, for poll. */
int ms_until(int64_t deadline);

/* A pause that grows with the time already spent waiting for `deadline`. */
void pause_before(int64_t deadline);

/* Polls until `condition` holds. */
#define WAIT_FOR(condition)                                                                        \
    for (const int64_t wait_deadline = now_ms() + PATIENCE_MS; !(condition);                       \
         pause_before(wait_deadline))                                                              \
    REQUIRE(now_ms() < wait_deadline, "gave up waiting for: %s", #condition)

/* As ck_assert_msg, without its write to a file on success. */
#define REQUIRE(condition, ...) ((condition) ? (void)0 : ck_abort_msg(__VA_ARGS__))
