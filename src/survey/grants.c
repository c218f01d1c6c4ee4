/* What is opened besides the workspace: writable roots, the cache, sockets and devices. */
#include "src/survey/trust.h"

#include "src/base/path.h"
#include "src/plan/layout.h"
#include "src/survey/cache.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static bool is_denied(const struct survey *survey, const char *path)
{
    const char *denied = survey_holder(&survey->policy_deny_read, path);
    const char *reopened = survey_holder(&survey->reopened, path);
    const char *workspace = survey->facts->workspace;
    return denied && !(reopened && path_below(reopened, denied)) &&
           !(path_within(path, workspace) && path_below(workspace, denied));
}

const char *survey_write_fault(const struct survey *survey, const struct found *found,
                               bool requested)
{
    const char *path = found->path;
    const char *private = layout_private_root(path);
    if (found->blocked)
        return "cannot be reached; check the permissions on the way";
    if (!path[1] || facts_is_home_or_above(survey->facts, path))
        return "is the home directory or above it; name the directories that are needed, or use "
               "danger_full_access";
    if (path_within(path, "/sys") ||
        (private && (strcmp(private, "/dev") == 0 || strcmp(private, "/proc") == 0)))
        return "belongs to the kernel; grant a device with the policy's `devices`";
    if (survey_holder(&survey->stores, path))
        return "holds credentials or sbx's own files; choose another place";
    if (strv_contains(&survey->request_deny_read, path) ||
        (requested ? is_denied(survey, path)
                   : survey_holder(&survey->request_deny_read, path) != NULL))
        return "is hidden by `deny_read`; choose another place";
    return NULL;
}

/* The path as it would be written from the resolved workspace. */
static char *rebase(const struct survey *survey, const char *path)
{
    if (path[0] == '/' && path_below(path, survey->rules->workspace))
        path += strlen(survey->rules->workspace) + 1;
    return path_join(survey->facts->workspace, path);
}

static bool is_in_carve_out(const struct survey *survey, const char *path)
{
    const struct strv *carve_outs = &survey->rules->carve_outs;
    for (size_t i = 0; i < carve_outs->count; i++) {
        AUTO_FREE char *root = path_join(survey->facts->workspace, carve_outs->items[i]);
        struct stat info;
        if (root && path_below(path, root) && lstat(root, &info) == 0)
            return true;
    }
    return false;
}

/* Whether `path`, or else the directory that holds it, is not the one that was granted. */
static bool is_replaced(const struct rules *rules, const char *path, bool or_parent)
{
    AUTO_FREE char *parent = path_parent(path);
    const char *const places[] = {path, parent};
    for (size_t place = 0; parent && place < (or_parent ? 2U : 1U); place++)
        for (size_t i = 0; i < rules->identities.count; i++) {
            const char *entry = rules->identities.items[i];
            const size_t length = strcspn(entry, " ");
            char now[RESOLVE_IDENTITY_SIZE];
            if (strcmp(entry + length + 1, places[place]) == 0)
                return !resolve_identity(places[place], now) || strlen(now) != length ||
                       strncmp(entry, now, length) != 0;
        }
    return !parent;
}

static void warn_skipped(struct survey *survey, const char *path, const char *fault)
{
    strv_addf(&survey->facts->warnings, "grants the remembered grant of %s is skipped, since it %s",
              path, fault);
}

bool survey_remembered_holds(struct survey *survey, const char *given)
{
    AUTO_FOUND struct found found = {0};
    AUTO_FREE char *path = rebase(survey, given);
    const char *fault = NULL;
    struct error err;
    errno = 0;
    if (!path || !resolve_path(survey->watch, NULL, path, &found, &err))
        fault = "cannot be reached; revoke it";
    else if (!found_is_direct(&found))
        fault = "now leads through a symlink; revoke it, and allow the place that you mean";
    else if (found.kind == FILE_MISSING && !path_within(found.path, survey->facts->workspace))
        fault = "no longer exists; revoke it, or create it and allow it again";
    else if (is_replaced(survey->rules, found.path, true))
        fault = "is not where it was granted: a directory was replaced; allow it again";
    if (fault && (errno == ENOMEM || errno == EIO))
        watch_distrust(survey->watch);
    if (fault)
        warn_skipped(survey, path ? path : given, fault);
    return !fault;
}

