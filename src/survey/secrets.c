/* What commands cannot read, and sbx's own files, which they cannot change. */
#include "src/survey/trust.h"

#include "src/base/path.h"
#include "src/os/file.h"
#include "src/plan/layout.h"
#include "src/policy/secrets.h"

#include <string.h>

/* Root owns these, so it needs no capability to read them. */
static const char *const root_secrets[] = {
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssl/private",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/run/secrets",
};

/* A variable that moves what is under a directory of the home, to `within` its own value. */
static const struct {
    const char *directory, *variable, *within;
} moved_by_variable[] = {{".config", "XDG_CONFIG_HOME", ""},
                         {".local/share", "XDG_DATA_HOME", ""},
                         {".cache", "XDG_CACHE_HOME", ""},
                         {".cargo", "CARGO_HOME", ""},
                         {".codex", "CODEX_HOME", ""},
                         {".claude", "CLAUDE_CONFIG_DIR", ""},
                         {".docker", "DOCKER_CONFIG", ""},
                         {".gradle", "GRADLE_USER_HOME", ""},
                         {".bundle", "BUNDLE_USER_HOME", ""},
                         {".gnupg", "GNUPGHOME", ""},
                         {".config/gh", "GH_CONFIG_DIR", ""},
                         {".config/gcloud", "CLOUDSDK_CONFIG", ""},
                         {".cache/huggingface", "HF_HOME", ""},
                         {".config/containers", "XDG_RUNTIME_DIR", "/containers"}};

void survey_moved_paths(const char *name, struct strv *paths)
{
    for (size_t i = 0; i < COUNT_OF(moved_by_variable); i++) {
        const char *directory = moved_by_variable[i].directory;
        const char *base =
            path_within(name, directory) ? getenv(moved_by_variable[i].variable) : NULL;
        if (base && base[0] == '/')
            strv_addf(paths, "%s%s%s", base, moved_by_variable[i].within, name + strlen(directory));
    }
}

static bool hide_store(struct survey *survey, const struct found *from, const char *path,
                       enum fact_origin origin)
{
    AUTO_FOUND struct found found = {0};
    if (!survey_find(survey, from, path, &found))
        return false;
    if (origin == ORIGIN_CREDENTIAL && strv_contains(&survey->reopened, found.path))
        return true;
    survey_close(survey, &found, CLOSE_READS, origin);
    strv_add(&survey->stores, found.path);
    return true;
}

static bool hide_credentials(struct survey *survey)
{
    AUTO_STRV struct strv elsewhere = {0};
    for (const char *const *store = secrets_in_home; *store; store++) {
        if (survey->home.path && !hide_store(survey, &survey->home, *store, ORIGIN_CREDENTIAL))
            return false;
        survey_moved_paths(*store, &elsewhere);
    }
    for (size_t i = 0; survey->facts->superuser && i < COUNT_OF(root_secrets); i++)
        strv_add(&elsewhere, root_secrets[i]);
    for (size_t i = 0; i < elsewhere.count; i++)
        if (!hide_store(survey, NULL, elsewhere.items[i], ORIGIN_CREDENTIAL))
            return false;
    return !elsewhere.failed || error_no_memory(survey->err);
}

/* settings.c closes them, once the grants are known. No grant may make one writable. */
static bool list_mixed_files(struct survey *survey)
{
    AUTO_STRV struct strv paths = {0};
    for (const struct mixed_file *file = secrets_mixed; file->path; file++)
        survey_settings_paths(survey, file, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FOUND struct found found = {0};
        const char *path = paths.items[i];
        if (!survey_find(survey, path[0] == '/' ? NULL : &survey->home, path, &found))
            return false;
        if (found.kind != FILE_OTHER && !strv_contains(&survey->reopened, found.path))
            strv_add(&survey->stores, found.path);
    }
    return !paths.failed || error_no_memory(survey->err);
}

static bool can_hide(const char *path)
{
    const char *private = layout_private_root(path);
    return path[1] &&
           (!private || strcmp(private, "/tmp") == 0 || strcmp(private, "/dev/shm") == 0);
}

static bool hide_listed(struct survey *survey, const struct strv *paths, struct strv *resolved)
{
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FOUND struct found found = {0};
        if (!survey_find(survey, NULL, paths->items[i], &found))
            return false;
        if (!can_hide(found.path) && found_is_direct(&found))
            return error_set(survey->err, ERROR_EXECUTION,
                             "`deny_read` cannot be enforced for %s, so nothing ran; name a path "
                             "below / and outside /dev and /proc",
                             found.path);
        if (!can_hide(found.path))
            continue;
        survey_close(survey, &found, CLOSE_READS, ORIGIN_DENY_READ);
        strv_add(resolved, found.path);
    }
    return true;
}

