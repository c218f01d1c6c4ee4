/* The one rule of trust: what a command could have written may close a path, never open one.
 *
 * Opening takes a `struct trusted`, which only the functions here can make. They return NULL for a
 * place that is not trusted, and otherwise a pointer that lives as long as their argument. */
#pragma once

#include "src/survey/repository.h"

struct trusted;

/* The first of the hops that a command could have written, or NULL. */
const char *trust_suspect_hop(struct survey *survey, const struct found *found);

/* Trusted if no hop is suspect, or if `named` holds the destination itself. `named` is text that no
 * command can write, from the request or the policy, and may be NULL. */
const struct trusted *trust_path(struct survey *survey, const struct found *found,
                                 const struct strv *named);

/* As trust_path, for one of the policy's `grants`. Adds a warning if it is not trusted. */
const struct trusted *trust_grant(struct survey *survey, const struct found *found,
                                  const struct strv *grants);

/* For one of sbx's own files, whose hops every plan pins. */
const struct trusted *trust_own(const struct found *found);

/* The checkout around the workspace is trusted unless a command could have made its `.git`. */
const struct trusted *trust_checkout(const struct survey *survey,
                                     const struct repository *repository);

/* Both are NULL unless the repository belongs to its checkout: it is the `.git` itself, or its own
 * pointer leads back to the checkout and is not suspect, or the user named it. */
struct trusted_repository {
    const struct trusted *common, *data;
};

struct trusted_repository trust_repository(struct survey *survey,
                                           const struct repository *repository);

enum opening {
    OPEN_VISIBLE, /* readable inside a private or hidden directory */
    OPEN_SECRET,  /* the same, even if it is a credential store or a .env file */
    OPEN_WRITES,
    OPEN_SOCKET,
    OPEN_DEVICE,
};

/* Opens the place, and keeps the symlinks that lead to it. NULL opens nothing. */
void survey_open(struct survey *survey, const struct trusted *place, enum opening opening,
                 enum fact_origin origin);

/* Counts the place as named by the user; see facts_merge. NULL does nothing. */
void survey_name(struct survey *survey, const struct trusted *place);

/* Shows a directory that only the private /tmp would hide, or a repository that only private-home
 * would, if `place` is its trusted form. Otherwise it adds a warning. */
void survey_reveal(struct survey *survey, const struct found *found, const struct trusted *place,
                   enum fact_origin origin);

/* After the merge: records the directories and files that commands can now write, or fails. */
bool survey_record_writable(struct survey *survey);
