/* Everything an integration test needs. A program is one file of tests:
 *
 *     TEST(a_write_outside_is_denied)
 *     {
 *         assert_prints(run(WORKSPACE_WRITE, "echo hi > a; cat a"), "hi\n");
 *         assert_denied(WORKSPACE_WRITE, "touch ../outside/a");
 *     }
 *
 * Each test is a process of its own, with a fresh fixture and the workspace as its current
 * directory. A helper that cannot do its job fails the test, every wait has a deadline, and what
 * a helper returns lives until the test ends: nothing is checked or freed by the caller.
 *
 * `build/tests/integration/test-NAME [WORD]` runs the tests whose names contain WORD. */
#pragma once

#include "src/os/fd.h"
#include "tests/integration/harness/client.h"
#include "tests/integration/harness/command.h"
#include "tests/integration/harness/daemon.h"
#include "tests/integration/harness/files.h"
#include "tests/integration/harness/fixture.h"
#include "tests/integration/harness/process.h"
#include "tests/integration/harness/value.h"
#include "tests/skip.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

void harness_register(const TTest *test, size_t count);

/* Defines and registers a libcheck test that runs `count` times, with `_i` counting from 0. */
#define TEST_LOOP(name, count)                                                                     \
    static const TTest *name;                                                                      \
    __attribute__((constructor)) static void name##_register(void)                                 \
    {                                                                                              \
        harness_register(name, count);                                                             \
    }                                                                                              \
    START_TEST(name)

/* Runs once for each row of an array, with `_i` as the index. */
#define TEST_EACH(name, table) TEST_LOOP(name, COUNT_OF(table))
#define TEST(name) TEST_LOOP(name, 1)

/* A test that begins with SKIP_UNLESS(condition, ...). */
#define TEST_IF(name, condition, ...)                                                              \
    static void name##_body(void);                                                                 \
    TEST(name)                                                                                     \
    {                                                                                              \
        SKIP_UNLESS(condition, __VA_ARGS__);                                                       \
        name##_body();                                                                             \
    }                                                                                              \
    static void name##_body(void)

/* For what only one of the suite's two users can set up. */
#define TEST_AS_ROOT(name) TEST_IF(name, geteuid() == 0, "needs root")
#define TEST_AS_USER(name) TEST_IF(name, geteuid() != 0, "needs an ordinary user")
