#include "daemon/methods/grant-change.h"

#include "daemon/core/grants-file.h"
#include "daemon/core/host.h"
#include "src/base/json.h"
#include "src/base/path.h"
#include "src/plan/risk.h"
#include "src/survey/resolve.h"
#include "src/undo/store.h"

#include <errno.h>
#include <string.h>

static bool is_workspace(const char *path, const struct strv *known)
{
    const char *state_dir = this_host->own.state_dir;
    return strv_contains(known, path) || (state_dir && store_has_history(state_dir, path));
}

bool grant_change_locate(struct grant_change *change, const struct request *request,
                         const struct strv *known)
{
    const char *given = request->workspace ? request->workspace : request->cwd;
    AUTO_FREE char *path = realpath(given, NULL);
    /* A workspace that is gone can still lose its grants. */
    if (!path && !strv_contains(known, given))
        return error_set(&change->err, ERROR_INVALID_PARAMS,
                         "%s cannot be entered: %s; name a directory in the workspace", given,
                         strerror(errno));
    if (!(change->workspace = strdup(path ? path : given)))
        return error_no_memory(&change->err);
    for (bool more = path && !request->workspace; more && path[1]; more = path_climb(path))
        if (is_workspace(path, known)) {
            change->workspace[strlen(path)] = '\0';
            break;
        }
    return true;
}

static bool is_path(struct grant grant)
{
    return grant.kind == GRANT_WRITE || grant.kind == GRANT_READ;
}

static char *make_absolute(const char *workspace, const char *path)
{
    const bool at_home = path[0] == '~' && this_host->home;
    AUTO_FREE char *joined = at_home ? path_join(this_host->home, path + 1 + strspn(path + 1, "/"))
                                     : path_join(workspace, path);
    return joined ? path_tidy(joined) : NULL;
}

/* A path in the workspace is stored relative to it, unless that would look like "~" or "$NAME". */
static const char *stored_form(const char *workspace, const char *path)
{
    const char *inside = path_below(path, workspace) ? path + strlen(workspace) + 1 : path;
    return *inside == '~' || *inside == '$' ? path : inside;
}

static bool pin(struct grant_change *change, const char *directory)
{
    char identity[RESOLVE_IDENTITY_SIZE];
    return !resolve_identity(directory, identity) ||
           json_object_set_new(change->directories, directory, json_string(identity)) == 0 ||
           error_set(&change->err, ERROR_INVALID_PARAMS,
                     "%s is not valid UTF-8, so it cannot be remembered; rename it", directory);
}

static bool is_opened(const struct facts *facts, const char *path)
{
    for (size_t i = 0; i < facts->count; i++)
        if (facts->items[i].origin == ORIGIN_GRANT && fact_shows(&facts->items[i]) &&
            strcmp(facts->items[i].path, path) == 0)
            return true;
    return false;
}

/* The survey has refused what cannot be written, and only warns of the rest. */
static const char *find_fault(const struct facts *facts, enum grant_kind kind,
                              const struct found *found)
{
    if (!found_is_direct(found) && !is_opened(facts, found->path))
        return "is reached by a symlink that a command may have planted; if you mean it, name that "
               "place itself";
    if (kind == GRANT_READ && (found->blocked || found->kind == FILE_MISSING))
        return "does not exist, or cannot be reached; check the path";
    for (size_t i = 0; kind == GRANT_READ && i < facts->count; i++)
        if (facts->items[i].origin == ORIGIN_SBX && facts->items[i].role == FACT_HIDDEN &&
            path_within(found->path, facts->items[i].path))
            return "holds sbx's own state, which no grant opens";
    return NULL;
}

static bool add_path(struct grant_change *change, const struct facts *facts, struct grant grant)
{
    AUTO_FOUND struct found found = {0};
    AUTO_FREE char *path = make_absolute(change->workspace, grant.value);
    if (!(path || error_no_memory(&change->err)) ||
        !resolve_path(NULL, NULL, path, &found, &change->err))
        return false;
    AUTO_JSON json_t *text = json_string(found.path);
    const char *fault = text ? find_fault(facts, grant.kind, &found) : "is not valid UTF-8";
    if (fault)
        return error_set(&change->err, ERROR_POLICY_DENIED, "%s names %s, which %s",
                         remembered_flag(grant.kind), found.path, fault);
    grant.value = stored_form(change->workspace, found.path);
    remembered_add(change->changed, grant);
    const char *risk =
        grant.kind == GRANT_WRITE ? risk_of_writing(facts, getenv("PATH"), found.path) : NULL;
    if (risk)
        strv_addf(&change->risks, "writing %s can change %s", grant.value, risk);
    /* An editor replaces a file whenever it saves, so a file is known by its directory. */
    if (found.kind != FILE_DIRECTORY)
        path_climb(found.path);
    return pin(change, found.path);
}

