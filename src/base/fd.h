/* Moved: include "src/os/fd.h". */
#pragma once

#include "src/os/fd.h"
