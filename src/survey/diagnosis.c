/* Checks each symptom against the plan, and each write grant against the host. */
#include "src/survey/diagnosis.h"

#include "src/base/json.h"
#include "src/base/path.h"
#include "src/plan/layout.h"
#include "src/plan/risk.h"
#include "src/policy/symptoms.h"
#include "src/survey/resolve.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct diagnosis {
    const struct diagnosis_input *input;
    const struct facts *facts;
    struct findings *findings;
    struct strv directories; /* that the command tried to make */
    bool has_unplaced_write; /* the output has a refused write, and no path that fits */
};

static bool exists(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

static bool is_refused(const struct facts *facts, const char *path)
{
    for (size_t i = 0; i < facts->count; i++)
        if (facts->items[i].role == FACT_SCRATCH && path_within(path, facts->items[i].path))
            return false;
    const struct fact *decider = layout_decider(facts, path);
    if (!decider)
        return !layout_private_root(path) || path_within(path, facts->workspace);
    /* Nothing is mounted on a missing path, unless it has a placeholder. */
    return decider->role != FACT_WRITABLE &&
           (decider->kind != FILE_MISSING || decider->role == FACT_PLACEHOLDER ||
            !facts_writable(facts, path));
}

static const struct fact *protected_below(const struct facts *facts, const char *path)
{
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if (fact_protects(fact) && fact->kind != FILE_MISSING && path_below(fact->path, path))
            return fact;
    }
    return NULL;
}

static const char *shown_path(const struct facts *facts, const char *path)
{
    return path_below(path, facts->cwd) ? path + strlen(facts->cwd) + 1 : path;
}

static void note_stale(struct diagnosis *diagnosis, const char *path, enum symptom_action action)
{
    const struct facts *facts = diagnosis->facts;
    AUTO_BUF struct buf note = {0};
    text_quote(&note, shown_path(facts, path));
    if (action == ACTION_GIT_REMOVE) {
        buf_puts(&note, " is stale: it is protected, so git could not remove it. To finish, run "
                        "outside the sandbox: rm ");
    } else {
        buf_puts(&note, " is stale: it is protected, so git could not update it, and `git commit "
                        "-a` would undo the change. To finish, check it with `git diff`, then run "
                        "outside the sandbox: git -C ");
        text_quote(&note, facts->workspace);
        buf_puts(&note, " --literal-pathspecs restore ");
    }
    text_quote(&note, path);
    findings_warn(diagnosis->findings, "stale", buf_text(&note));
}

static void note_pinned(struct diagnosis *diagnosis, const char *path, const struct fact *held)
{
    AUTO_BUF struct buf note = {0};
    text_quote(&note, shown_path(diagnosis->facts, path));
    buf_puts(&note, " cannot be moved or removed, because it holds the protected path ");
    text_quote(&note, shown_path(diagnosis->facts, held->path));
    buf_puts(&note, "; do that outside the sandbox, or move the other files in it one by one");
    findings_warn(diagnosis->findings, "pinned", buf_text(&note));
}

static bool is_listed(const json_t *denials, const char *path)
{
    for (size_t i = 0; i < json_array_size(denials); i++)
        if (strcmp(denial_text(json_array_get(denials, i), "target"), path) == 0)
            return true;
    return false;
}

/* The command chose the path, and may read the hint. So it must not learn where a link leads that
 * it cannot see itself. */
static bool follows_unseen_link(const struct facts *facts, const struct found *found)
{
    AUTO_FREE struct placement *placements = layout_place(facts);
    for (size_t i = 0; placements && i < found->hops.count; i++) {
        const enum exposure exposure = layout_exposure(placements, found->hops.items[i]);
        if (exposure == EXPOSURE_HIDDEN || exposure == EXPOSURE_PRIVATE)
            return true;
    }
    return !placements;
}

