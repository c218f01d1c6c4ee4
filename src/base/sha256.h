/* SHA-256, for names that a hostile path must not be able to collide with. */
#pragma once

#include <stddef.h>

#define SHA256_HEX_SIZE 65

void sha256_hex(const void *data, size_t length, char hex[SHA256_HEX_SIZE]);
