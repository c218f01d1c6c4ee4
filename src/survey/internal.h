/* What the parts of the survey share. */
#pragma once

#include "src/survey/lookup.h"
#include "src/survey/survey.h"

#define SURVEY_ALIASES_MAX 256

/* A protected file that has more than one name. */
struct aliased {
    struct fact fact; /* owns its path */
    uint64_t names;
};

struct repository {
    struct lookup entry;  /* the `.git` itself */
    struct lookup named;  /* the directory that a `.git` file names */
    struct lookup shared; /* the main repository of a worktree */
    const struct lookup *data, *common;
};

struct survey {
    const struct survey_input *input;
    const struct rules *rules;
    struct watch *watch;
    struct facts *facts;
    struct error *err;
    char *permitted; /* the outermost of the policy's `workspaces` that holds it, or NULL */
    char *unproven;  /* a subdirectory opened for commits on the word of a `.git` alone, or NULL */
    struct strv granted; /* what write grants name, as text, from the resolved workspace on */
    struct strv denied, reopened, hidden; /* deny_read, allow_read and hidden, resolved */
    struct strv sealed;                   /* credential stores and sbx's own directories */
    struct aliased aliased[SURVEY_ALIASES_MAX];
    size_t aliased_count;
};

/* survey-facts.c */

bool survey_find(struct survey *survey, const char *base, const char *path, struct lookup *found);
void survey_add(struct survey *survey, const struct lookup *found, enum fact_role role,
                enum fact_origin origin);
void survey_add_links(struct survey *survey, const struct lookup *found, enum fact_origin origin);

/* Protects what was found and the symlinks on the way to it. */
void survey_protect(struct survey *survey, const struct lookup *found, enum fact_role role,
                    enum fact_origin origin);

/* Lists a missing path to be moved aside if it appears. */
void survey_forbid(struct survey *survey, const struct lookup *found, enum fact_role role,
                   enum fact_origin origin);

/* Has a name held by a placeholder: a file with `text`, or for NULL an empty directory. */
bool survey_add_placeholder(struct survey *survey, const struct lookup *found, const char *text,
                            enum fact_origin origin);

/* Whether it is missing, or may be another job's placeholder and so can go at any moment. */
bool survey_is_vacant(const struct lookup *found, const char *text);

/* Shows a directory that only the private /tmp would hide. */
void survey_reveal(struct survey *survey, const struct lookup *found, enum fact_origin origin);

/* Whether the policy or a grant opens the protected name at `path`, which is unresolved. */
bool survey_is_lifted(const struct survey *survey, const char *path);

/* The longest of `roots` that holds `path`, or NULL. */
const char *survey_holder(const struct strv *roots, const char *path);

/* survey-links.c */

/* Whether commands have been able to write to a directory above resolved `path`. */
bool survey_lies_where_written(const struct survey *survey, const char *path);

/* Whether a command could have dressed an ordinary directory up as this resolved repository. */
bool survey_could_be_forged(const struct survey *survey, const char *repository);

/* A symlink on the way that lies where commands have been able to write, or NULL. Even one that
 * stays in there can lead to a carve-out or a secret. */
const char *survey_planted_link(const struct survey *survey, const struct lookup *found);

/* For grants: the same, or one in the workspace. */
const char *survey_doubtful_link(const struct survey *survey, const struct lookup *found);

/* For one of the policy's `grants`: whether there is no such link, or they name its target too.
 * Otherwise it adds a warning. */
bool survey_trusts(struct survey *survey, const struct lookup *found, const struct strv *grants);

/* Remembers the writable directories listed so far. */
void survey_note_written(struct survey *survey);

/* survey-secrets.c: what must not be read, and then sbx's own files. */
bool survey_secrets(struct survey *survey);
bool survey_own_files(struct survey *survey);

/* survey-grants.c: the writable roots, the cache, sockets and devices. */
bool survey_grants(struct survey *survey);

/* Why a place cannot be made writable, or NULL. `requested` is false for the policy's grants. */
const char *survey_write_fault(const struct survey *survey, const struct lookup *found,
                               bool requested);

/* survey-workspace.c: carve-outs, and the repositories and .env files in and around it. */
bool survey_workspace(struct survey *survey);

/* survey-outer.c: the relative rules of the permitted workspaces around this one. */
bool survey_outer(struct survey *survey);

/* survey-git.c: the `.git` in resolved `directory`. `own` is for the workspace's repository. */
bool survey_repository(struct survey *survey, const char *directory, bool own);

/* Whether resolved `path` is a `.git`, or in one. */
bool survey_is_repository_data(const char *path);

/* Whether `repository`, as read in resolved `directory`, lists that as a linked worktree. */
bool survey_names_worktree(struct survey *survey, const char *directory,
                           const struct repository *repository, bool *does);

/* Whether `directory` is a linked worktree of the repository around `project`, or for NULL of any.
 * Both are resolved. */
bool survey_is_worktree(struct survey *survey, const char *directory, const char *project,
                        bool *is);

/* Looks up the path that a file holds after `prefix`. `found->path` stays NULL if there is none. */
bool survey_follow_pointer(struct survey *survey, const char *base, const char *name,
                           const char *prefix, struct lookup *found);

/* Whether a write grant names it, or it has been opened for commits. */
bool survey_is_granted(const struct survey *survey, const struct lookup *found);

/* survey-commits.c: opens the repository of the checkout in `directory`, or fails. */
bool survey_allow_commits(struct survey *survey, const char *directory,
                          const struct repository *repository);

/* Once all protected paths are listed: fails if one of them holds `unproven`. */
bool survey_confirm_commits(const struct survey *survey);

/* survey-aliases.c */
void survey_note_aliases(struct survey *survey, const struct lookup *found, enum fact_role role,
                         enum fact_origin origin);
bool survey_aliases(struct survey *survey);
