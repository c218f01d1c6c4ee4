/* What the parts of `sbxctl agent codex` share, and the way into its relay. */
#pragma once

#include "src/base/error.h"

/* A link to sbxctl in the session's directory. Its one argument is the path of Codex. */
#define CODEX_RELAY_NAME "sbx-codex-relay"

bool codex_relay_is_called(const char *argv0);
int codex_relay_main(char *const *argv);

/* Fills the directory `mirror` with links to what is in Codex's own `home`. */
bool codex_home_mirror(const char *home, const char *mirror, struct error *err);
