/* Parses the policy file's top-level keys, and holds their defaults. */
#include "src/policy/settings.h"

#include "src/base/json.h"
#include "src/base/path.h"
#include "src/policy/syntax.h"
#include "src/policy/values.h"

#include <ctype.h>
#include <string.h>

#define POLICY_VERSION 1
#define COUNT_MAX 1000000

static const struct policy defaults = {
    .modes = {true, true, true},
    .widen = {.allow_write = true,
              .allow_read = true,
              .network.any = true,
              .profile.any = true,
              .secrets.any = true},
    .undo = UNDO_DEFAULTS,
    .default_processes = 4096,
    .tmp_size = UINT64_C(2048) * MIB,
    .daemon =
        {
            .max_connections = 512,
            .max_jobs = 512,
            .max_queue = 4096,
            .max_sandboxes = 64,
            .pool_size = 32,
            .pool_idle_ms = 60000,
            .kill_grace_ms = 2000,
            .setup_timeout_ms = 10000,
            .approval_timeout_ms = 300000,
            .audit_file_size = 16 * MIB,
            .audit_files = 5,
            .kept_job_size = 256 * MIB,
            .kept_total_size = UINT64_C(4096) * MIB,
            .kept_for_ms = UINT64_C(7) * 24 * 3600 * 1000,
        },
};

/* Accepts a key without reading it. read_policy reads it later, after the keys it depends on. */
static bool read_apart(const struct field *field, void *out)
{
    (void)field;
    (void)out;
    return true;
}

static bool read_schema(const struct field *field, void *out)
{
    (void)out;
    const char *text = "";
    return field_text(field, (void *)&text);
}

static bool read_mode(const struct field *field, void *out)
{
    enum mode mode = MODE_READ_ONLY;
    if (!values_mode(field, &mode))
        return false;
    ((bool *)out)[mode] = true;
    return true;
}

/* Rejects an empty list, which the user could have meant as "none" or as "no restriction". */
static bool check_filled(const struct field *field)
{
    return json_array_size(field->value) > 0 ||
           field_fail(field, "is empty, so nothing could run; leave it out to permit all");
}

static bool read_modes(const struct field *field, void *out)
{
    memset(out, 0, sizeof(defaults.modes));
    return field_list(field, POLICY_LIST_MAX, read_mode, out) && check_filled(field);
}

static bool read_workspaces(const struct field *field, void *out)
{
    return paths_absolute(field, out) && check_filled(field);
}

static bool read_permission(const struct field *field, field_reader *read_list,
                            struct permission *permission)
{
    permission->any = json_is_true(field->value);
    if (json_is_array(field->value))
        return read_list(field, &permission->only);
    return json_is_boolean(field->value) || field_expected(field, "true, false or a list");
}

static bool read_names(const struct field *field, void *out)
{
    return field_list(field, POLICY_LIST_MAX, field_append, out);
}

static bool read_widen_network(const struct field *field, void *out)
{
    return read_permission(field, values_patterns, out);
}

static bool read_widen_names(const struct field *field, void *out)
{
    return read_permission(field, read_names, out);
}

static bool read_widen(const struct field *field, void *out)
{
    ((struct widen *)out)->restricted = !json_is_true(field->value);
    static const struct field_key keys[] = {
        {"allow_write", field_boolean, offsetof(struct widen, allow_write), 0},
        {"allow_read", field_boolean, offsetof(struct widen, allow_read), 0},
        {"network", read_widen_network, offsetof(struct widen, network), 0},
        {"profile", read_widen_names, offsetof(struct widen, profile), 0},
        {"secrets", read_widen_names, offsetof(struct widen, secrets), 0},
        {0},
    };
    /* A policy that restricts widening at all must name `allow_read` and `secrets` to permit them.
     */
    ((struct widen *)out)->secrets.any = json_is_true(field->value);
    ((struct widen *)out)->allow_read = json_is_true(field->value);
    if (json_is_object(field->value))
        return field_object(field, keys, out);
    if (json_is_false(field->value))
        *(struct widen *)out = (struct widen){0};
    return json_is_boolean(field->value) || field_expected(field, "true, false or an object");
}

