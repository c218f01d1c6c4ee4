/* Finds the parts of a git repository by reading its pointer files. Running git to ask would obey
 * settings that a command may have written. */
#pragma once

#include "src/survey/internal.h"

struct repository {
    const struct found *checkout; /* the directory that holds the `.git` */
    struct found entry;           /* the `.git` itself */
    struct found pointed;         /* what a `.git` file names; `path` is NULL if it is none */
    struct found shared;          /* what a linked worktree's `commondir` names; likewise */
    const struct found *data;     /* holds this checkout's HEAD and index: `entry` or `pointed` */
    const struct found *common;   /* holds the objects, hooks and config: `data` or `shared` */
};

#define AUTO_REPOSITORY CLEANUP(repository_free)

/* `repository` must be zeroed. A missing `.git` is no failure. */
bool repository_read(struct survey *survey, const struct found *checkout,
                     struct repository *repository);

/* Follows the repository's own pointer to a checkout: a linked worktree's `gitdir` file, or a
 * submodule's core.worktree. `back->path` stays NULL unless that leads to this checkout. */
bool repository_follow_back(struct survey *survey, const struct repository *repository,
                            struct found *back);

/* Follows the `gitdir` file in `directory`, which names a linked worktree's `.git`. */
bool repository_follow_gitdir(struct survey *survey, const struct found *directory,
                              struct found *entry);

void repository_free(struct repository *repository);

/* git.c: protects the repository of `checkout`. The workspace's `own` one is also made visible,
 * and under git-commit writable. */
bool survey_repository(struct survey *survey, const struct found *checkout, bool own);

/* hooks.c: closes what git would run or obey from outside the repository's directory. */
bool survey_hooks(struct survey *survey, const struct repository *repository);

/* hooks.c: the part of that which needs no checkout: hooks and a config that are links. */
bool survey_linked_hooks(struct survey *survey, const struct repository *repository);

/* submodules.c: keeps commands from making a `.git` for the repository's submodules, and lists
 * those that have one for survey_submodules to protect. If it `takes_commits`, commands may make
 * one, which is checked when the job ends. */
bool survey_list_submodules(struct survey *survey, const struct repository *repository,
                            bool takes_commits);
bool survey_submodules(struct survey *survey);

/* made.c: after the masks, frees the .env files that were found to hold no secret, in the checkouts
 * that commands may remove. Always true. */
bool survey_release_disposable(struct survey *survey);

/* commits.c: opens the repository less its settings, or fails. */
bool survey_allow_commits(struct survey *survey, const struct repository *repository);

/* commits.c: after the merge, fails if some closing has kept that repository read-only. */
bool survey_confirm_commits(const struct survey *survey);