static bool add_to_file(json_t *workspaces, void *context, struct error *err)
{
    const struct grant_change *change = context;
    const char *workspace = change->workspace;
    json_t *entry = json_object_get(workspaces, workspace);
    const json_t *then = json_object_get(json_object_get(entry, "directories"), workspace);
    /* A directory does not inherit the grants of the one that it replaced. */
    if (!entry || (then && !json_equal(then, json_object_get(change->directories, workspace))))
        if (json_object_set_new(workspaces, workspace, entry = json_object()) != 0)
            return error_no_memory(err);
    size_t counts[GRANT_KINDS] = {0};
    for (struct grant_cursor at = {0}; remembered_next(change->changed, &at);)
        remembered_add(entry, at.grant);
    for (struct grant_cursor at = {0}; remembered_next(entry, &at);)
        if (++counts[at.grant.kind] > REMEMBERED_PER_KIND_MAX)
            return error_set(err, ERROR_LIMIT,
                             "a workspace can remember %d grants of %s; revoke some, or put them "
                             "in a profile",
                             REMEMBERED_PER_KIND_MAX, remembered_flag(at.grant.kind));
    if (!json_object_get(entry, "directories"))
        json_object_set_new(entry, "directories", json_object());
    if (json_object_update(json_object_get(entry, "directories"), change->directories) != 0)
        return error_no_memory(err);
    /* What is written must be read again: a host port, say, can be published only once. */
    AUTO_JSON json_t *document =
        json_pack("{s:i, s:{s:O}}", "version", REMEMBERED_VERSION, "workspaces", workspace, entry);
    AUTO_FREE char *text = json_dump_whole(document, 0);
    if (!text)
        return error_no_memory(err);
    AUTO_JSON json_t *read = remembered_parse(&(struct field_source){
        .err = err, .file = "with the remembered grants", .text = text, .length = strlen(text)});
    return read != NULL;
}

bool grant_change_allow(struct grant_change *change, const struct facts *facts)
{
    const unsigned failures = json_failures();
    change->directories = json_object();
    if (!pin(change, change->workspace))
        return false;
    for (struct grant_cursor at = {0}; remembered_next(change->asked, &at);)
        if (!is_path(at.grant))
            remembered_add(change->changed, at.grant);
        else if (!add_path(change, facts, at.grant))
            return false;
    if (json_failures() != failures || change->risks.failed)
        return error_no_memory(&change->err);
    if (change->unseen && change->risks.count > 0)
        return error_set(&change->err, ERROR_POLICY_DENIED,
                         "the latest denial's grant has to be named with its flags, as the hint "
                         "gives them, because it lets a command run code outside the sandbox: %s",
                         change->risks.items[0]);
    return grants_file_edit(add_to_file, change, &change->err);
}

/* A path is tried as it is spelt and then resolved, since it may have become a symlink. */
static bool remove_grant(struct grant_change *change, json_t *entry, struct grant grant)
{
    AUTO_FREE char *path = is_path(grant) ? make_absolute(change->workspace, grant.value) : NULL;
    AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
    const char *const spellings[] = {grant.value, path,
                                     path ? stored_form(change->workspace, path) : NULL,
                                     real ? stored_form(change->workspace, real) : NULL};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        grant.value = spellings[i];
        if (grant.value && remembered_remove(entry, grant)) {
            remembered_add(change->changed, grant);
            return true;
        }
    }
    return false;
}

static void drop_unused_directories(const char *workspace, json_t *entry)
{
    json_t *directories = json_object_get(entry, "directories");
    AUTO_STRV struct strv used = {0};
    strv_add(&used, workspace);
    for (struct grant_cursor at = {0}; remembered_next(entry, &at);) {
        char *path = is_path(at.grant) ? make_absolute(workspace, at.grant.value) : NULL;
        if (path) {
            strv_adopt(&used, path_parent(path));
            strv_adopt(&used, path);
        }
    }
    const char *key = NULL;
    json_t *identity = NULL;
    void *next = NULL;
    json_object_foreach_safe(directories, next, key, identity)
    {
        if (!used.failed && !strv_contains(&used, key))
            json_object_del(directories, key);
    }
}

static bool remove_from_file(json_t *workspaces, void *context, struct error *err)
{
    struct grant_change *change = context;
    json_t *entry = json_object_get(workspaces, change->workspace);
    AUTO_JSON json_t *asked = json_deep_copy(change->asked ? change->asked : entry);
    for (struct grant_cursor at = {0}; remembered_next(asked, &at);)
        if (!remove_grant(change, entry, at.grant))
            return error_set(err, ERROR_NOT_FOUND,
                             "%s %s is not remembered for %s, so nothing was revoked; `sbxctl "
                             "allow` lists what is",
                             remembered_flag(at.grant.kind), at.grant.value, change->workspace);
    drop_unused_directories(change->workspace, entry);
    if (remembered_is_empty(entry))
        json_object_del(workspaces, change->workspace);
    return true;
}

bool grant_change_revoke(struct grant_change *change)
{
    return grants_file_edit(remove_from_file, change, &change->err);
}

void grant_change_free(struct grant_change *change)
{
    free(change->workspace);
    json_decref(change->asked);
    json_decref(change->changed);
    json_decref(change->directories);
    strv_free(&change->risks);
}