static bool check_widen_profiles(const struct field *top, const struct policy *policy)
{
    const struct strv *names = &policy->widen.profile.only;
    for (size_t i = 0; i < names->count; i++) {
        if (profiles_find(policy, names->items[i]))
            continue;
        const struct field widen = field_member(top, "widen");
        const struct field list = field_member(&widen, "profile");
        const struct field item = field_item(&list, i);
        AUTO_BUF struct buf known = {0};
        profiles_list_names(policy, &known);
        return field_fail(&item, "is \"%s\", which is no profile; there are: %s",
                          field_show(names->items[i]).text, buf_text(&known));
    }
    return true;
}

static bool read_variable(const struct field *field, void *out)
{
    const char *name = "";
    if (!field_text(field, (void *)&name))
        return false;
    const char *end = name;
    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    if (end == name || (*end != '\0' && strcmp(end, "*") != 0))
        return field_expected(field, "a variable's name, or a prefix such as \"MYAPP_*\"");
    return field_append(field, out);
}

static bool read_variables(const struct field *field, void *out)
{
    return field_list(field, POLICY_LIST_MAX, read_variable, out);
}

static bool read_environment(const struct field *field, void *out)
{
    static const struct field_key keys[] = {
        {"add", read_variables, offsetof(struct policy, env_add), 0},
        {"remove", read_variables, offsetof(struct policy, env_remove), 0},
        {0},
    };
    return json_is_object(field->value)
               ? field_object(field, keys, out)
               : field_expected(field, "an object with the lists `add` and `remove`");
}

static bool read_upstream(const struct field *field, void *out)
{
    if (!field_copy(field, out))
        return false;
    const char *url = *(char **)out;
    struct error why = {0};
    return url[0] == '\0' || network_check_upstream(url, &why) ||
           field_fail(field, "cannot be used: %s", why.text);
}

static bool read_count(const struct field *field, void *out)
{
    return field_integer(field, 0, COUNT_MAX, out);
}

static bool read_positive_count(const struct field *field, void *out)
{
    return field_integer(field, 1, COUNT_MAX, out);
}

static bool read_small_count(const struct field *field, void *out)
{
    return field_integer(field, 0, 256, out);
}

static bool read_audit_files(const struct field *field, void *out)
{
    return field_integer(field, 1, 256, out);
}

static bool read_wait(const struct field *field, void *out)
{
    return field_duration(field, out) &&
           (*(uint64_t *)out > 0 || field_fail(field, "must be above 0"));
}

static bool read_capacity(const struct field *field, void *out)
{
    return field_size(field, out) &&
           (*(uint64_t *)out >= KIB || field_expected(field, "at least \"1K\"; a number is bytes"));
}

static bool read_daemon(const struct field *field, void *out)
{
#define AT(member) offsetof(struct policy_daemon, member)
    static const struct field_key keys[] = {
        {"max_connections", read_positive_count, AT(max_connections), 0},
        {"max_jobs", read_positive_count, AT(max_jobs), 0},
        {"max_queue", read_count, AT(max_queue), 0},
        {"max_sandboxes", read_count, AT(max_sandboxes), 0},
        {"pool_size", read_small_count, AT(pool_size), 0},
        {"pool_idle", read_wait, AT(pool_idle_ms), 0},
        {"kill_grace", field_duration, AT(kill_grace_ms), 0},
        {"setup_timeout", read_wait, AT(setup_timeout_ms), 0},
        {"approval_timeout", read_wait, AT(approval_timeout_ms), 0},
        {"audit_file_size", read_capacity, AT(audit_file_size), 0},
        {"audit_files", read_audit_files, AT(audit_files), 0},
        {"kept_job_size", read_capacity, AT(kept_job_size), 0},
        {"kept_total_size", read_capacity, AT(kept_total_size), 0},
        {"kept_for", read_wait, AT(kept_for_ms), 0},
        {0},
    };
#undef AT
    return field_object(field, keys, out);
}

static bool read_lines(const struct field *field, void *out)
{
    return field_list(field, POLICY_LIST_MAX, field_append, out);
}

