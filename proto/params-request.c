/* Parses the params of exec, plan, sandbox.open, classify, allow and revoke. */
#include "proto/params-grants.h"
#include "proto/params-shared.h"
#include "proto/params.h"

#include "src/base/json.h"
#include "src/base/path.h"
#include "src/policy/bindings.h"
#include "src/policy/values.h"

#include <string.h>

enum {
    FOR_PLAN = 1U << REQUEST_PLAN,
    FOR_OPEN = 1U << REQUEST_OPEN,
    FOR_CLASSIFY = 1U << REQUEST_CLASSIFY,
    FOR_COMMAND = 1U << REQUEST_EXEC | FOR_PLAN,
    FOR_SANDBOX = FOR_COMMAND | FOR_OPEN,
    FOR_ALL = FOR_SANDBOX | FOR_CLASSIFY,
};

static bool read_directory(const struct field *field, void *out)
{
    const char *path = "";
    if (!params_read_directory(field, (void *)&path))
        return false;
    char **tidy = out;
    *tidy = path_tidy(path);
    return *tidy || error_no_memory(field->source->err);
}

static bool check_size(const struct field *field, size_t size, size_t limit)
{
    if (size > limit)
        field_report(field, ERROR_LIMIT,
                     "is %zu bytes, and the limit is %zu; put long text in a file or on stdin",
                     size, limit);
    return size <= limit;
}

static size_t total_size(const struct strv *list)
{
    size_t size = 0;
    for (size_t i = 0; i < list->count; i++)
        size += strlen(list->items[i]) + 1;
    return size;
}

static bool read_command(const struct field *field, void *out)
{
    struct request *request = out;
    if (json_is_string(field->value))
        return check_size(field, json_string_length(field->value), REQUEST_COMMAND_MAX) &&
               field_copy(field, (void *)&request->script);
    if (!json_is_array(field->value))
        return field_expected(field, "a string for bash or a list of arguments");
    if (!field_list(field, REQUEST_COMMAND_MAX, field_append, &request->argv))
        return false;
    if (request->argv.count == 0 || request->argv.items[0][0] == '\0')
        return field_fail(field, "must start with a program's name");
    return check_size(field, total_size(&request->argv), REQUEST_COMMAND_MAX);
}

static bool read_variable(const struct field *field, struct strv *env)
{
    if (field->key[0] == '\0' || strchr(field->key, '='))
        return field_fail(field, "is no name for a variable, which cannot be empty or hold \"=\"");
    if (json_is_null(field->value)) {
        strv_add(env, field->key);
        return true;
    }
    const char *value = "";
    if (!json_is_string(field->value))
        return field_expected(field, "a string, or null to unset it");
    if (!field_text(field, (void *)&value) ||
        !check_size(field, strlen(field->key) + strlen(value) + 2, REQUEST_VARIABLE_MAX))
        return false;
    strv_addf(env, "%s=%s", field->key, value);
    return true;
}

static bool read_env(const struct field *field, void *out)
{
    struct strv *env = out;
    if (!json_is_object(field->value))
        return field_expected(field, "an object such as {\"NAME\":\"value\"}");
    if (json_object_size(field->value) > REQUEST_ENV_MAX) {
        field_report(field, ERROR_LIMIT, "has %zu variables; the limit is %d",
                     json_object_size(field->value), REQUEST_ENV_MAX);
        return false;
    }
    struct field member = {.parent = field, .source = field->source};
    json_object_foreach (field->value, member.key, member.value)
        if (!read_variable(&member, env))
            return false;
    if (env->failed)
        return error_no_memory(field->source->err);
    return check_size(field, total_size(env), REQUEST_ENV_SIZE_MAX);
}

static bool read_stdin(const struct field *field, void *out)
{
    enum stdin_mode *mode = out;
    size_t choice = 0;
    if (json_is_boolean(field->value))
        *mode = json_is_true(field->value) ? STDIN_OPEN : STDIN_CLOSED;
    else if (field_choice(field, (const char *const[]){"on_demand", "pipe", NULL}, &choice))
        *mode = choice == 0 ? STDIN_ON_DEMAND : STDIN_PIPE;
    else
        return field_fail(field, "must be true, false, \"on_demand\" or \"pipe\"; send the "
                                 "input itself with the method `write`");
    return true;
}