/* Whether the plan explains the symptom, if it is about `given`. */
static bool confirm(struct diagnosis *diagnosis, const struct symptom *symptom, const char *given)
{
    const struct facts *facts = diagnosis->facts;
    const bool by_git =
        symptom->action == ACTION_GIT_UPDATE || symptom->action == ACTION_GIT_REMOVE;
    AUTO_FREE char *joined = path_join(by_git ? facts->workspace : facts->cwd, given);
    AUTO_FOUND struct found found = {0};
    struct error err;
    if (!joined || !resolve_path(NULL, NULL, joined, &found, &err) || found.blocked ||
        follows_unseen_link(facts, &found))
        return false;
    const char *path = found.path;
    if (!is_refused(facts, path)) {
        const struct fact *held = protected_below(facts, path);
        if (symptom->kind == SYMPTOM_BUSY && held)
            note_pinned(diagnosis, path, held);
        return symptom->kind == SYMPTOM_BUSY && held;
    }
    /* Only a path with a mount of its own is busy. */
    if (symptom->kind == SYMPTOM_BUSY && !layout_decider(facts, path))
        return false;
    if (by_git && path_below(path, facts->workspace) && !strstr(path, "/.git/")) {
        note_stale(diagnosis, path, symptom->action);
        return true;
    }
    if (symptom->action == ACTION_GIT_CONFIGURE && !diagnosis->input->rules->git_commit)
        findings_warn(diagnosis->findings, "git_config",
                      "git could not save a setting, because the repository is read-only; for a "
                      "branch's upstream, run it again with --profile git-commit");
    if (symptom->action == ACTION_MAKE_DIRECTORY)
        strv_add(&diagnosis->directories, path);
    if (diagnosis->input->failed && !is_listed(diagnosis->findings->denials, path))
        findings_deny_write(diagnosis->findings, facts, path,
                            found.kind != FILE_MISSING && symptom->action != ACTION_MOVE);
    return true;
}

static void examine(struct diagnosis *diagnosis, const struct symptom *symptom)
{
    switch (symptom->kind) {
    case SYMPTOM_GROUP:
        findings_warn(diagnosis->findings, "groups",
                      "the sandbox has only your user and your primary group, so no file can be "
                      "given another; copy without ownership, as with `rsync -a --no-g --no-o`");
        return;
    case SYMPTOM_UNSIGNED:
        if (diagnosis->facts->git_writable && !diagnosis->input->rules->sign)
            findings_deny(diagnosis->findings, "socket", "the signing agent", "host_socket",
                          json_pack("{s:s}", "profile", "sign"));
        return;
    case SYMPTOM_CRASH:
        diagnosis_check_programs(diagnosis->input, diagnosis->findings);
        return;
    case SYMPTOM_READ_ONLY:
    case SYMPTOM_BUSY:
        break;
    }
    /* A move changes both of its paths. Anything else only reads the other one. */
    const size_t count =
        symptom->action == ACTION_MOVE ? symptom->paths.count : min_size(symptom->paths.count, 1);
    bool confirmed = false;
    for (size_t i = 0; i < count; i++)
        confirmed |= confirm(diagnosis, symptom, symptom->paths.items[i]);
    diagnosis->has_unplaced_write |= !confirmed && symptom->kind == SYMPTOM_READ_ONLY;
}

/* The directory to grant for a `target` that is missing: the nearest that exists or, if that is
 * broad, the first below it that is not. NULL if that is no directory. */
static char *choose_directory(const struct diagnosis *diagnosis, const char *target)
{
    AUTO_FREE char *path = strdup(target);
    AUTO_FREE char *chosen = NULL;
    for (bool more = path != NULL; more && !risk_is_broad(diagnosis->facts, path);) {
        free(chosen);
        chosen = strdup(path);
        more = !exists(path) && path_climb(path);
    }
    const bool is_directory =
        chosen && (path_below(target, chosen) || strv_contains(&diagnosis->directories, chosen));
    return is_directory ? strdup(chosen) : NULL;
}