static bool read_undo(const struct field *field, void *out)
{
#define AT(member) offsetof(struct undo_settings, member)
    static const struct field_key keys[] = {
        {"enabled", field_boolean, AT(enabled), 0},
        {"max_file_size", field_size, AT(max_file_size), 0},
        {"max_size", field_size, AT(max_size), 0},
        {"max_total_size", field_size, AT(max_total_size), 0},
        {"retention", field_duration, AT(retention_ms), 0},
        {"exclude", read_lines, AT(exclude), 0},
        {0},
    };
#undef AT
    if (json_is_object(field->value))
        return field_object(field, keys, out);
    ((struct undo_settings *)out)->enabled = json_is_true(field->value);
    return json_is_boolean(field->value) || field_expected(field, "true, false or an object");
}

/* Comes first, so that a newer file is refused for its version and not for a newer key. */
static bool check_version(const struct field *top)
{
    const struct field version = field_member(top, "version");
    return json_number_value(version.value) == POLICY_VERSION ||
           field_expected(&version, "the number 1, the only version that this sbxd reads");
}

static bool read_policy(const struct field *top, struct policy *policy)
{
#define AT(member) offsetof(struct policy, member)
    static const struct field_key keys[] = {
        {"$schema", read_schema, 0, 0},
        {"version", read_apart, 0, 0},
        {"modes", read_modes, AT(modes), 0},
        {"workspaces", read_workspaces, AT(workspaces), 0},
        {"approval", values_approval, AT(approval), 0},
        {"widen", read_widen, AT(widen), 0},
        {"carve_outs", read_apart, 0, 0},
        {"guarded", read_apart, 0, 0},
        {"scratch", read_apart, 0, 0},
        PROFILE_KEYS(AT(base)),
        {"profiles", read_apart, 0, 0},
        {"environment", read_environment, 0, 0},
        {"limits", values_limits, AT(limits), 0},
        {"default_processes", read_count, AT(default_processes), 0},
        {"tmp_size", read_capacity, AT(tmp_size), 0},
        {"upstream", read_upstream, AT(upstream), 0},
        {"undo", read_undo, AT(undo), 0},
        {"daemon", read_daemon, AT(daemon), 0},
        {0},
    };
#undef AT
    if (!json_is_object(top->value))
        return field_expected(top, "an object such as {\"version\": 1}");
    return check_version(top) && field_object(top, keys, policy) && carve_outs_read(top, policy) &&
           profiles_read(top, policy) && check_widen_profiles(top, policy);
}

struct policy *policy_parse(const char *text, size_t length, const char *name, const char *home,
                            struct error *err)
{
    static const char least[] = "{\"version\":1}";
    struct field_source source = {
        .err = err,
        .file = name ? name : "policy",
        .text = text ? text : least,
        .length = text ? length : strlen(least),
        .home = home,
    };
    AUTO_JSON json_t *document = syntax_parse(&source);
    if (!document)
        return NULL;
    struct policy *policy = malloc(sizeof(*policy));
    if (!policy) {
        error_no_memory(err);
        return NULL;
    }
    *policy = defaults;
    policy->home = home ? path_tidy(home) : NULL;
    const struct field top = {.value = document, .source = &source};
    if (home && !policy->home ? error_no_memory(err) : read_policy(&top, policy))
        return policy;
    policy_free(policy);
    return NULL;
}

const struct policy_daemon *policy_daemon(const struct policy *policy)
{
    return &policy->daemon;
}

const char *policy_upstream(const struct policy *policy)
{
    return policy->upstream;
}

const struct undo_settings *policy_undo(const struct policy *policy)
{
    return &policy->undo;
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    struct strv *lists[] = {
        &policy->workspaces,
        &policy->widen.network.only,
        &policy->widen.profile.only,
        &policy->widen.secrets.only,
        &policy->carve_outs,
        &policy->lifted,
        &policy->guarded,
        &policy->scratch,
        &policy->env_add,
        &policy->env_remove,
        &policy->undo.exclude,
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strv_free(lists[i]);
    profile_free(&policy->base);
    for (size_t i = 0; i < policy->profile_count; i++)
        profile_free(&policy->profiles[i]);
    free(policy->profiles);
    free(policy->upstream);
    free(policy->home);
    free(policy);
}