static bool read_tty(const struct field *field, void *out)
{
    static const struct field_key keys[] = {
        {"rows", params_read_extent, offsetof(struct terminal_size, rows), 0},
        {"cols", params_read_extent, offsetof(struct terminal_size, cols), 0},
        {0},
    };
    if (!json_is_object(field->value))
        return field_expected(field, "an object such as {\"rows\":24,\"cols\":80}");
    return field_object(field, keys, out) && params_require(field, "rows", "a number") &&
           params_require(field, "cols", "a number");
}

static bool read_max_output(const struct field *field, void *out)
{
    uint64_t size = 0;
    if (!field_size(field, &size))
        return false;
    if (size > REQUEST_MAX_OUTPUT_MAX)
        return field_fail(field, "can be at most %zu bytes; stream the output to get all of it",
                          REQUEST_MAX_OUTPUT_MAX);
    *(size_t *)out = (size_t)size;
    return true;
}

static bool read_path(const struct field *field, void *out)
{
    const char *path = "";
    return values_path(field, (void *)&path) && field_append(field, out);
}

static bool read_paths(const struct field *field, void *out)
{
    return field_list(field, REQUEST_PATHS_MAX, read_path, out);
}

static bool read_profiles(const struct field *field, void *out)
{
    if (json_is_array(field->value))
        return field_list(field, REQUEST_PROFILES_MAX, field_append, out);
    return json_is_string(field->value) ? field_append(field, out)
                                        : field_expected(field, "a name or a list of names");
}

static bool read_private_dir(const struct field *field, void *out)
{
    const char *name = "";
    if (!field_text(field, (void *)&name))
        return false;
    const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");
    if (length == 0 || length > REQUEST_PRIVATE_NAME_MAX || name[length])
        return field_fail(field, "must be a name of up to %d lower-case letters, digits and dashes",
                          REQUEST_PRIVATE_NAME_MAX);
    return field_copy(field, out);
}

static bool read_platform(const struct field *field, void *out)
{
    size_t choice = 0;
    if (!field_choice(field, (const char *const[]){"linux", "darwin", NULL}, &choice))
        return false;
    *(enum platform *)out = choice == 0 ? PLATFORM_LINUX : PLATFORM_DARWIN;
    return true;
}

static bool read_idle_timeout(const struct field *field, void *out)
{
    return field_duration(field, out) &&
           (*(uint64_t *)out > 0 ||
            field_fail(field, "must be above 0, so that a forgotten sandbox closes"));
}

static bool read_undo(const struct field *field, void *out)
{
    const bool valid = field_boolean(field, out);
    *(bool *)out = !*(bool *)out;
    return valid;
}

#define AT(member) offsetof(struct request, member)

