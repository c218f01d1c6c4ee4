#include "tests/unit/policy/support.h"

#include "tests/unit/policy/source-dir.h"

#include <stdarg.h>
#include <stdio.h>

void *keep(void *allocated)
{
    static struct kept {
        void *pointer;
        struct kept *next;
    } *volatile all;
    struct kept *entry = malloc(sizeof(*entry));
    ck_assert(allocated && entry);
    *entry = (struct kept){allocated, all};
    all = entry;
    return allocated;
}

const char *fmt(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    const int length = vasprintf(&text, format, args);
    va_end(args);
    ck_assert_int_ge(length, 0);
    return keep(text);
}

const char *repeat(const char *text, size_t times)
{
    struct buf out = {0};
    while (times-- > 0)
        buf_puts(&out, text);
    return keep(buf_take(&out));
}

const char *strict(const char *loose)
{
    char *text = keep(strdup(loose));
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return text;
}

static json_t *parse(const char *text)
{
    json_error_t error;
    json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    ck_assert_msg(value != NULL, "%s in %.200s", error.text, text);
    return keep(value);
}

json_t *loose_json(const char *loose)
{
    return parse(strict(loose));
}

const char *dump(const json_t *value)
{
    return value ? keep(json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT)) : "nothing";
}

const char *source_text(const char *path)
{
    FILE *file = fopen(fmt("%s/%s", SOURCE_DIR, path), "r");
    ck_assert_msg(file != NULL, "cannot open %s", path);
    struct buf text = {0};
    for (int byte; (byte = fgetc(file)) != EOF;)
        buf_putc(&text, (char)byte);
    fclose(file);
    return keep(buf_take(&text));
}

json_t *source_json(const char *path)
{
    return parse(source_text(path));
}

const struct policy *try_policy(const char *text, struct error *err)
{
    struct policy *policy = policy_parse(text, strlen(text), "p.json", HOME, err);
    return policy ? keep(policy) : NULL;
}

const struct policy *policy_with(const char *members)
{
    struct error err = {0};
    const struct policy *policy =
        try_policy(strict(fmt("{'version':1%s%s}", *members ? "," : "", members)), &err);
    ck_assert_msg(policy != NULL, "%s", err.text);
    return policy;
}

const struct request *request_with(const char *members)
{
    json_t *params = loose_json("{'mode':'workspace_write','cwd':'/w','command':'true'}");
    json_object_update(params, loose_json(fmt("{%s}", members)));
    struct request *request = keep(malloc(sizeof(*request)));
    struct error err = {0};
    ck_assert_msg(params_request(params, REQUEST_EXEC, request, &err), "%s", err.text);
    return request;
}

const struct rules *try_rules(const struct policy *policy, const char *members, struct error *err)
{
    struct rules rules;
    if (!rules_resolve(policy, request_with(members), &rules, err))
        return NULL;
    return memcpy(keep(malloc(sizeof(rules))), &rules, sizeof(rules));
}

const struct rules *rules_with(const struct policy *policy, const char *members)
{
    struct error err = {0};
    const struct rules *rules = try_rules(policy, members, &err);
    ck_assert_msg(rules != NULL, "%s: %s", members, err.text);
    return rules;
}

void assert_rules(const struct rules *rules, const char *members)
{
    AUTO_JSON json_t *actual = rules_to_json(rules);
    json_t *expected = loose_json(fmt("{%s}", members));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (expected, key, value)
        ck_assert_msg(json_equal(json_object_get(actual, key), value), "%s is %s, not %s", key,
                      dump(json_object_get(actual, key)), dump(value));
}
