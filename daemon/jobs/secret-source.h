/* Reads one secret's value from where its binding (src/policy/bindings.h) says. */
#pragma once

#include "src/policy/rules.h"

#include <stdatomic.h>

/* The binding's own value, or that of the daemon's variable that it names; otherwise NULL. */
const char *secret_source_at_hand(const json_t *binding);

/* Fills the empty `value` with one that is fit for a header. `rules` are those of the sandbox that
 * it is for. For a worker. No error shows what was read. */
bool secret_source_read(const char *name, const json_t *binding, const struct rules *rules,
                        const atomic_bool *cancelled, struct buf *value, struct error *err);
