#include "tests/integration/harness.h"

#include <stdio.h>

static struct {
    const TTest *test;
    size_t count;
} tests[256];
static size_t test_count;

void harness_register(const TTest *test, size_t count)
{
    if (count == 0) {
        fprintf(stderr, "%s would never run; skip it with SKIP_UNLESS instead\n", test->name);
        exit(EXIT_FAILURE);
    }
    if (test_count == COUNT_OF(tests)) {
        fputs("too many tests in one program; split it\n", stderr);
        exit(EXIT_FAILURE);
    }
    tests[test_count].test = test;
    tests[test_count++].count = count;
}

static void tear_down(void)
{
    clients_release();
    daemon_release();
    processes_release();
    values_release();
}

int main(int argc, char **argv)
{
    Suite *suite = suite_create(argv[0]);
    for (size_t i = 0; i < test_count; i++) {
        if (argc > 1 && !strstr(tests[i].test->name, argv[1]))
            continue;
        TCase *test = tcase_create(tests[i].test->name);
        tcase_set_timeout(test, 0); /* the fixture keeps time, so that it can also clean up */
        tcase_add_checked_fixture(test, fixture_set_up, tear_down);
        tcase_add_loop_test(test, tests[i].test, 0, (int)tests[i].count);
        suite_add_tcase(suite, test);
    }

    check_set_max_msg_size(16 * KIB);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_ENV);
    const bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