/* `grants` is the list that holds `path`. */
static bool reopen(struct survey *survey, const char *path, const struct strv *grants)
{
    AUTO_FOUND struct found found = {0};
    if (!survey_find(survey, NULL, path, &found))
        return false;
    const struct trusted *trusted = found.blocked ? NULL : trust_grant(survey, &found, grants);
    if (grants == &survey->rules->revealed &&
        (survey_holder(&survey->stores, found.path) ||
         survey_holder(&survey->request_deny_read, found.path)))
        strv_addf(&survey->facts->warnings,
                  "unreadable %s stays hidden: `allow_read` opens neither sbx's own state nor what "
                  "the request's `deny_read` hides",
                  found.path);
    if (can_hide(found.path) && !survey_holder(&survey->request_deny_read, found.path) &&
        !survey_holder(&survey->stores, found.path))
        survey_open(survey, trusted, OPEN_SECRET, ORIGIN_GRANT);
    return true;
}

bool survey_secrets(struct survey *survey)
{
    const struct survey_own *own = survey->input->own;
    const struct rules *rules = survey->rules;
    const char *const directories[] = {own->state_dir, own->cache_dir};
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        if (directories[i] && !survey->input->dry)
            file_make_directories(directories[i]);
        if (directories[i] && !hide_store(survey, NULL, directories[i], ORIGIN_SBX))
            return false;
    }
    if (!hide_listed(survey, &rules->hidden, &survey->request_deny_read) ||
        !hide_listed(survey, &rules->deny_read, &survey->policy_deny_read))
        return false;
    for (size_t i = 0; i < rules->allow_read.count; i++)
        if (!reopen(survey, rules->allow_read.items[i], &rules->allow_read))
            return false;
    for (size_t i = 0; i < rules->revealed.count; i++)
        if ((i < rules->revealed.count - rules->remembered_reads ||
             survey_remembered_holds(survey, rules->revealed.items[i])) &&
            !reopen(survey, rules->revealed.items[i], &rules->revealed))
            return false;
    return hide_credentials(survey) && list_mixed_files(survey);
}

static bool protect_own(struct survey *survey, const char *path)
{
    AUTO_FOUND struct found found = {0};
    if (!survey_find(survey, NULL, path, &found))
        return false;
    if (found.blocked && !facts_writable(&survey->openings, found.path))
        return true;
    survey_close_or_evict(survey, &found, ORIGIN_SBX);
    for (size_t i = 0; i < survey->openings.count; i++) {
        const struct fact *fact = &survey->openings.items[i];
        if (fact->role == FACT_WRITABLE && path_within(fact->path, found.path))
            return error_set(survey->err, ERROR_POLICY_DENIED,
                             "%s is sbx's own, and is never writable; choose another place",
                             found.path);
    }
    return true;
}

/* The directory is made if a command could make it, since a policy in it would take effect. */
static bool protect_config(struct survey *survey, const char *path)
{
    AUTO_FOUND struct found found = {0};
    if (!survey_find(survey, NULL, path, &found))
        return false;
    if (found.kind == FILE_MISSING && !survey->input->dry &&
        facts_writable(&survey->openings, found.path))
        file_make_directories(found.path);
    return protect_own(survey, path);
}

/* The state directory is never writable, so no command can change what another trusts. */
static bool show_bundles(struct survey *survey)
{
    const char *state_dir = survey->input->own->state_dir;
    AUTO_FREE char *path = state_dir ? path_join(state_dir, "ca-bundles") : NULL;
    AUTO_FOUND struct found found = {0};
    if (!path || !(survey->input->dry || file_make_directories(path)))
        return error_set(
            survey->err, ERROR_EXECUTION,
            "request rules and secrets need a writable state directory for their "
            "certificates, so nothing ran; start sbxd with HOME or XDG_STATE_HOME set");
    if (!survey_find(survey, NULL, path, &found))
        return false;
    if (survey->input->dry && found.kind == FILE_MISSING)
        found.kind = FILE_DIRECTORY;
    survey_open(survey, trust_own(&found), OPEN_VISIBLE, ORIGIN_SBX);
    survey->facts->bundles_dir = strdup(found.path);
    return survey->facts->bundles_dir || error_no_memory(survey->err);
}

bool survey_own_files(struct survey *survey)
{
    const struct survey_own *own = survey->input->own;
    if (own->config_dir && !protect_config(survey, own->config_dir))
        return false;
    for (size_t i = 0; i < own->files.count; i++)
        if (!protect_own(survey, own->files.items[i]))
            return false;
    AUTO_FOUND struct found init = {0};
    if (!survey_find(survey, NULL, own->init_program, &init))
        return false;
    survey_open(survey, trust_own(&init), OPEN_VISIBLE, ORIGIN_SBX);
    return !rules_inspect_tls(survey->rules) || show_bundles(survey);
}
