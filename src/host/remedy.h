/* What to do about a sandbox that would not start. */
#pragma once

#include "src/base/buf.h"

/* Appends the remedy, as full sentences, after looking at this host's settings. `program` is
 * bubblewrap's path, or NULL when none was found; `output` is what it printed. May read files,
 * so call it off the loop. */
void remedy_explain(const char *program, const char *output, struct buf *out);
