/* SHA-256, for names and fingerprints whose input an attacker may choose. */
#pragma once

#include <stddef.h>

#define SHA256_HEX_SIZE 65

void sha256_hex(const void *data, size_t length, char hex[SHA256_HEX_SIZE]);
