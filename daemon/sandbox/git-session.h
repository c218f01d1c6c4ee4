/* What a sandbox keeps while its commands may commit: the copies of git's config files, and the
 * notice that the repository's entries are open. It belongs to the worker of the running task. */
#pragma once

#include "daemon/sandbox/git-submodules.h"
#include "src/enforce/git-copy.h"
#include "src/survey/git-entries.h"

/* Zeroed, it is closed. */
struct git_session {
    struct git_notice notice;
    char *common, *data; /* as in struct git_facts, when it was opened */
    int repository;      /* `common`, wherever the user moves it */
    struct strv closed;  /* the identities of the entries that commands cannot change */
    struct git_submodules submodules;
    int directory; /* of the copies, or -1 */
    struct git_copy *copies;
    size_t count;
};

static inline bool git_session_is_open(const struct git_session *session)
{
    return session->notice.path != NULL;
}

/* Call once the mounts of `facts` are in place, and before each command. Does nothing unless they
 * permit commits. On failure, nothing may run. */
bool git_session_update(struct git_session *session, const struct facts *facts, int namespace,
                        struct error *err);

/* Merges the copies back, and checks each entry that commands could change. */
void git_session_settle(struct git_session *session, const struct facts *facts,
                        struct findings *findings);

/* Call after settling, once no process is left. */
void git_session_close(struct git_session *session);
