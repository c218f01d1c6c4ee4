/* Parses `secrets` in a request and in the policy. */
#include "src/policy/bindings.h"

#include "src/base/json.h"
#include "src/net/secret.h"
#include "src/policy/settings.h"
#include "src/policy/values.h"

#include <ctype.h>
#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define NAME_LENGTH_MAX 128
#define LIST_MAX 64
#define COMMAND_TIMEOUT_MS 10000
#define COMMAND_TIMEOUT_MAX_MS 120000
#define QUOTE(number) #number
#define TEXT_OF(macro) QUOTE(macro)

enum { IN_REQUEST = 1, IN_POLICY = 2, IN_BOTH = IN_REQUEST | IN_POLICY };

struct draft {
    const char *name, *value, *env, *npmrc;
    struct strv hosts, headers, file, command;
    uint64_t timeout_ms;
    bool always;
};

static void draft_free(struct draft *draft)
{
    strv_free(&draft->hosts);
    strv_free(&draft->headers);
    strv_free(&draft->file);
    strv_free(&draft->command);
}

const char *bindings_value_fault(const char *value, size_t length)
{
    if (length < SECRET_VALUE_MIN)
        return "is shorter than " TEXT_OF(SECRET_VALUE_MIN) " characters, so ordinary text could "
                                                            "be taken for it";
    if (length > SECRET_VALUE_MAX)
        return "is longer than " TEXT_OF(SECRET_VALUE_MAX) " characters";
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)value[i] < ' ' || (unsigned char)value[i] > '~')
            return "has a line break or another character that a header cannot carry";
    return value[0] == ' ' || value[length - 1] == ' ' ? "has a space at one end" : NULL;
}

static bool is_made_of(const char *text, const char *characters)
{
    const size_t length = strspn(text, characters);
    return length > 0 && length <= NAME_LENGTH_MAX && text[length] == '\0';
}

/* The text is not shown, since it may be a value in the wrong place. */
static bool check_name(const struct field *field, const char *name)
{
    return (is_made_of(name, LETTERS DIGITS "_") && !isdigit((unsigned char)*name)) ||
           field_fail(field, "needs a variable's name, of letters, digits and \"_\"");
}

static bool read_name(const struct field *field, void *out)
{
    return field_text(field, out) && check_name(field, *(const char **)out);
}

static bool read_value(const struct field *field, void *out)
{
    const char *value = *(const char **)out = json_string_value(field->value);
    const char *fault =
        value ? bindings_value_fault(value, json_string_length(field->value)) : "must be a string";
    return !fault || field_fail(field, "%s", fault);
}

static bool read_header(const struct field *field, void *out)
{
    /* With these, a swap would change where a request goes or how it is framed. */
    static const char *const unfit[] = {"host",       "content-length", "transfer-encoding",
                                        "connection", "upgrade",        "proxy-authorization"};
    const char *given = "";
    char name[NAME_LENGTH_MAX + 1] = "";
    if (!field_text(field, (void *)&given))
        return false;
    bool fit = is_made_of(given, LETTERS DIGITS "-_");
    for (size_t i = 0; fit && given[i]; i++)
        name[i] = (char)tolower((unsigned char)given[i]);
    for (size_t i = 0; i < COUNT_OF(unfit); i++)
        fit &= strcmp(name, unfit[i]) != 0;
    strv_add_unique(out, name);
    return fit || field_fail(field, "must name a header that carries a key, such as \"X-Api-Key\"");
}

static bool read_headers(const struct field *field, void *out)
{
    return field_list(field, LIST_MAX, read_header, out);
}

static bool read_command(const struct field *field, void *out)
{
    const struct strv *words = out;
    if (!json_is_array(field->value))
        return field_fail(field, "must be a list of words, such as [\"gh\", \"auth\", \"token\"]");
    if (!field_list(field, LIST_MAX, field_append, out))
        return false;
    const char *program = words->count ? words->items[0] : "";
    return (*program && (*program == '/' || !strchr(program, '/'))) ||
           field_fail(field, "must start with a program's name or its absolute path");
}

static bool read_timeout(const struct field *field, void *out)
{
    return field_duration(field, out) &&
           ((*(uint64_t *)out > 0 && *(uint64_t *)out <= COMMAND_TIMEOUT_MAX_MS) ||
            field_fail(field, "must be above 0 and at most 2 minutes"));
}

/* A registry as the keys of .npmrc have it. Its host is the only one that gets the token. */
static bool bind_registry(const struct field *binding, struct draft *draft)
{
    const struct field field = field_member(binding, "npmrc");
    const char *registry = draft->npmrc;
    if (draft->hosts.count > 0)
        return field_fail(&field, "names the host itself; leave out `hosts`");
    if (!text_starts_with(registry, "//") || !is_made_of(registry, LETTERS DIGITS "/.:_-@%~") ||
        registry[strlen(registry) - 1] != '/')
        return field_expected(&field, "what comes before \":_authToken\" in .npmrc, such as "
                                      "\"//registry.npmjs.org/\"");
    AUTO_BUF struct buf host = {0};
    struct error why;
    buf_append(&host, registry + 2, strcspn(registry + 2, "/"));
    if (!strchr(buf_text(&host), ':'))
        buf_puts(&host, ":443");
    return network_add_pattern(&draft->hosts, buf_text(&host), &why) ||
           field_fail(&field, "cannot be used: %s", why.text);
}

