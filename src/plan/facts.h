/* What the survey found on the host: all that a planner may know of it. */
#pragma once

#include "src/base/strv.h"

#include <stdint.h>
#include <time.h>

#define FACTS_MAX 16384

/* `git clean` and `git stash -u` fail on an empty directory that they cannot remove. So the
 * placeholder for a settings directory is this file in it, which makes git ignore only itself. */
#define FACTS_IGNORE_FILE ".gitignore"
#define FACTS_IGNORE_TEXT ".gitignore\n"

enum file_kind { FILE_MISSING, FILE_REGULAR, FILE_DIRECTORY, FILE_SYMLINK, FILE_OTHER };

/* Everything is readable and nothing writable, except as these say. Of the first five, the
 * fact with the longest path decides, and on one path the later role. */
enum fact_role {
    FACT_READABLE,    /* readable, even under a hidden or private directory; grants no writing */
    FACT_WRITABLE,    /* readable and writable */
    FACT_READ_ONLY,   /* not writable; if missing, should not be created; reveals nothing */
    FACT_SUBSTITUTE,  /* a read-only file that says `target`; macOS can only hide it, or not */
    FACT_HIDDEN,      /* neither readable nor writable */
    FACT_LINK,        /* a symlink, or a directory on its way, that must stay where it is */
    FACT_PLACEHOLDER, /* like a missing FACT_READ_ONLY, but Linux puts a placeholder there */
    FACT_SCRATCH,     /* a directory directly inside a read-only one, for throwaway writes */
    FACT_SOCKET,      /* a host Unix socket that may be connected to */
    FACT_DEVICE,      /* a device, or a directory of them, that may be used */
};

/* Why a path is listed. */
enum fact_origin {
    ORIGIN_WORKSPACE,
    ORIGIN_GRANT,
    ORIGIN_CACHE,
    ORIGIN_PRIVATE, /* the request's `private_dir` */
    ORIGIN_CARVE_OUT,
    ORIGIN_SETTINGS, /* a carve-out that a tool obeys; see tool-settings.h */
    ORIGIN_REPOSITORY,
    ORIGIN_ENV_FILE,
    ORIGIN_CREDENTIAL,
    ORIGIN_DENY_READ,
    ORIGIN_SBX,
    ORIGIN_SYSTEM, /* a file of the system's that a sandbox would show with the wrong owner */
};

/* What `stat` says of a file that stands in for the host's. */
struct look {
    uint32_t mode;            /* the permissions */
    struct timespec modified; /* zero to leave it */
};

struct fact {
    char *path; /* absolute; no component but the last is a symlink */
    uint64_t device, inode;
    uint64_t born;  /* tells a new file from an old one with the same inode number; 0 if unknown */
    uint64_t names; /* the hard links of a protected file; 0 for anything else */
    char *target;   /* what a symlink, a placeholder or a substitute says, or NULL */
    struct look look; /* for a FACT_SUBSTITUTE; zero for a file that only the user can read */
    enum fact_role role;
    enum fact_origin origin;
    enum file_kind kind;
    bool evict;      /* missing, and moved aside if it appears */
    bool unreadable; /* a mask that cannot be opened, since it would be committed as empty */
    bool tracked;    /* a mask that Mercurial or jj tracks */
    bool revealable; /* a mask that a request's `allow_read` can lift */
};

enum tool_access {
    TOOL_HIDDEN,
    TOOL_READ_ONLY,
    TOOL_GRANTED,  /* a grant makes the host's own directory writable, or part of it */
    TOOL_OVERLAID, /* on Linux, writes go to the workspace's cache */
};

/* A directory of tool_dirs that the host has. */
struct tool_place {
    size_t row;
    char *path; /* resolved */
    uint64_t device, inode;
    enum tool_access access;
    size_t overlay; /* with TOOL_OVERLAID: the row whose overlay holds it */
    bool mirrored;  /* its overlay is mounted in the workspace's cache too */
};

/* The repository that git-commit opens, where there are mounts; otherwise all zero. */
struct git_facts {
    char *common, *data; /* as in struct repository */
    struct strv configs; /* the read-only config files of which commands get a private copy */
    struct strv closed;  /* the identities of the entries whose settings are read-only */
};

struct facts {
    char *workspace, *cwd; /* resolved */
    char *home;            /* resolved, or NULL */
    char *cache_dir;       /* resolved, and listed as writable; NULL when there is none */
    char *gnupg_home;      /* for the `sign` profile, or NULL */
    char *bundles_dir;     /* of CA bundles; resolved; NULL unless rules_inspect_tls */
    bool superuser;        /* the daemon runs as root */
    bool git_writable;     /* a repository's index can be written */
    char *checkout;        /* the top of the workspace's own git working tree, or NULL */
    char *checkout_index;  /* its index file */
    struct git_facts git;
    struct strv empty_submodules; /* their directories, which are read-only; sorted */
    struct fact *items;           /* by path_compare, then by role */
    size_t count, capacity;
    struct tool_place *tools;
    size_t tool_count;
    struct strv tool_programs; /* directories in `tools` that stay read-only */
    char *overlay_dir;         /* holds what is written to the overlays, or NULL */
    struct strv redirects;     /* "VARIABLE=path": how a tool can read a substitute elsewhere */
    struct strv warnings;      /* "code message" */
    bool failed;               /* out of memory, or more than FACTS_MAX */
};

/* The entries of a repository that make a later git, outside the sandbox, run a program or look
 * somewhere else. NULL-terminated. */
extern const char *const facts_git_settings[];

/* Copies `fact`, strings included. */
void facts_add(struct facts *facts, const struct fact *fact);

/* Sorts, and drops repeats. */
void facts_sort(struct facts *facts);

const char *fact_role_name(enum fact_role role);
const char *fact_origin_name(enum fact_origin origin);

/* Whether the role keeps commands from changing the path. */
bool fact_protects(const struct fact *fact);

/* Whether commands must not read what the host has at the path. */
bool fact_conceals(const struct fact *fact);

/* Whether the role makes the path readable, or writable too. */
bool fact_shows(const struct fact *fact);

/* Whether the user or sbx asked for the path, so that the symlinks on its way must be shown. */
bool origin_is_opening(enum fact_origin origin);

/* Whether the path is protected because of what the workspace holds. A grant can open these. */
bool origin_is_workspace_content(enum fact_origin origin);

/* Whether a writable root holds `path`, whatever protects it there. */
bool facts_writable(const struct facts *facts, const char *path);

/* Whether resolved `path` is the home directory or above it. */
bool facts_is_home_or_above(const struct facts *facts, const char *path);

bool fact_same_file(const struct fact *a, const struct fact *b);

enum facts_match { MATCH_PATHS, MATCH_FILES };

/* Whether both list the same paths in this role, or also the very same files. */
bool facts_agree(const struct facts *a, const struct facts *b, enum fact_role role,
                 enum facts_match match);

void facts_free(struct facts *facts);
