#include "src/plan/findings.h"

#include "src/base/json.h"
#include "src/base/path.h"
#include "src/base/sha256.h"
#include "src/net/endpoint.h"
#include "src/plan/layout.h"
#include "src/plan/risk.h"

#include <string.h>

#define MORE_WARNINGS "there were more warnings than are listed"

/* Takes over `item`. False when the list is full. */
static bool add_once(json_t **list, json_t *item, size_t limit)
{
    AUTO_JSON json_t *owned = item;
    for (size_t i = 0; i < json_array_size(*list); i++)
        if (json_equal(json_array_get(*list, i), owned))
            return true;
    if (json_array_size(*list) >= limit)
        return false;
    if (!*list)
        *list = json_array();
    json_array_append(*list, owned);
    return true;
}

static json_t *new_warning(const char *code, const char *message)
{
    return json_pack("{s:s, s:o}", "code", code, "message", json_text(message));
}

/* Takes over `warning`. */
static void add_warning(struct findings *findings, json_t *warning)
{
    const char *code = json_string_value(json_object_get(warning, "code"));
    const size_t limit = code && strcmp(code, "truncated") == 0 ? SIZE_MAX : FINDINGS_MAX;
    if (!add_once(&findings->warnings, warning, limit))
        add_once(&findings->warnings, new_warning("truncated", MORE_WARNINGS), SIZE_MAX);
}

static void add_change(struct findings *findings, json_t *change)
{
    if (!add_once(&findings->changes, change, FINDINGS_MAX))
        findings_warn(findings, "truncated", "there were more changes than are listed");
}

void findings_warn(struct findings *findings, const char *code, const char *message)
{
    add_warning(findings, new_warning(code, message));
}

void findings_add_warnings(struct findings *findings, const struct facts *facts)
{
    /* Half the room is kept for what happens during the job. */
    for (size_t i = 0; i < min_size(facts->warnings.count, FINDINGS_MAX / 2); i++) {
        const char *warning = facts->warnings.items[i];
        const size_t length = strcspn(warning, " ");
        AUTO_FREE char *code = strndup(warning, length);
        if (code)
            findings_warn(findings, code, warning + length + 1);
    }
    if (facts->warnings.count > FINDINGS_MAX / 2)
        findings_warn(findings, "truncated", MORE_WARNINGS);
}

/* Remembers `text`, and returns whether it was known. */
static bool was_told(json_t **told, const char *text)
{
    char key[SHA256_HEX_SIZE];
    sha256_hex(text, strlen(text), key);
    if (json_object_get(*told, key))
        return true;
    if (!*told)
        *told = json_object();
    if (json_object_size(*told) >= FINDINGS_TOLD_MAX)
        json_object_del(*told, json_object_iter_key(json_object_iter(*told)));
    json_object_set_new(*told, key, json_true());
    return false;
}

void findings_mark_repeats(struct findings *findings, const char *workspace, json_t **told)
{
    for (size_t i = 0; i < json_array_size(findings->warnings); i++) {
        json_t *warning = json_array_get(findings->warnings, i);
        const char *code = NULL;
        const char *message = NULL;
        if (json_unpack(warning, "{s:s, s:s}", "code", &code, "message", &message) != 0 ||
            (strcmp(code, "scan_depth") != 0 && strcmp(code, "unwatched") != 0))
            continue;
        AUTO_BUF struct buf text = {0};
        buf_printf(&text, "%s\n%s", message, workspace);
        if (!text.failed && was_told(told, buf_text(&text)))
            json_object_set_new(warning, "repeated", json_true());
    }
}

void findings_add_denial(struct findings *findings, json_t *denial)
{
    if (!add_once(&findings->denials, denial, FINDINGS_MAX))
        findings_warn(findings, "truncated", "there were more denials than are listed");
}

void findings_deny(struct findings *findings, const char *kind, const char *target,
                   const char *rule, json_t *grant)
{
    findings_add_denial(findings, json_pack("{s:s, s:o, s:s, s:o?}", "kind", kind, "target",
                                            json_text(target), "rule", rule, "grant", grant));
}

