unit_tests += {'journal': files('test-journal.c') + tree}