/* A grant from the request fails loudly. One from the policy applies where it can. */
static bool grant(struct survey *survey, const char *given, bool requested)
{
    const char *workspace = survey->facts->workspace;
    AUTO_FOUND struct found found = {0};
    AUTO_FREE char *path = rebase(survey, given);
    if (!path)
        return error_no_memory(survey->err);
    strv_add(&survey->named, path);
    if (!survey_find(survey, NULL, path, &found))
        return false;
    const struct rules *rules = survey->rules;
    const bool inside = path_within(found.path, workspace);
    const struct trusted *trusted =
        requested || inside
            ? trust_path(survey, &found, requested ? &rules->allow_write : &rules->writable_roots)
            : trust_grant(survey, &found, &rules->writable_roots);
    const char *fault = survey_write_fault(survey, &found, requested);
    /* In the workspace, a suspect link opens nothing and the place stays as writable as it was. */
    if (!trusted && !inside)
        fault = "is reached by a symlink that a command may have planted; name that place itself";
    if (!fault && trusted && found.kind == FILE_MISSING &&
        (!inside || is_in_carve_out(survey, found.path))) {
        fault = "does not exist; create it first, or name its directory";
        if (!requested && !survey->input->dry && mkdir(found.path, 0777) == 0)
            return grant(survey, given, false);
    }
    if (fault)
        return !requested || error_set(survey->err,
                                       found.kind == FILE_MISSING && trusted ? ERROR_INVALID_PARAMS
                                                                             : ERROR_POLICY_DENIED,
                                       "`allow_write` names %s, which %s", found.path, fault);
    if (found.kind != FILE_MISSING && strcmp(found.path, workspace) != 0)
        survey_open(survey, trusted, OPEN_WRITES, ORIGIN_GRANT);
    return true;
}

/* One that the request could not have is skipped, with a warning. */
static bool grant_remembered(struct survey *survey, const char *given)
{
    const size_t named = survey->named.count;
    if (!survey_remembered_holds(survey, given) || grant(survey, given, true))
        return true;
    if (survey->err->code == ERROR_LIMIT)
        return false;
    while (survey->named.count > named)
        strv_remove(&survey->named, named);
    strv_addf(&survey->facts->warnings, "grants a remembered grant is skipped: %s",
              survey->err->text);
    *survey->err = (struct error){0};
    return true;
}

static bool add_cache(struct survey *survey)
{
    const char *root = survey->input->own->cache_dir;
    const bool writes = survey->rules->mode == MODE_WORKSPACE_WRITE;
    AUTO_FREE char *path =
        root ? cache_directory(root, survey->facts->workspace, writes, !survey->input->dry) : NULL;
    AUTO_FOUND struct found found = {0};
    if (!path)
        return true;
    if (!survey_find(survey, NULL, path, &found))
        return false;
    if (survey->input->dry && found.kind == FILE_MISSING)
        found.kind = FILE_DIRECTORY;
    if (found.blocked || found.kind != FILE_DIRECTORY)
        return true;
    survey_open(survey, trust_own(&found), OPEN_WRITES, ORIGIN_CACHE);
    survey->facts->cache_dir = strdup(found.path);
    return survey->facts->cache_dir || error_no_memory(survey->err);
}

/* It is in the state directory, which every other sandbox has hidden. It is laid out like a cache,
 * so each workspace and mode has its own. The survey never looks inside it. */
