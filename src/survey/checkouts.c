#include "src/survey/checkouts.h"

#include "src/base/path.h"
#include "src/plan/layout.h"

#include <string.h>

bool checkouts_can_write(const struct survey *survey, const char *path)
{
    const struct fact *decider = layout_decider(survey->facts, path);
    return decider && decider->role == FACT_WRITABLE;
}

static void judge_store(const struct facts *facts, struct checkout *checkout)
{
    const char *path = checkout->store.path;
    const char *private = layout_private_root(path);
    bool visible = !private;
    bool hidden_inside = false;
    for (const struct fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        if (fact->role == FACT_HIDDEN && path_below(fact->path, path))
            hidden_inside = true;
        else if (fact->role == FACT_HIDDEN && path_within(path, fact->path))
            visible = false;
        else if (fact_shows(fact) && path_within(path, fact->path))
            visible |= !private || path_within(fact->path, private);
    }
    checkout->store_hidden = !visible || hidden_inside;
    checkout->store_readable = !checkout->store_hidden && found_is_directory(&checkout->store);
}

/* Adds a checkout inside `*nearest`, and makes it the nearest. `store` is relative to `data`. */
static bool add(struct survey *survey, struct checkouts *checkouts, enum vcs vcs,
                const struct found *root, const struct found *data, const char *store,
                struct checkout **nearest)
{
    struct checkout *checkout = calloc(1, sizeof(*checkout));
    if (!checkout)
        return error_no_memory(survey->err);
    *checkout = (struct checkout){.vcs = vcs, .outer = *nearest, .next = checkouts->first};
    *nearest = checkouts->first = checkout;
    if (!survey_find(survey, NULL, root->path, &checkout->root) ||
        !survey_find(survey, NULL, data->path, &checkout->data) ||
        !survey_find(survey, &checkout->data, store, &checkout->store))
        return false;
    checkout->writable = checkouts_can_write(survey, data->path);
    judge_store(survey->facts, checkout);
    /* Each look at the facts takes time in proportion to their number. */
    return survey_spend(survey, survey->facts->count / 256);
}

static bool add_those_at(struct survey *survey, struct checkouts *checkouts, const char *path,
                         struct checkout **nearest)
{
    AUTO_FOUND struct found root = {0};
    AUTO_FOUND struct found mercurial = {0};
    AUTO_FOUND struct found jj = {0};
    AUTO_REPOSITORY struct repository git = {0};
    if (!survey_find(survey, NULL, path, &root) || !survey_find(survey, &root, ".hg", &mercurial) ||
        !survey_find(survey, &root, ".jj", &jj) || !repository_read(survey, &root, &git))
        return false;
    const bool vacant = survey_is_vacant(&git.entry, NULL);
    /* A workspace whose missing `.git` is granted is about to get a repository. */
    const bool awaits_git = vacant && !*nearest && strcmp(path, survey->facts->workspace) == 0 &&
                            survey_is_lifted(survey, git.entry.path);
    const bool has_git = awaits_git || (!vacant && found_is_directory(git.common));
    return (!found_is_directory(&mercurial) ||
            add(survey, checkouts, VCS_MERCURIAL, &root, &mercurial, "store", nearest)) &&
           (!found_is_directory(&jj) ||
            add(survey, checkouts, VCS_JJ, &root, &jj, "repo/store/git/objects", nearest)) &&
           (!has_git || add(survey, checkouts, VCS_GIT, &root, git.common, "objects", nearest));
}

bool checkouts_around(struct survey *survey, struct checkouts *checkouts, const char *path,
                      struct checkout **nearest)
{
    *nearest = NULL;
    if (!checkouts->nearest && !(checkouts->nearest = json_object()))
        return error_no_memory(survey->err);
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *directory = strndup(path, slash == path ? 1 : (size_t)(slash - path));
        if (!directory)
            return error_no_memory(survey->err);
        const json_t *known = json_object_get(checkouts->nearest, directory);
        if (known) {
            memcpy((void *)nearest, json_string_value(known), sizeof(struct checkout *));
            continue;
        }
        if (!add_those_at(survey, checkouts, directory, nearest))
            return false;
        if (json_object_set_new_nocheck(
                checkouts->nearest, directory,
                json_stringn_nocheck((const char *)nearest, sizeof(struct checkout *))) != 0)
            return error_no_memory(survey->err);
    }
    return true;
}

const char *checkout_relative(const struct checkout *checkout, const char *path)
{
    return path + strlen(checkout->root.path) + (checkout->root.path[1] != '\0');
}

void checkouts_free(struct checkouts *checkouts)
{
    for (struct checkout *checkout; (checkout = checkouts->first); free(checkout)) {
        checkouts->first = checkout->next;
        found_free(&checkout->root);
        found_free(&checkout->data);
        found_free(&checkout->store);
        buf_free(&checkout->attributes);
        buf_free(&checkout->excludes);
        buf_free(&checkout->tracked);
    }
    json_decref(checkouts->nearest);
    checkouts->nearest = NULL;
}