static const struct field_key keys[] = {
    {"mode", values_mode, AT(mode), FOR_SANDBOX},
    {"cwd", read_directory, AT(cwd), FOR_ALL},
    {"command", read_command, 0, FOR_COMMAND | FOR_CLASSIFY},
    {"timeout", field_duration, AT(timeout_ms), FOR_COMMAND},
    {"workspace", read_directory, AT(workspace), FOR_ALL},
    {"env", read_env, AT(env), FOR_ALL},
    {"stdin", read_stdin, AT(stdin_mode), FOR_COMMAND},
    {"tty", read_tty, AT(tty), FOR_COMMAND},
    {"stream", field_boolean, AT(stream), FOR_COMMAND},
    {"max_output", read_max_output, AT(max_output), FOR_COMMAND},
    {"pipes", field_boolean, AT(pipes), FOR_COMMAND},
    {"merge_stderr", field_boolean, AT(merge_stderr), FOR_COMMAND},
    {"detach", field_boolean, AT(detach), FOR_COMMAND},
    {"keep_output", field_boolean, AT(keep_output), FOR_COMMAND},
    {"undo", read_undo, AT(no_undo), FOR_COMMAND},
    {"undo_on_failure", field_boolean, AT(undo_on_failure), FOR_COMMAND},
    {"sandbox", field_copy, AT(sandbox), FOR_COMMAND},
    {"process", caller_read, AT(process), FOR_ALL},
    {"limits", values_limits, AT(limits), FOR_SANDBOX},
    {"allow_write", read_paths, AT(allow_write), FOR_SANDBOX},
    {"allow_read", read_paths, AT(allow_read), FOR_SANDBOX},
    {"deny_read", read_paths, AT(deny_read), FOR_SANDBOX},
    {"private_dir", read_private_dir, AT(private_dir), FOR_SANDBOX},
    {"network", values_network, AT(network), FOR_SANDBOX},
    {"profile", read_profiles, AT(profiles), FOR_SANDBOX},
    {"secrets", bindings_read_request, AT(secrets), FOR_SANDBOX},
    {"approval", values_approval, AT(approval), FOR_SANDBOX},
    {"explain", field_boolean, AT(explain), FOR_SANDBOX},
    {"platform", read_platform, AT(platform), FOR_PLAN},
    {"detached", field_boolean, AT(detached), FOR_OPEN},
    {"idle_timeout", read_idle_timeout, AT(idle_ms), FOR_OPEN},
    {0},
};

/* Converts positional params to a new object of named ones. NULL on failure. */
static json_t *name_positions(json_t *params, struct error *err)
{
    static const char *const names[] = {"mode", "cwd", "command", "timeout"};
    if (json_array_size(params) > COUNT_OF(names)) {
        error_format(err, ERROR_INVALID_PARAMS,
                     "positional params are [mode, cwd, command, timeout], and %zu were given; "
                     "use named params for the rest",
                     json_array_size(params));
        return NULL;
    }
    json_t *named = json_object();
    bool complete = named != NULL;
    for (size_t i = 0; complete && i < json_array_size(params); i++)
        complete = json_object_set(named, names[i], json_array_get(params, i)) == 0;
    if (complete)
        return named;
    json_decref(named);
    error_no_memory(err);
    return NULL;
}

static bool is_given(const struct field *top, const char *key)
{
    const json_t *value = json_object_get(top->value, key);
    return value && !json_is_null(value);
}

static bool check_required(const struct field *top, enum request_method method,
                           struct request *request)
{
    if (method != REQUEST_CLASSIFY && !request->sandbox) {
        const struct field mode = field_member(top, "mode");
        if (!values_mode(&mode, &request->mode) || !params_require(top, "cwd", "an absolute path"))
            return false;
    }
    return method == REQUEST_OPEN ||
           params_require(top, "command", "a string for bash or a list of arguments");
}

static bool check_sandbox(const struct request *request, struct error *err)
{
    const struct {
        const char *name;
        bool given;
    } fixed[] = {
        {"workspace", request->workspace != NULL},
        {"allow_write", request->allow_write.count > 0},
        {"allow_read", request->allow_read.count > 0},
        {"deny_read", request->deny_read.count > 0},
        {"private_dir", request->private_dir != NULL},
        {"network", request->has_network},
        {"profile", request->profiles.count > 0},
        {"secrets", request->secrets != NULL},
        {"explain", request->explain},
    };
    for (size_t i = 0; request->sandbox && i < COUNT_OF(fixed); i++)
        if (fixed[i].given)
            return error_set(err, ERROR_INVALID_PARAMS,
                             "`%s` cannot be used with `sandbox`, since an open sandbox cannot "
                             "be changed; give it to sandbox.open",
                             fixed[i].name);
    return true;
}

static bool check_pipes(const struct request *request, struct error *err)
{
    if (request->stdin_mode == STDIN_PIPE && !request->pipes)
        return error_set(err, ERROR_INVALID_PARAMS,
                         "`stdin` can be \"pipe\" only with `pipes`: true; set that, or use true "
                         "and the method `write`");
    const char *rival = request->tty.rows      ? "`tty`"
                        : request->sandbox     ? "`sandbox`"
                        : request->detach      ? "`detach`"
                        : request->keep_output ? "`keep_output`"
                        : !request->stream     ? "`stream`: false"
                                               : NULL;
    return !request->pipes || !rival ||
           error_set(err, ERROR_INVALID_PARAMS, "`pipes` cannot be used with %s; drop one of them",
                     rival);
}

