unit_tests += {'seatbelt': [files('test-seatbelt.c', 'sbpl.c'), policy_support]}
