/* Builds a command's environment. Every list here holds "NAME=value" strings. */
#pragma once

#include "src/policy/rules.h"
#include "src/policy/tool-dirs.h"

/* Whether a name is on the built-in allowlist. sbxctl sends its caller's values of such names. */
bool environment_allows(const char *name, size_t length);

/* Whether the program that prints a secret, which runs unconfined, may get this variable of the
 * daemon. Those that describe one shell's toolchain, or that load code, are withheld. */
bool environment_suits_source(const char *name, size_t length);

struct environment_input {
    const struct policy *policy;
    const struct rules *rules;
    char *const *inherited;       /* the daemon's own environment */
    const struct strv *added;     /* more of the sandbox's own variables, or NULL */
    const struct strv *requested; /* "NAME=value" sets, "NAME" unsets */
    const char *cwd;              /* for PWD */
    const char *temp_dir;         /* for TMPDIR; NULL without a sandbox */
    const char *cache_dir;        /* for the tools' caches; NULL without a sandbox */
    uint16_t proxy_port;          /* 0 without a proxy */
    const char *proxy_credential; /* or NULL */
    bool terminal;
    bool seatbelt;                       /* the sandbox is macOS's */
    const struct tool_paths *tool_paths; /* or NULL */
};

/* The allowlisted part of `inherited`, then the sandbox's own variables, then `requested`. What
 * the policy removes is taken from neither list. A requested list of options, such as GOFLAGS, goes
 * after the sandbox's own. */
bool environment_build(const struct environment_input *input, struct strv *env, struct error *err);

/* Applies one "NAME=value" or "NAME" entry to a list. */
void environment_apply(struct strv *env, const char *entry);