/* Whether the user could write there without the sandbox. */
static bool host_permits(const char *target)
{
    AUTO_FREE char *path = strdup(target);
    while (path && !exists(path) && path_climb(path))
        continue;
    return path && access(path, W_OK) == 0;
}

/* Makes a write's grant one that is accepted, and that helps. */
static void settle_grant(const struct diagnosis *diagnosis, json_t *denial)
{
    const struct facts *facts = diagnosis->facts;
    const char *target = denial_text(denial, "target");
    const char *rule = denial_text(denial, "rule");
    const json_t *grant = json_object_get(denial, "grant");
    const char *named = json_string_value(json_array_get(json_object_get(grant, "allow_write"), 0));
    const bool outside = target[0] == '/' && !path_within(target, facts->workspace) &&
                         (strcmp(rule, "outside_workspace") == 0 || strcmp(rule, "read_only") == 0);
    AUTO_FREE char *path = named ? path_join(facts->workspace, named) : NULL;
    if (outside && !(path && exists(path))) {
        free(path);
        path = exists(target) || layout_private_root(target) || path_within(target, "/sys")
                   ? NULL
                   : choose_directory(diagnosis, target);
    }
    if (!path && !outside)
        return;
    if (!path || !host_permits(path)) {
        json_object_set_new(denial, "grant", json_null());
        return;
    }
    if (outside)
        json_object_set_new(
            denial, "grant",
            json_pack("{s:[o], s:s*}", "allow_write", json_text(path), "mode",
                      diagnosis->input->rules->mode == MODE_READ_ONLY ? "workspace_write" : NULL));
    if (exists(path) || !(outside || strstr(path, "/.git/")))
        return;
    if (path_below(target, path) || strv_contains(&diagnosis->directories, path))
        json_object_set_new(denial, "create", json_text(path));
    else
        json_object_set_new(denial, "grant", json_null());
}

/* Many tools try a credential store that they do not need, and no hint should open one for that. */
static bool is_idle_read(const struct diagnosis_input *input, const json_t *denial)
{
    return strcmp(denial_text(denial, "kind"), "read") == 0 &&
           strcmp(denial_text(denial, "rule"), "credential") == 0 && !input->all &&
           !diagnosis_failed_silently(input) &&
           !strstr(input->output, path_name(denial_text(denial, "target")));
}

static void add_reported(const struct diagnosis_input *input, struct findings *findings)
{
    for (size_t i = 0; i < json_array_size(input->denials); i++) {
        json_t *denial = json_array_get(input->denials, i);
        if (is_idle_read(input, denial))
            continue;
        json_t *shown = strcmp(denial_text(denial, "kind"), "network") == 0
                            ? diagnosis_blame_network(input, denial)
                            : json_copy(denial);
        if (shown)
            findings_add_denial(findings, shown);
    }
}

void diagnosis_make(const struct diagnosis_input *input, struct findings *findings)
{
    struct diagnosis diagnosis = {.input = input, .facts = input->facts, .findings = findings};
    CLEANUP(symptoms_free) struct symptoms symptoms = {0};
    add_reported(input, findings);
    symptoms_find(input->output, input->failed, &symptoms);
    for (size_t i = 0; i < symptoms.count; i++)
        examine(&diagnosis, &symptoms.items[i]);
    if (input->crashed)
        diagnosis_check_programs(input, findings);
    bool has_write = false;
    for (size_t i = 0; i < json_array_size(findings->denials); i++) {
        json_t *denial = json_array_get(findings->denials, i);
        if (strcmp(denial_text(denial, "kind"), "write") == 0) {
            settle_grant(&diagnosis, denial);
            has_write = true;
        }
    }
#ifdef __linux__
    if (diagnosis.has_unplaced_write && !has_write && input->failed && !input->rules->explain)
        findings_warn(findings, "explain", "a write may have been refused; --explain names it");
#else
    (void)has_write;
#endif
    strv_free(&diagnosis.directories);
}
