unit_tests += {'remedy': files('test-remedy.c')}
