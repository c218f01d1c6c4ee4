#define SURVEY_ADDS_FACTS
#include "src/survey/trust.h"

#include "src/base/path.h"
#include "src/plan/layout.h"
#include "src/policy/secrets.h"
#include "src/survey/git-entries.h"
#include "src/survey/written.h"

#include <errno.h>
#include <string.h>

struct trusted {
    struct found found;
};

static const struct trusted *trusted_if(bool condition, const struct found *found)
{
    return condition ? CONTAINER_OF(found, const struct trusted, found) : NULL;
}

static bool is_written(const struct survey *survey, const char *path, unsigned kinds)
{
    const struct survey_own *own = survey->input->own;
    return (own->state_dir && written_covers(own->state_dir, path, kinds)) ||
           (own->cache_dir && path_below(path, own->cache_dir));
}

/* A symlink in the workspace is suspect before any command has run, since it came with a clone.
 * Commands can change a pointer inside an existing `.git` only under git-commit. If one created the
 * whole `.git`, the pointer opens only that command's own directory. */
static bool could_have_written(const struct survey *survey, const struct found *found, size_t hop)
{
    const char *path = found->hops.items[hop];
    if (found_hop_is_symlink(found, hop))
        return (survey->workspace.path && path_below(path, survey->workspace.path)) ||
               is_written(survey, path, WRITTEN_ANY);
    return is_written(survey, path, strstr(path, "/.git/") ? WRITTEN_AS_REPOSITORY : WRITTEN_ANY);
}

static const char *first_written(const struct survey *survey, const struct found *found,
                                 size_t start)
{
    for (size_t i = start; i < found->hops.count; i++)
        if (could_have_written(survey, found, i))
            return found->hops.items[i];
    return NULL;
}

/* Whether the destination lies in `protected`, although the given text spells neither that
 * directory's own name nor the name by which its project knows it. */
static bool enters_without_naming(const struct found *found, const struct found *protected)
{
    if (!path_within(found->path, protected->path))
        return false;
    AUTO_FREE char *given = path_tidy(found->given);
    const size_t rest = strlen(found->path) - strlen(protected->path);
    if (!given || strlen(given) < rest ||
        strcmp(given + strlen(given) - rest, found->path + strlen(protected->path)) != 0)
        return true;
    given[strlen(given) - rest] = '\0';
    return strcmp(path_name(given), path_name(protected->path)) != 0 &&
           strcmp(path_name(given), path_name(protected->given)) != 0;
}

/* Whether the destination lies in something that `project` keeps read-only. In doubt, true. */
static bool enters_carve_out(struct survey *survey, const struct found *found,
                             const struct found *project)
{
    const struct strv *carve_outs = &survey->rules->carve_outs;
    AUTO_REPOSITORY struct repository repository = {0};
    AUTO_FOUND struct found carve_out = {0};
    if (!repository_read(survey, project, &repository) ||
        (path_below(repository.common->path, project->path) &&
         enters_without_naming(found, repository.common)))
        return true;
    for (size_t i = 0; i < carve_outs->count; i++)
        if (!resolve_path(survey->watch, project, carve_outs->items[i], &carve_out, survey->err) ||
            (path_below(carve_out.path, project->path) && enters_without_naming(found, &carve_out)))
            return true;
    return false;
}

/* The record cannot follow a subtree that the user copies or moves out. So whoever made a hop, it
 * may not lead into what a project above the destination protects. In doubt, true. */
static bool enters_protected(struct survey *survey, const struct found *found)
{
    AUTO_FREE char *path = strdup(found->path);
    AUTO_FOUND struct found place = {0};
    do {
        if (!path || !resolve_path(survey->watch, NULL, path, &place, survey->err) ||
            (secrets_is_env_file(path_name(path)) && enters_without_naming(found, &place)) ||
            (survey->rules->mode == MODE_WORKSPACE_WRITE && path_below(found->path, path) &&
             enters_carve_out(survey, found, &place)))
            return true;
    } while (path_climb(path));
    return false;
}

const char *trust_suspect_hop(struct survey *survey, const struct found *found)
{
    const char *written = first_written(survey, found, 0);
    if (written || found->hops.count == 0)
        return written;
    return enters_protected(survey, found) ? found->hops.items[found->hops.count - 1] : NULL;
}

const struct trusted *trust_path(struct survey *survey, const struct found *found,
                                 const struct strv *named)
{
    return trusted_if(
        (named && strv_contains(named, found->path)) || !trust_suspect_hop(survey, found), found);
}

const struct trusted *trust_grant(struct survey *survey, const struct found *found,
                                  const struct strv *grants)
{
    const char *hop = strv_contains(grants, found->path) ? NULL : trust_suspect_hop(survey, found);
    if (hop)
        strv_addf(&survey->facts->warnings,
                  "symlink a grant is not applied, because a command may have "
                  "planted the symlink %s; if you mean %s, name that path too",
                  hop, found->path);
    return trusted_if(!hop, found);
}

const struct trusted *trust_own(const struct found *found)
{
    return trusted_if(true, found);
}

const struct trusted *trust_checkout(const struct survey *survey,
                                     const struct repository *repository)
{
    AUTO_FREE char *entry = path_join(repository->checkout->path, ".git");
    return trusted_if(entry && !is_written(survey, entry, WRITTEN_ANY), repository->checkout);
}

/* A job that commits can add an entry that names any checkout. That proves nothing if a command
 * could have written the checkout's `.git` as well. */
