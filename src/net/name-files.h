/* The system's resolver settings as a sandbox with its own name server needs them. Each function
 * appends the new text, and returns whether it differs in meaning from `text`. */
#pragma once

#include "src/base/buf.h"
#include "src/net/network.h"
#include "src/net/span.h"

/* resolv.conf: names only the sandbox's server, and no search domain. */
bool name_files_resolver(struct span text, const struct network *network, struct buf *out);

/* nsswitch.conf: hosts come from files and DNS, and from no service of the host's. */
bool name_files_switch(struct span text, const struct network *network, struct buf *out);

/* hosts: lacks the granted names, which the proxy must know by name and looks up itself. */
bool name_files_hosts(struct span text, const struct network *network, struct buf *out);
