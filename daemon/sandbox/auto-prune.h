/* Removes what sbx keeps for workspaces that have long been missing, and abandoned agent sessions.
 * docs/tools.md has the ages. */
#pragma once

/* Call after a job. Starts a pass on a worker, at most once an hour. For the loop only. */
void auto_prune_if_due(void);

/* Starts the count of a resolved workspace's missing days again, since no pass may have seen it
 * come back. For a worker. */
void auto_prune_note_present(const char *workspace);
