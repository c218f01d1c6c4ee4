/* The files that are hidden from every sandbox by default. */
#pragma once

#include <stdbool.h>

/* ".env" and ".env.*", except names that end in ".example", ".sample" or ".template". */
bool secrets_is_env_file(const char *name);

/* Credential stores, relative to the home directory, for Linux and macOS. NULL-terminated. An
 * entry under ".config/" or ".local/share/" also applies under its XDG directory. */
extern const char *const secrets_in_home[];
