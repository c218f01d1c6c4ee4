unit_tests += {'read-ahead': files('test-read-ahead.c') + tree}