static bool could_have_forged(const struct survey *survey, const struct repository *repository)
{
    const char *state_dir = survey->input->own->state_dir;
    const char *data = repository->data->path;
    AUTO_FREE char *pointer = path_join(data, "gitdir");
    /* The job records the entry before it removes its notice, so the order matters. */
    return !trust_checkout(survey, repository) && state_dir &&
           (!pointer || git_entry_is_unchecked(state_dir, data, repository->checkout->path) ||
            written_covers(state_dir, pointer, WRITTEN_AS_ENTRY));
}

struct trusted_repository trust_repository(struct survey *survey,
                                           const struct repository *repository)
{
    const struct found *common = repository->common;
    const struct found *data = repository->data;
    AUTO_FOUND struct found back = {0};
    const bool belongs =
        common->hops.count == 0 ||
        (strv_contains(&survey->named, common->path) && path_within(data->path, common->path)) ||
        (repository_follow_back(survey, repository, &back) && back.path &&
         !first_written(survey, &back, back.inherited) && !could_have_forged(survey, repository));
    return (struct trusted_repository){trusted_if(belongs, common), trusted_if(belongs, data)};
}

static enum fact_role role_of(enum opening opening)
{
    switch (opening) {
    case OPEN_WRITES:
        return FACT_WRITABLE;
    case OPEN_SOCKET:
        return FACT_SOCKET;
    case OPEN_DEVICE:
        return FACT_DEVICE;
    case OPEN_VISIBLE:
    case OPEN_SECRET:
        break;
    }
    return FACT_READABLE;
}

void survey_open(struct survey *survey, const struct trusted *place, enum opening opening,
                 enum fact_origin origin)
{
    if (!place)
        return;
    const struct found *found = &place->found;
    facts_add(&survey->openings, &(struct fact){.path = found->path,
                                                .role = role_of(opening),
                                                .origin = origin,
                                                .kind = found->kind,
                                                .device = found->device,
                                                .inode = found->inode,
                                                .born = found->born});
    if (opening == OPEN_SECRET)
        strv_add(&survey->reopened, found->path);
    if (opening != OPEN_DEVICE)
        survey_pin_links(survey, found, origin);
}

void survey_name(struct survey *survey, const struct trusted *place)
{
    if (place)
        strv_add(&survey->named, place->found.path);
}

static bool is_shown(const struct survey *survey, const char *path)
{
    for (size_t i = 0; i < survey->openings.count; i++) {
        const struct fact *fact = &survey->openings.items[i];
        if (fact_shows(fact) && layout_private_root(fact->path) && path_within(path, fact->path))
            return true;
    }
    return false;
}

void survey_reveal(struct survey *survey, const struct found *found, const struct trusted *place,
                   enum fact_origin origin)
{
    const char *path = found->path;
    const bool in_private_home = survey->rules->private_home && origin == ORIGIN_REPOSITORY &&
                                 survey->home.path && path_below(path, survey->home.path);
    if (!found_is_directory(found) ||
        !(path_below(path, "/tmp") || path_below(path, "/dev/shm") || in_private_home) ||
        survey_holder(&survey->policy_deny_read, path) ||
        survey_holder(&survey->request_deny_read, path) || survey_holder(&survey->stores, path) ||
        is_shown(survey, path))
        return;
    survey_open(survey, place, OPEN_VISIBLE, origin);
    if (!place)
        strv_addf(&survey->facts->warnings,
                  "symlink %s stays hidden like the rest of its %s directory, because a "
                  "command may have planted what leads to it; if commands need it, add it to the "
                  "policy's `allow_read`",
                  path, in_private_home ? "home" : "temporary");
}

static enum written_kind kind_of(const struct facts *facts, const struct fact *root)
{
    if (root->origin == ORIGIN_REPOSITORY)
        return WRITTEN_AS_REPOSITORY;
    AUTO_FREE char *entry = path_join(root->path, ".git");
    for (size_t i = 0; entry && i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        const bool exists = fact->kind != FILE_MISSING || fact->role == FACT_PLACEHOLDER;
        const bool opened = fact->role == FACT_WRITABLE && fact->origin == ORIGIN_REPOSITORY;
        if (strcmp(fact->path, entry) == 0 && exists && (fact_protects(fact) || opened))
            return WRITTEN_BUT_GIT;
    }
    return WRITTEN_WHOLE;
}

bool survey_record_writable(struct survey *survey)
{
    const char *state_dir = survey->input->own->state_dir;
    for (size_t i = 0; !survey->input->dry && i < survey->openings.count; i++) {
        const struct fact *root = &survey->openings.items[i];
        if (root->role != FACT_WRITABLE || root->kind == FILE_MISSING ||
            root->origin == ORIGIN_CACHE)
            continue;
        if (!state_dir)
            return error_set(survey->err, ERROR_EXECUTION,
                             "sbxd has no state directory in which to record that commands can "
                             "write %s, so nothing ran; set HOME or XDG_STATE_HOME for it",
                             root->path);
        const enum written_kind kind =
            root->kind == FILE_DIRECTORY ? kind_of(survey->facts, root) : WRITTEN_AS_FILE;
        if (!written_record(state_dir, root, kind))
            return error_set(survey->err, ERROR_EXECUTION,
                             "cannot record in %s/written that commands can write %s: %s; nothing "
                             "ran. Make room there or mend its permissions, or use read_only",
                             state_dir, root->path, strerror(errno));
    }
    return true;
}