void findings_deny_lookup(struct findings *findings, const char *report)
{
    const size_t length = strcspn(report, " ");
    AUTO_FREE char *server = strndup(report, length);
    const char *name = report + length + (report[length] == ' ');
    struct endpoint host;
    if (!server || endpoint_parse_host((struct span){name, strlen(name)}, &host)) {
        findings_deny(findings, "network", server ? server : "", "name_lookup", NULL);
        return;
    }
    json_t *grant = strchr(host.host, '.') ? findings_host_grant(host.host) : NULL;
    findings_add_denial(findings, json_pack("{s:s, s:o, s:s, s:s, s:o?}", "kind", "network",
                                            "target", json_text(server), "name", host.host, "rule",
                                            "name_lookup", "grant", grant));
}

void findings_allow(struct findings *findings, const char *kind, const char *target)
{
    AUTO_JSON json_t *name = json_text(target);
    for (size_t i = json_array_size(findings->denials); i-- > 0;) {
        const json_t *denial = json_array_get(findings->denials, i);
        if (json_equal(json_object_get(denial, "target"), name) &&
            strcmp(json_string_value(json_object_get(denial, "kind")), kind) == 0)
            json_array_remove(findings->denials, i);
    }
}

json_t *findings_host_grant(const char *pattern)
{
    return pattern ? json_pack("{s:{s:[o]}}", "network", "allow", json_text(pattern)) : NULL;
}

const char *findings_direct_rule(const char *target, bool has_proxy, bool tcp, json_t **grant)
{
    /* The proxy carries only TCP. */
    *grant = tcp ? findings_host_grant(target) : json_pack("{s:s}", "network", "full");
    return has_proxy ? "bypassed_proxy" : "no_network";
}

static json_t *path_grant(const struct facts *facts, const char *path)
{
    if (path_below(path, facts->workspace))
        path += strlen(facts->workspace) + 1;
    return json_pack("{s:[o]}", "allow_write", json_text(path));
}

static bool is_own_repository(const struct facts *facts, const struct fact *fact)
{
    if (fact->origin != ORIGIN_REPOSITORY || fact->role == FACT_PLACEHOLDER || facts->git_writable)
        return false;
    return !path_below(fact->path, facts->workspace) ||
           strcmp(fact->path + strlen(facts->workspace), "/.git") == 0;
}

/* The git-commit profile leaves a repository's settings closed. */
static json_t *repository_grant(const struct facts *facts, const char *repository, const char *path)
{
    for (const char *const *name = facts_git_settings; *name; name++) {
        /* It does make worktrees and commit in submodules. */
        if (strcmp(*name, "worktrees") == 0 || strcmp(*name, "modules") == 0)
            continue;
        AUTO_FREE char *setting = path_join(repository, *name);
        if (setting && path_within(path, setting))
            return path_grant(facts, path_below(path, setting) ? setting : repository);
    }
    return json_pack("{s:s}", "profile", "git-commit");
}

/* A grant must name something that exists, or a protected path itself. */
static json_t *write_grant(const struct facts *facts, const struct fact *decider, const char *path,
                           bool in_place)
{
    if (decider && !origin_is_workspace_content(decider->origin))
        return NULL;
    if (decider && is_own_repository(facts, decider))
        return repository_grant(facts, decider->path, path);
    if (decider)
        return path_grant(facts, decider->path);
    AUTO_FREE char *parent = path_parent(path);
    const char *narrowest = in_place ? path : parent;
    if (!narrowest || risk_is_broad(facts, narrowest) || path_within(narrowest, "/proc") ||
        path_within(narrowest, "/dev") || path_within(narrowest, "/sys"))
        return NULL;
    return path_grant(facts, narrowest);
}

void findings_deny_write(struct findings *findings, const struct facts *facts, const char *path,
                         bool in_place)
{
    const struct fact *decider = layout_decider(facts, path);
    const struct fact *root = layout_decider(facts, facts->workspace);
    if (decider && decider->role == FACT_WRITABLE)
        decider = NULL;
    if (decider || (root && root->role == FACT_WRITABLE)) {
        json_t *grant = write_grant(facts, decider, path, in_place);
        if (grant && !(root && root->role == FACT_WRITABLE))
            json_object_set_new(grant, "mode", json_string("workspace_write"));
        findings_deny(findings, "write", path,
                      decider ? fact_origin_name(decider->origin) : "outside_workspace", grant);
        return;
    }
    json_t *grant = path_within(path, facts->workspace) ? json_object()
                                                        : write_grant(facts, NULL, path, in_place);
    json_object_set_new(grant, "mode", json_string("workspace_write"));
    findings_deny(findings, "write", path, "read_only", grant);
}

