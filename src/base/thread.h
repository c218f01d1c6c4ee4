/* Moved: include "src/os/thread.h". */
#pragma once

#include "src/os/thread.h"
