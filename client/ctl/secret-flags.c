/* Reads secrets from the caller's variables. No message here shows a value. */
#include "client/ctl/secret-flags.h"

#include "src/base/json.h"
#include "src/policy/bindings.h"

#include <string.h>

#define USAGE(err, ...) error_set(err, ERROR_INVALID_PARAMS, __VA_ARGS__)

static const char *name_of(const json_t *secret)
{
    return json_string_value(json_is_string(secret) ? secret : json_object_get(secret, "name"));
}

static bool take_value(json_t *secret, struct error *err)
{
    const char *name = name_of(secret);
    const char *value = name ? getenv(name) : NULL;
    if (!value)
        return USAGE(err, "--secret needs the variable %s, which is not set; export it first",
                     name ? name : "");
    const char *fault = bindings_value_fault(value, strlen(value));
    if (fault)
        return USAGE(err, "--secret cannot use %s: its value %s", name, fault);
    return json_object_set_new(secret, "value", json_string(value)) == 0 || error_no_memory(err);
}

static json_t *find(const json_t *secrets, const char *name)
{
    size_t index = 0;
    json_t *secret = NULL;
    json_array_foreach (secrets, index, secret)
        if (strcmp(name_of(secret), name) == 0)
            return secret;
    return NULL;
}

static bool add(const char *given, json_t *headers, json_t *secrets, struct error *err)
{
    const size_t length = strspn(given, "abcdefghijklmnopqrstuvwxyz"
                                        "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    const char *host = given[length] == '@' ? given + length + 1 : NULL;
    if (length == 0 || (host ? !*host : given[length] != '\0'))
        return USAGE(err, "--secret takes a variable's name and a host, as in "
                          "GH_TOKEN@github.com, and never the value");
    AUTO_FREE char *name = strndup(given, length);
    if (!name)
        return error_no_memory(err);
    json_t *secret = find(secrets, name);
    if (secret && json_is_object(secret) != (host != NULL))
        return USAGE(err,
                     "give --secret %s for the policy's secret, or with hosts for your own "
                     "variable, not both",
                     name);
    if (!secret) {
        secret = host ? json_pack("{s:s, s:[], s:O}", "name", name, "hosts", "headers", headers)
                      : json_string(name);
        if (json_array_append_new(secrets, secret) != 0)
            return error_no_memory(err);
    }
    return !host ||
           ((json_array_append_new(json_object_get(secret, "hosts"), json_text(host)) == 0 ||
             error_no_memory(err)) &&
            take_value(secret, err));
}

bool secret_flags_add(const struct args *args, json_t *params, struct error *err)
{
    AUTO_JSON json_t *secrets = json_array();
    AUTO_JSON json_t *headers = json_array();
    bool has_own = false;
    size_t position = 0;
    for (const char *header; (header = args_next(args, "secret-header", &position));)
        if (json_array_append_new(headers, json_text(header)) != 0)
            return error_no_memory(err);
    position = 0;
    for (const char *given; (given = args_next(args, "secret", &position));) {
        if (!add(given, headers, secrets, err))
            return false;
        has_own |= strchr(given, '@') != NULL;
    }
    if (json_array_size(headers) > 0 && !has_own)
        return USAGE(err, "--secret-header needs a --secret NAME@HOST; a secret of the policy has "
                          "`headers` there");
    return json_array_size(secrets) == 0 || json_object_set(params, "secrets", secrets) == 0 ||
           error_no_memory(err);
}

json_t *secret_flags_strip(const json_t *params)
{
    json_t *copy = json_deep_copy(params);
    json_t *env = json_object_get(copy, "env");
    size_t index = 0;
    json_t *secret = NULL;
    json_array_foreach (json_object_get(copy, "secrets"), index, secret) {
        const char *value = json_string_value(json_object_get(secret, "value"));
        const char *name = NULL;
        json_t *text = NULL;
        void *next = NULL;
        json_object_del(env, name_of(secret));
        json_object_foreach_safe(env, next, name, text)
        {
            if (value && json_is_string(text) && strstr(json_string_value(text), value))
                json_object_del(env, name);
        }
        json_object_del(secret, "value");
    }
    return copy;
}

bool secret_flags_restore(json_t *params, struct error *err)
{
    size_t index = 0;
    json_t *secret = NULL;
    json_array_foreach (json_object_get(params, "secrets"), index, secret)
        if (json_is_object(secret) && !take_value(secret, err))
            return false;
    return true;
}
