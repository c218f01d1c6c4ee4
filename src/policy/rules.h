/* The effective policy of one request: the policy file, its profiles and the request, merged.
 * Unless noted, paths are absolute and have been through path_tidy. Their symlinks are not
 * resolved here: src/survey does that.
 *
 * A carve-out is a path inside the workspace that stays read-only, such as ".git". To lift one is
 * to make it writable again. */
#pragma once

#include "src/base/buf.h"
#include "src/policy/policy.h"

#include <jansson.h>

/* A new field also needs a row in RULES_FIELDS, in rules.c; the build fails without one. */
struct rules {
    enum mode mode;
    char *workspace, *cwd, *home;
    struct strv workspaces; /* the resolved workspace must be within one; empty permits all */

    struct strv carve_outs; /* read-only; relative to the workspace; lifted ones left out */
    struct strv lifted;     /* relative; the policy's `carve_outs.lift`; may name a .env file */
    struct strv guarded;    /* relative; carve-outs that get a placeholder while missing */
    struct strv scratch;    /* relative; private scratch space directly inside a carve-out */

    /* Writable besides the workspace; empty in read_only. One that names a carve-out lifts it.
     * Entries that were relative stay relative, since they must resolve inside the workspace. */
    struct strv allow_write;    /* from the request: must exist if outside the workspace */
    struct strv writable_roots; /* from the policy and profiles: skipped if they cannot exist */
    struct strv
        fallback_roots; /* a tool's directories: writable only where no overlay can be had */
    bool git_commit;    /* the repository is writable, less its hooks and config */

    struct strv deny_read;   /* the policy's; `allow_read` can reopen parts */
    struct strv deny_inside; /* relative; those entries of `deny_read` as they were given */
    struct strv allow_read;  /* the policy's; also lifts a default secret that it names */
    struct strv hidden;      /* the request's `deny_read`, which no `allow_read` reopens */
    struct strv revealed;    /* the request's `allow_read` */

    /* How many of the last entries of `allow_write` and of `revealed` are remembered grants. The
     * survey skips one of those that cannot apply, and follows no symlink for it. */
    uint64_t remembered_writes, remembered_reads;
    struct strv identities; /* "IDENTITY PATH" of the directories that remembered grants rest on */

    char *private_dir; /* the name of a writable directory that lasts, or NULL */
    bool private_home; /* the home directory is hidden, but for toolchains and what is granted */

    struct strv sockets, devices;
    char *ssh_agent; /* the request's SSH_AUTH_SOCK, with `ssh` or `sign`; or NULL */
    bool ssh, sign;  /* the profiles of those names */
    bool nested_userns;
    bool explain;
    struct network network; /* NETWORK_FULL in danger_full_access */
    struct strv secrets;    /* "NAME@HOST" for each host of each secret; never a value */
    struct strv npm_logins; /* lines for the copy of .npmrc, which name secrets' variables */

    struct limits limits;       /* must be enforced, or nothing runs */
    uint64_t default_processes; /* applied where possible when limits.processes is 0 */
    uint64_t tmp_size;
    enum approval_gate approval;
    bool resolve_cwd; /* resolve `cwd` on the host even when it is inside the workspace */
};

/* Builds the rules of a request that names no open sandbox. Fails with ERROR_POLICY_DENIED or
 * ERROR_INVALID_PARAMS, and then leaves `rules` empty. */
bool rules_resolve(const struct policy *policy, const struct request *request, struct rules *rules,
                   struct error *err);

/* When a request needs approval: the stricter of its own setting and the policy's. */
enum approval_gate rules_approval(const struct policy *policy, const struct request *request);

/* Each limit at the lower of the two values that are set. */
struct limits rules_tighter_limits(struct limits a, struct limits b);

/* Makes the rules read_only, without network, sockets, devices, nested user namespaces or the
 * request's `allow_read` and `private_dir`. */
void rules_make_read_only(struct rules *rules);

/* Whether rules_make_read_only would take nothing away. */
bool rules_only_read(const struct rules *rules);

#define RULES_SOCKET_RISK "a host socket's server acts for whoever connects to it"

/* How `after` lets code run outside the sandbox where `before` does not, writes aside; or NULL. */
const char *rules_risk(const struct rules *before, const struct rules *after);

/* Whether the proxy terminates TLS for some host, so that commands must trust its authority. */
bool rules_inspect_tls(const struct rules *rules);

/* Whether `cwd`, as it is written, is within the workspace and has no "..". */
bool rules_cwd_is_inside(const struct rules *rules);

/* Clears the fields that only apply in workspace_write: the write grants and `guarded`. */
void rules_drop_writes(struct rules *rules);

/* Appends a key that is equal for two rules exactly when they describe the same sandbox. It covers
 * every field but `approval` and `resolve_cwd`. Its layout may change, so do not store it. */
void rules_key(const struct rules *rules, struct buf *out);

/* Whether their keys are equal. False without memory. */
bool rules_equal(const struct rules *a, const struct rules *b);

/* The rules as the `plan` method shows them. NULL when memory ran out. */
json_t *rules_to_json(const struct rules *rules);

/* In the form of the `network` param. */
json_t *rules_network_to_json(const struct network *network);

/* False when memory ran out while a list was being built. */
bool rules_complete(const struct rules *rules);

/* `to` must be empty. False when memory ran out. */
bool rules_copy(struct rules *to, const struct rules *from);
void rules_free(struct rules *rules);