static bool read_draft(const struct field *field, unsigned use, struct draft *draft)
{
#define AT(member) offsetof(struct draft, member)
    static const struct field_key keys[] = {
        {"name", read_name, AT(name), IN_REQUEST},
        {"value", read_value, AT(value), IN_REQUEST},
        {"hosts", values_patterns, AT(hosts), IN_BOTH},
        {"headers", read_headers, AT(headers), IN_BOTH},
        {"env", read_name, AT(env), IN_POLICY},
        {"file", paths_one_absolute, AT(file), IN_POLICY},
        {"command", read_command, AT(command), IN_POLICY},
        {"timeout", read_timeout, AT(timeout_ms), IN_POLICY},
        {"npmrc", field_text, AT(npmrc), IN_POLICY},
        {"always", field_boolean, AT(always), IN_POLICY},
        {0},
    };
#undef AT
    if (!json_is_object(field->value))
        return field_fail(field, "must be an object with `hosts` and where its value comes from");
    STRV_ADD(&draft->headers, "x-api-key", "api-key", "x-goog-api-key", "private-token",
             "x-auth-token", "x-nuget-apikey");
    return field_object_for(field, keys, use, draft);
}

static bool add(const struct field *field, const struct draft *draft, json_t *set)
{
    if (draft->hosts.count == 0)
        return field_fail(field, "needs `hosts`, the only ones to which its value is sent");
    if (draft->hosts.count > LIST_MAX)
        return field_fail(field, "has more than %d hosts", LIST_MAX);
    for (size_t i = 0; i < draft->hosts.count; i++)
        if (network_is_request_rule(draft->hosts.items[i]))
            return field_fail(field, "has a method and path in `hosts`; name the host alone, and "
                                     "put the rule in `network.allow`");
    for (size_t i = 0; i < draft->hosts.count; i++)
        if (network_pattern_names("localhost", draft->hosts.items[i]))
            return field_fail(field, "is bound to localhost, which tools reach without the proxy; "
                                     "use 127.0.0.1:PORT");
    json_t *binding = json_pack(
        "{s:o, s:o, s:s*, s:s*, s:s*, s:o*, s:o*, s:I, s:b}", "hosts", json_texts(&draft->hosts),
        "headers", json_texts(&draft->headers), "value", draft->value, "env", draft->env, "npmrc",
        draft->npmrc, "file", draft->file.count ? json_string(draft->file.items[0]) : NULL,
        "command", draft->command.count ? json_texts(&draft->command) : NULL, "timeout",
        (json_int_t)draft->timeout_ms, "always", draft->always);
    return (json_object_set_new(set, draft->name, binding) == 0 && !draft->headers.failed) ||
           error_no_memory(field->source->err);
}

static bool read_requested(const struct field *field, void *set)
{
    CLEANUP(draft_free) struct draft draft = {0};
    const bool by_name = json_is_string(field->value);
    if (!(by_name ? read_name(field, (void *)&draft.name) : read_draft(field, IN_REQUEST, &draft)))
        return false;
    if (!by_name && (!draft.name || !draft.value))
        return field_fail(field, "needs `name` and `value`; a secret of the policy is asked for by "
                                 "its name alone, and goes only to the policy's hosts");
    if (json_object_get(set, draft.name))
        return field_fail(field, "gives %s again; give it once, with all of its hosts", draft.name);
    if (!by_name)
        return add(field, &draft, set);
    return json_object_set_new(set, draft.name, json_null()) == 0 ||
           error_no_memory(field->source->err);
}

bool bindings_read_request(const struct field *field, void *out)
{
    if (!json_is_array(field->value))
        return field_fail(field, "must be a list of names, or of objects with `name`, `value` and "
                                 "`hosts`");
    if (json_array_size(field->value) == 0)
        return true;
    json_t *set = *(json_t **)out = json_object();
    return field_list(field, SECRETS_MAX, read_requested, set);
}

static bool read_defined(const struct field *field, json_t *set)
{
    CLEANUP(draft_free) struct draft draft = {.name = field->key, .timeout_ms = COMMAND_TIMEOUT_MS};
    if (!check_name(field, draft.name) || !read_draft(field, IN_POLICY, &draft))
        return false;
    if (!!draft.env + !!draft.npmrc + !!draft.file.count + !!draft.command.count != 1)
        return field_fail(field, "needs exactly one of `env`, `file`, `command` and `npmrc`");
    if (draft.always && field->parent->parent->parent)
        return field_fail(field, "comes with its profile; `always` is for the top level");
    return (!draft.npmrc || bind_registry(field, &draft)) && add(field, &draft, set);
}

bool bindings_read_policy(const struct field *field, void *out)
{
    if (!json_is_object(field->value) || json_object_size(field->value) > SECRETS_MAX)
        return field_fail(field, "must be an object of at most %d secrets by name", SECRETS_MAX);
    if (json_object_size(field->value) == 0)
        return true;
    json_t *set = *(json_t **)out = json_object();
    struct field member = {.parent = field, .source = field->source};
    json_object_foreach (field->value, member.key, member.value) {
        if (!read_defined(&member, set))
            return false;
        member.position++;
    }
    return true;
}
