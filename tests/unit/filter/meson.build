unit_tests += {'filter': files('test-filter.c')}
