unit_tests += {'journal': files('test-journal.c') + tree}
unit_tests += {'reading': files('test-reading.c') + tree}
