/* What a unit test program provides to the shared main(). */
#pragma once

#include "tests/skip.h"

#include <check.h>

/* Adds the program's tests to the case. */
void unit_register(TCase *tests);