static bool add_private_dir(struct survey *survey)
{
    const char *state_dir = survey->input->own->state_dir;
    const bool writes = survey->rules->mode == MODE_WORKSPACE_WRITE;
    if (!survey->rules->private_dir)
        return true;
    AUTO_BUF struct buf root = {0};
    buf_printf(&root, "%s/private-v1/%s", state_dir ? state_dir : "", survey->rules->private_dir);
    AUTO_FREE char *path =
        state_dir && !root.failed
            ? cache_directory(root.data, survey->facts->workspace, writes, !survey->input->dry)
            : NULL;
    AUTO_FOUND struct found found = {0};
    if (path && !survey_find(survey, NULL, path, &found))
        return false;
    if (path && survey->input->dry && found.kind == FILE_MISSING)
        found.kind = FILE_DIRECTORY;
    if (!path || !found_is_directory(&found))
        return error_set(survey->err, ERROR_EXECUTION,
                         "cannot make the private directory %s, so nothing ran; check that sbxd "
                         "has a state directory that it can write",
                         path ? path : survey->rules->private_dir);
    survey_open(survey, trust_own(&found), OPEN_WRITES, ORIGIN_PRIVATE);
    return true;
}

static bool grant_socket(struct survey *survey, const char *path)
{
    AUTO_FOUND struct found found = {0};
    AUTO_FOUND struct found own = {0};
    if (!survey_find(survey, NULL, path, &found) ||
        !survey_find(survey, NULL, survey->input->own->socket, &own))
        return false;
    if (found.blocked || found.kind == FILE_REGULAR)
        return true;
    const struct trusted *trusted = trust_grant(survey, &found, &survey->rules->sockets);
    if (!trusted || survey_holder(&survey->request_deny_read, found.path))
        return true;
    /* A granted directory is readable too. */
    if (found.kind == FILE_DIRECTORY && strv_contains(&survey->stores, found.path))
        return error_set(survey->err, ERROR_POLICY_DENIED,
                         "the policy's `sockets` names %s, which holds credentials or sbx's own "
                         "files; name the socket itself",
                         path);
    if (path_within(own.path, found.path))
        return error_set(survey->err, ERROR_POLICY_DENIED,
                         "the policy's `sockets` covers sbxd's own socket, through which a command "
                         "could leave its sandbox; remove %s from it",
                         path);
    survey_open(survey, trusted, OPEN_SOCKET, ORIGIN_GRANT);
    return true;
}

static bool grant_device(struct survey *survey, const char *path)
{
    AUTO_FOUND struct found found = {0};
    if (!survey_find(survey, NULL, path, &found))
        return false;
    if (!found.blocked && path_below(found.path, "/dev") && !path_within(found.path, "/dev/shm") &&
        !path_within(found.path, "/dev/pts"))
        survey_open(survey, trust_grant(survey, &found, &survey->rules->devices), OPEN_DEVICE,
                    ORIGIN_GRANT);
    return true;
}

bool survey_grants(struct survey *survey)
{
    const struct rules *rules = survey->rules;
    /* The daemon checked this when it chose the grants, so it has only just happened. */
    if (is_replaced(rules, survey->facts->workspace, false))
        return error_set(survey->err, ERROR_EXECUTION,
                         "another directory has taken the place of %s, whose remembered grants "
                         "it does not get; nothing ran, so send the request again",
                         survey->facts->workspace);
    bool ok = true;
    const size_t own = rules->allow_write.count - rules->remembered_writes;
    for (size_t i = 0; ok && i < own; i++)
        ok = grant(survey, rules->allow_write.items[i], true);
    for (size_t i = own; ok && i < rules->allow_write.count; i++)
        ok = grant_remembered(survey, rules->allow_write.items[i]);
    for (size_t i = 0; ok && i < rules->writable_roots.count; i++)
        ok = grant(survey, rules->writable_roots.items[i], false);
    for (size_t i = 0; ok && i < rules->fallback_roots.count; i++)
        ok = cache_takes_overlays(survey->input->own->cache_dir) ||
             grant(survey, rules->fallback_roots.items[i], false);
    for (size_t i = 0; ok && i < rules->sockets.count; i++)
        ok = grant_socket(survey, rules->sockets.items[i]);
    for (size_t i = 0; ok && i < rules->devices.count; i++)
        ok = grant_device(survey, rules->devices.items[i]);
    return ok && add_cache(survey) && add_private_dir(survey);
}