void findings_deny_read(struct findings *findings, const struct facts *facts,
                        const struct fact *mask)
{
    const char *path = mask->path;
    if (path_below(path, facts->workspace) && facts->workspace[1])
        path += strlen(facts->workspace) + 1;
    findings_deny(findings, "read", mask->path, fact_origin_name(mask->origin),
                  mask->revealable ? json_pack("{s:[o]}", "allow_read", json_text(path)) : NULL);
}

void findings_change(struct findings *findings, const char *path, const char *change,
                     const char *moved_to)
{
    add_change(findings, json_pack("{s:o, s:s, s:o*}", "path", json_text(path), "change", change,
                                   "moved_to", moved_to ? json_text(moved_to) : NULL));
}

/* The user's own logins come and go all day; they matter only where a command can write. */
static bool is_reported(const struct facts *facts, const struct fact *fact)
{
    if (fact->role == FACT_SUBSTITUTE && fact->origin == ORIGIN_REPOSITORY)
        return false;
    if (!fact_protects(fact) || fact->kind == FILE_MISSING || fact->role == FACT_PLACEHOLDER)
        return false;
    if (origin_is_workspace_content(fact->origin))
        return true;
    for (size_t i = 0; i < facts->count; i++)
        if (facts->items[i].role == FACT_WRITABLE && path_below(fact->path, facts->items[i].path))
            return true;
    return false;
}

/* The next reported path at or after `*index`, which moves past all its facts. */
static const struct fact *next_reported(const struct facts *facts, size_t *index)
{
    while (*index < facts->count && !is_reported(facts, &facts->items[*index]))
        ++*index;
    const struct fact *fact = *index < facts->count ? &facts->items[*index] : NULL;
    while (*index < facts->count && strcmp(facts->items[*index].path, fact->path) == 0)
        ++*index;
    return fact;
}

/* Mercurial and jj can be made to track a file that they ignore. */
static void warn_of_tracked_mask(struct findings *findings, const struct fact *mask)
{
    AUTO_BUF struct buf message = {0};
    buf_printf(&message,
               "%s came under version control while it was masked, and may be recorded as empty; "
               "untrack it, and amend any commit that has it",
               mask->path);
    findings_warn(findings, "unprotected", buf_text(&message));
}

void findings_compare(struct findings *findings, const struct facts *before,
                      const struct facts *after)
{
    size_t i = 0;
    size_t j = 0;
    const struct fact *old = next_reported(before, &i);
    const struct fact *new = next_reported(after, &j);
    while (old || new) {
        const int order = !old ? 1 : !new ? -1 : path_compare(old->path, new->path);
        if (order < 0)
            findings_change(findings, old->path, "removed", NULL);
        else if (order > 0)
            findings_change(findings, new->path, "appeared", NULL);
        else if (!fact_same_file(old, new))
            findings_change(findings, new->path, "replaced", NULL);
        else if (old->role == FACT_HIDDEN && !old->unreadable && new->tracked)
            warn_of_tracked_mask(findings, new);
        if (order <= 0)
            old = next_reported(before, &i);
        if (order >= 0)
            new = next_reported(after, &j);
    }
}

void findings_merge(struct findings *findings, const struct findings *more)
{
    for (size_t i = 0; i < json_array_size(more->changes); i++)
        add_change(findings, json_incref(json_array_get(more->changes, i)));
    for (size_t i = 0; i < json_array_size(more->warnings); i++)
        add_warning(findings, json_incref(json_array_get(more->warnings, i)));
}

json_t *findings_list(json_t *list)
{
    return list ? json_incref(list) : json_array();
}

void findings_free(struct findings *findings)
{
    json_decref(findings->denials);
    json_decref(findings->changes);
    json_decref(findings->warnings);
    *findings = (struct findings){0};
}
