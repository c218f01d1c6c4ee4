/* What `sbxctl agent` needs to know about one coding agent. Each has a file that defines its
 * struct agent, a declaration at the end of this header, and a row in agents.c. */
#pragma once

#include "client/ctl/args.h"
#include "src/base/json.h"

#define WRAPPER_NAME "sbx-bash"
#define WRAPPER_ZSH_NAME "sbx-zsh" /* for an agent that tells the kind of shell from its name */

/* An agent that is about to start. */
struct launch {
    struct strv argv;        /* the agent's name, then the user's ARGs */
    struct strv env;         /* "NAME=value"; at first the caller's */
    const struct args *args; /* the FLAGs */
    const char *program;     /* the agent, as found on PATH */
    const char *directory;   /* no sandbox can see or write it; removed when the agent ends */
    const char *wrapper;     /* sbx-bash in `directory`, which runs its commands in this session */
    const char *bin;         /* a directory for PATH, which holds only the wrapper, named bash */
    const char *sbxctl;
    const char *socket;
    const char *sandbox; /* its name at the start; see state.h for the current one */
    const char *workspace;
    const char *cwd;    /* where the agent starts */
    const json_t *plan; /* the result of `plan` for the sandbox */
    struct strv hidden; /* the plan's hidden paths, those that do not exist yet included */
};

/* The value in `env`, or NULL. */
const char *launch_getenv(const struct launch *launch, const char *name);

/* A NULL `value` unsets. A lack of memory is caught after `prepare`. */
void launch_setenv(struct launch *launch, const char *name, const char *value);

/* Puts words after the agent's name, ahead of the user's ARGs. The list ends with NULL. */
void launch_prepend(struct launch *launch, const char *const *words);

/* Writes a new file in `directory`, and returns its allocated path. */
char *launch_write(const struct launch *launch, const char *name, const char *text,
                   struct error *err);

/* Whether sandboxed commands can change `path`, which need not exist. */
bool launch_is_writable(const struct launch *launch, const char *path);

/* The same for a folded path, in any result of `plan`. */
bool launch_plan_lets_write(const json_t *plan, const char *path);

/* Keeps the agent's own process from running what a command wrote: refuses a writable program,
 * takes writable and relative entries off its PATH, and restricts its git. */
bool launch_protect(struct launch *launch, struct error *err);

/* Holds those restrictions on git, and so is never passed to commands. */
#define LAUNCH_GIT_VARIABLE "GIT_CONFIG_PARAMETERS"

/* Set for the agent when its PATH is not the user's: each of the two. */
#define LAUNCH_USER_PATH "SBX_USER_PATH"
#define LAUNCH_AGENT_PATH "SBX_AGENT_PATH"

/* For a process that the agent started: its PATH, `search`, with the entries that launch_protect
 * took off put back. Allocated. */
char *launch_restore_path(const char *search);

/* Where an agent keeps a login: `name` in the directory that `variable` gives, or else in
 * `otherwise` under the home directory. */
struct login_file {
    const char *variable, *otherwise, *name;
};

/* That file's allocated path, or NULL. A relative variable starts at `cwd`. */
char *launch_locate(const struct login_file *login, const char *cwd);

/* Appends to the list `key` of an object, which it makes if need be. False for a NULL `path`. */
bool launch_add_path(json_t *params, const char *key, const char *path);

/* One run of the wrapper in a session. */
struct shell_call {
    const char *directory; /* the session's */
    const char *workspace; /* likewise */
    const char *script;    /* what follows -c, or NULL */
    struct strv options;   /* bash's arguments before the script; without one, all of them */
    struct strv operands;  /* those after it */
    json_t *base;          /* the variables that the sandbox was opened with */
    const json_t *fixed;   /* has the names that --env and --unset gave */
    json_t *env;           /* the command's variables, over the sandbox's */
    json_t *params;        /* more params for `exec` */
    /* If `before` sets this, what the command prints as NUL, marker, text, NUL is taken out of its
     * output, and the text is given to `after`. */
    const char *marker;
    /* `before` may set this to an allocated path. The command then runs in another sandbox of the
     * session, which has that directory as its workspace. */
    char *worktree;
    bool answered; /* `before` has done what was asked, so nothing runs */
    void *context; /* the agent's own */
};

/* A variable that holds a key to a model, and where that key may go. */
struct model_key {
    const char *variable;
    const char *url_variable; /* moves the model elsewhere; may be NULL */
    const char *url;          /* otherwise */
    const char *header;       /* that carries it, besides Authorization; may be NULL */
};

/* How an agent runs whole in a sandbox. Each list ends with NULL or a zeroed row, or is NULL. */
struct inside {
    const struct model_key *keys;
    const char *no_key;              /* how to get one, as a phrase */
    const struct login_file *config; /* the user's own configuration, which is hidden */
    const char *const *directories;  /* "NAME=REST": NAME is the private directory, then REST */
    const char *const *settings;     /* "NAME=value", unless --env or --unset names it */
    const char *const *variables;    /* the caller's that are passed on; "*" as in `variables` */
    /* A script for sh, which runs in the sandbox ahead of the agent. Only it, and never sbxctl,
     * touches what is in the private directory. */
    const char *prelude;
    /* Optional. Edits `argv`, or refuses. `key` is the first that is set, or else the first of
     * `keys`, and `url` is its model's. */
    bool (*prepare)(struct launch *launch, const struct model_key *key, const char *url,
                    struct error *err);
};

struct agent {
    const char *name;       /* of its program */
    const char *confined;   /* for the line at the start: "Claude Code's Bash tool" */
    const char *unconfined; /* likewise: "its file tools, hooks and MCP servers" */
    /* Harmless variables that it sets for its commands, beyond those that all agents may pass. A
     * final "*" stands for any ending. Ends with NULL, or is NULL. */
    const char *const *variables;
    const struct login_file *logins; /* hidden from commands; ends with a zeroed row */
    const struct inside *inside;

    /* Makes the agent use the sandbox, or refuses. */
    bool (*prepare)(struct launch *launch, struct error *err);

    /* These are optional, and run in the wrapper. `before` may edit the call, or refuse it. `after`
     * follows whenever `before` succeeded; `report` is the marked text, or NULL. */
    bool (*before)(struct shell_call *call, struct error *err);
    void (*after)(struct shell_call *call, const char *report);
};

extern const struct agent *const agents[]; /* ends with NULL */

/* NULL when there is none of that name. */
const struct agent *agent_find(const char *name);

/* Whether a list such as `variables` has the name. */
bool agent_lists(const char *const *variables, const char *name);

extern const struct agent agent_claude;
extern const struct agent agent_codex;
extern const struct agent agent_gemini;
extern const struct agent agent_opencode;
