/* What the parts of the survey share. They list what to open and what to close apart, and
 * facts_merge joins the two lists. Anything that was found can be closed; see trust.h for opening.
 */
#pragma once

#include "src/os/reading.h"
#include "src/policy/secrets.h"
#include "src/survey/resolve.h"
#include "src/survey/survey.h"

/* Only close.c and trust.c add facts, so that nothing can be opened without being judged. */
#ifndef SURVEY_ADDS_FACTS
#pragma GCC poison facts_add
#endif

/* A command decides how much there is to survey. A step is a look-up, or a KiB of git settings. */
#define SURVEY_STEPS_MAX 300000

struct survey {
    size_t steps;
    const struct survey_input *input;
    const struct rules *rules;
    struct watch *watch;
    struct error *err;

    struct found workspace; /* once judged, without the hops that led to it */
    struct found home;      /* `path` is NULL when it is unknown */
    char *permitted;        /* the outermost of the policy's `workspaces` that holds it, or NULL */

    struct facts *facts; /* the result; until the merge, its items are the closings */
    struct facts openings;
    struct strv named;    /* what the user named for writing; see facts_merge */
    struct strv reopened; /* the policy's and the request's `allow_read`, resolved */

    struct strv policy_deny_read, request_deny_read; /* resolved */
    struct strv stores;     /* credential stores and sbx's own directories */
    struct strv user_hooks; /* core.hooksPath in the user's and the system's git settings */
    char *committing;       /* the repository that git-commit must leave writable, or NULL */
    struct strv entries;    /* its worktree and submodule entries that take commits */
    struct strv removable;  /* those of them whose settings are not closed either */
    struct strv disposable; /* nested checkouts that commands made, and may remove */
    struct strv submodules; /* the checkouts that an index lists, and that have a `.git` */
    size_t submodules_done; /* how many of them are protected already */
};

/* close.c */

enum closing {
    CLOSE_WRITES,  /* read-only */
    CLOSE_READS,   /* masked */
    CLOSE_SCRATCH, /* covered by a private directory, which takes the writes */
};

/* Fails once the survey has taken more than SURVEY_STEPS_MAX. */
bool survey_spend(struct survey *survey, size_t steps);

/* As resolve_path. It also closes a directory on the way that cannot be searched. */
bool survey_find(struct survey *survey, const struct found *from, const char *path,
                 struct found *found);

/* Closes what was found, and pins the symlinks on the way to it. If it is dangling, whatever a
 * command creates there is moved aside. */
void survey_close(struct survey *survey, const struct found *found, enum closing closing,
                  enum fact_origin origin);

/* Has commands see a read-only file that says `text` in place of the regular file that was found.
 * A closing of reads wins over it. Read the original with resolve_contents, so that a change makes
 * a new survey. */
void survey_substitute(struct survey *survey, const struct found *found, const char *text,
                       enum fact_origin origin);

/* As survey_close for writes, and treats any missing path as dangling. */
void survey_close_or_evict(struct survey *survey, const struct found *found,
                           enum fact_origin origin);

/* As survey_close_or_evict, for a tool's settings. A file that stands on the way is closed instead,
 * since the tool may take it for a pointer. */
bool survey_close_setting(struct survey *survey, const struct found *found);

/* Keeps the symlinks on the way in place. */
void survey_pin_links(struct survey *survey, const struct found *found, enum fact_origin origin);

/* Watches every entry of a directory, and opens it for reading_next. */
DIR *survey_list(const struct survey *survey, const char *path);

/* Whether it is missing, or may be another job's placeholder and so can go at any moment. */
bool survey_is_vacant(const struct found *found, const char *text);

/* Has a vacant name held by a placeholder: a file with `text`, or for NULL an empty directory. */
bool survey_hold(struct survey *survey, const struct found *found, const char *text,
                 enum fact_origin origin);

/* A file that is a symlink or has a hard link can be changed from outside its directory. These
 * close one entry, or each entry, if it is such a file. */
bool survey_close_if_linked(struct survey *survey, const struct found *directory, const char *name,
                            enum fact_origin origin, struct found *found);
bool survey_close_linked_entries(struct survey *survey, const struct found *directory,
                                 enum fact_origin origin);

/* Whether the policy or a grant lifts the protected name at `path`, which is unresolved. */
bool survey_is_lifted(const struct survey *survey, const char *path);

/* The longest of `roots` that holds `path`, or NULL. */
const char *survey_holder(const struct strv *roots, const char *path);

/* The steps, in the order in which survey.c takes them. */

bool survey_secrets(struct survey *survey);    /* secrets.c: what must not be read */
bool survey_grants(struct survey *survey);     /* grants.c: writable roots, sockets, devices */
bool survey_settings(struct survey *survey);   /* settings.c: filtered copies of mixed files */
bool survey_ssh(struct survey *survey);        /* ssh.c: the system's Include files */
bool survey_own_files(struct survey *survey);  /* secrets.c: sbx's programs and policy */
bool survey_user_hooks(struct survey *survey); /* hooks.c: the user's core.hooksPath */
bool survey_workspace(struct survey *survey);  /* workspace.c: repositories and .env files */
bool survey_carve_outs(struct survey *survey); /* carve-outs.c */
bool survey_outer(struct survey *survey);      /* outer.c: rules of the directories above */
bool survey_hard_links(struct survey *survey); /* hard-links.c: other names of closed files */
bool survey_masks(struct survey *survey);      /* masks.c: what each mask shows */

/* tool-dirs.c: hides the home directory under private-home; finds the tools' directories. */
bool survey_private_home(struct survey *survey);
bool survey_tool_dirs(struct survey *survey);

/* name-files.c: the resolver's settings. */
bool survey_name_files(struct survey *survey);

/* key-agents.c: the `ssh` and `sign` profiles. */
bool survey_key_agents(struct survey *survey);

/* carve-outs.c: protects the tools' settings in a granted directory. */
bool survey_granted_settings(struct survey *survey, const struct found *directory);

/* env-files.c: protects the .env file `name` under `root`. */
bool survey_env_file(struct survey *survey, const struct found *root, const char *name);

/* grants.c: why a place cannot be made writable, or NULL. `requested` is false for the policy. */
const char *survey_write_fault(const struct survey *survey, const struct found *found,
                               bool requested);

/* Whether a remembered path still names what was granted. If not, it adds a warning. */
bool survey_remembered_holds(struct survey *survey, const char *given);

/* secrets.c: where the daemon's environment has moved `name`, which is relative to the home
 * directory. Appends nothing if it has not. */
void survey_moved_paths(const char *name, struct strv *paths);

/* settings.c: appends each place of the file, absolute or relative to the home directory. */
void survey_settings_paths(const struct survey *survey, const struct mixed_file *file,
                           struct strv *paths);