static bool read_request(const struct field *top, enum request_method method,
                         struct request *request)
{
    if (!field_object_for(top, keys, 1U << method, request))
        return false;
    request->has_mode = is_given(top, "mode");
    request->has_network = is_given(top, "network");
    request->keep_output |= request->detach;
    if (request->detach && !is_given(top, "timeout"))
        request->timeout_ms = 0;
    if (request->tty.rows && !is_given(top, "stdin"))
        request->stdin_mode = STDIN_OPEN;
    return check_required(top, method, request) && check_sandbox(request, top->source->err) &&
           check_pipes(request, top->source->err);
}

bool params_request(json_t *params, enum request_method method, struct request *request,
                    struct error *err)
{
    *request = (struct request){
        .timeout_ms = REQUEST_DEFAULT_TIMEOUT_MS,
        .stream = true,
        .max_output = REQUEST_DEFAULT_MAX_OUTPUT,
        .idle_ms = REQUEST_DEFAULT_IDLE_MS,
    };
    const bool positional = !params || (json_is_array(params) && (1U << method & FOR_COMMAND));
    AUTO_JSON json_t *named = positional ? name_positions(params, err) : json_incref(params);
    const struct field_source source = {.err = err};
    const struct field top = {.value = named, .source = &source};
    if (named && read_request(&top, method, request))
        return true;
    request_free(request);
    return false;
}

static bool check_grants(const struct grants_params *params, bool revokes, struct error *err)
{
    const struct request *request = &params->request;
    const struct network *network = &request->network;
    const bool named = request->allow_write.count + request->allow_read.count +
                               request->profiles.count + network->allow.count +
                               network->publish_count >
                           0 ||
                       network->mode == NETWORK_FULL;
    if (!request->cwd && !request->workspace)
        return error_set(err, ERROR_INVALID_PARAMS, "give `cwd` or `workspace`, an absolute path");
    if (network->deny.count > 0 || (request->has_network && network->mode == NETWORK_NONE))
        return error_set(err, ERROR_INVALID_PARAMS,
                         "`network` names a restriction, and only grants are remembered; put it "
                         "in the policy, or give it to each command");
    if (named && (params->last || params->all))
        return error_set(err, ERROR_INVALID_PARAMS, "give `%s` or grants, not both",
                         revokes ? "all" : "last");
    return !revokes || named || params->all ||
           error_set(err, ERROR_INVALID_PARAMS, "name the grants to revoke, or give `all`");
}

bool params_grants(json_t *params, bool revokes, struct grants_params *out, struct error *err)
{
    enum { ALLOW = 1, REVOKE = 2, BOTH = ALLOW | REVOKE };
#define IN(member) offsetof(struct grants_params, member)
    static const struct field_key grant_keys[] = {
        {"cwd", read_directory, IN(request.cwd), BOTH},
        {"workspace", read_directory, IN(request.workspace), BOTH},
        {"allow_write", read_paths, IN(request.allow_write), BOTH},
        {"allow_read", read_paths, IN(request.allow_read), BOTH},
        {"network", values_network, IN(request.network), BOTH},
        {"profile", read_profiles, IN(request.profiles), BOTH},
        {"last", field_boolean, IN(last), ALLOW},
        {"all", field_boolean, IN(all), REVOKE},
        {0},
    };
    const struct field_source source = {.err = err};
    const struct field top = {.value = params, .source = &source};
    *out = (struct grants_params){.request.has_network = is_given(&top, "network")};
    if ((!params || field_object_for(&top, grant_keys, revokes ? REVOKE : ALLOW, out)) &&
        check_grants(out, revokes, err))
        return true;
    request_free(&out->request);
    return false;
}
