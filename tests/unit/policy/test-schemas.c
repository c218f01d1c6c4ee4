/* policy.schema.json and openrpc.json describe what the parsers really do. tests/interop also
 * holds the policy's schema against a validator. */
#include "proto/params-grants.h"
#include "proto/params-kept.h"
#include "proto/params-undo.h"
#include "tests/unit/policy/support.h"

#include "src/base/path.h"

static const json_t *policy_schema;

/* The parsers list the valid keys when they meet an unknown one. */
static void assert_lists_keys(const struct error *err, const json_t *object)
{
    static const char lead[] = "valid here: ";
    assert_contains(err->text, lead);
    char *rest = keep(strdup(strstr(err->text, lead) + strlen(lead)));
    size_t count = 0;
    for (const char *key; (key = strsep(&rest, ", "));) {
        if (key[0] == '\0' || strcmp(key, "none") == 0)
            continue;
        ck_assert_msg(json_object_get(object, key) != NULL, "%s is in no schema", key);
        count++;
    }
    ck_assert_msg(count == json_object_size(object), "the schema has more than: %s", err->text);
}

/* A place in a policy: the text before a value, and after it. */
struct place {
    const char *before, *after;
};

static const struct policy *try_value(struct place place, const char *value, struct error *err)
{
    json_t *policy = loose_json("{'version':1}");
    json_object_update(policy, loose_json(fmt("%s%s%s", place.before, value, place.after)));
    return try_policy(dump(policy), err);
}

static void assert_value(struct place place, const char *value, bool valid)
{
    struct error err = {0};
    ck_assert_msg((try_value(place, value, &err) != NULL) == valid, "%s%s%s: %s", place.before,
                  value, place.after, valid ? err.text : "accepted");
}

static void check_range(struct place place, const json_t *schema)
{
    const json_t *most = json_object_get(schema, "maximum");
    const json_t *least = json_object_get(schema, "minimum");
    if (!most)
        return;
    assert_value(place, dump(least), true);
    assert_value(place, dump(most), true);
    assert_value(place, fmt("%lld", json_integer_value(least) - 1), false);
    assert_value(place, fmt("%lld", json_integer_value(most) + 1), false);
}

static void check_default(struct place place, const json_t *value)
{
    struct error err = {0};
    const struct policy *stated = try_value(place, dump(value), &err);
    const struct policy *unstated = policy_with("");
    ck_assert_msg(stated != NULL, "%s", err.text);
    ck_assert_mem_eq(policy_daemon(stated), policy_daemon(unstated), sizeof(struct policy_daemon));
    ck_assert_msg(json_equal(keep(rules_to_json(rules_with(stated, ""))),
                             keep(rules_to_json(rules_with(unstated, "")))),
                  "%s has another default", place.before);
}

static struct place inside(struct place place, const char *key)
{
    return key ? (struct place){fmt("%s{'%s':", place.before, key), fmt("}%s", place.after)}
               : (struct place){fmt("%s[", place.before), fmt("]%s", place.after)};
}

/* Returns how many schemas it met. */
static size_t check_schema(struct place place, const json_t *schema)
{
    if (!json_is_object(schema))
        return 0;
    const char *reference = json_string_value(json_object_get(schema, "$ref"));
    if (reference)
        schema =
            json_object_get(json_object_get(policy_schema, "definitions"), path_name(reference));
    ck_assert_ptr_nonnull(schema);

    size_t count = 1;
    size_t index = 0;
    const char *key = NULL;
    json_t *value = NULL;
    json_t *properties = json_object_get(schema, "properties");
    if (properties) {
        struct error err = {0};
        ck_assert_ptr_null(try_value(place, "{'unheard_of':1}", &err));
        assert_lists_keys(&err, properties);
        ck_assert(json_is_false(json_object_get(schema, "additionalProperties")));
    }
    check_range(place, schema);
    if (json_object_get(schema, "default"))
        check_default(place, json_object_get(schema, "default"));
    json_array_foreach (json_object_get(schema, "enum"), index, value)
        assert_value(place, dump(value), true);
    json_array_foreach (json_object_get(schema, "oneOf"), index, value)
        count += check_schema(place, value);
    json_object_foreach (properties, key, value)
        count += check_schema(inside(place, key), value);
    return count + check_schema(inside(place, NULL), json_object_get(schema, "items")) +
           check_schema(inside(place, "name"), json_object_get(schema, "additionalProperties"));
}

START_TEST(the_policy_schema_has_the_parsers_keys_ranges_and_defaults)
{
    policy_schema = source_json("src/policy/policy.schema.json");
    ck_assert_uint_gt(check_schema((struct place){"", ""}, policy_schema), 80);
}

START_TEST(the_manual_names_every_policy_key)
{
    const json_t *top = json_object_get(source_json("src/policy/policy.schema.json"), "properties");
    const char *manual = source_text("docs/policy.md");
    const json_t *tables[] = {top, json_object_get(json_object_get(top, "daemon"), "properties")};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach ((json_t *)tables[i], key, value)
            ck_assert_msg(strstr(manual, fmt("`%s", key)) != NULL, "%s is not documented", key);
    }
}

static enum undo_method undo_method_of(const char *method)
{
    static const char *const names[] = {"history", "diff", "undo", "redo", "checkpoint"};
    unsigned found = 0;
    for (unsigned i = 0; i < COUNT_OF(names); i++)
        found |= strcmp(method, names[i]) == 0 ? 1U << i : 0;
    return (enum undo_method)found;
}

static struct error refuse_unknown_param(const char *method)
{
    static const char *const requests[] = {[REQUEST_EXEC] = "exec",
                                           [REQUEST_PLAN] = "plan",
                                           [REQUEST_OPEN] = "sandbox.open",
                                           [REQUEST_CLASSIFY] = "classify"};
    json_t *params = loose_json("{'unheard_of':1}");
    struct error err = {0};
    struct job_target target;
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (strcmp(method, requests[i]) == 0 &&
            !params_request(params, (enum request_method)i, &(struct request){0}, &err))
            return err;
    if (strstr(method, "cancel"))
        params_cancel(params, &target, &err);
    else if (strcmp(method, "signal") == 0)
        params_signal(params, &target, &(int){0}, &err);
    else if (strcmp(method, "resize") == 0)
        params_resize(params, &target, &(struct terminal_size){0}, &err);
    else if (strcmp(method, "approve") == 0)
        params_approve(params, &target, &(enum approval_answer){0}, &err);
    else if (strcmp(method, "write") == 0)
        params_write(params, &target, &(struct buf){0}, &(bool){0}, &err);
    else if (strcmp(method, "sandbox.close") == 0)
        params_close(params, &(const char *){0}, &err);
    else if (strcmp(method, "cache.prune") == 0)
        params_prune(params, &(const char *){0}, &(uint64_t){0}, &err);
    else if (strcmp(method, "diagnose") == 0)
        params_diagnose(params, &(struct diagnose_params){0}, &err);
    else if (strcmp(method, "output") == 0)
        params_output(params, &(struct kept_params){0}, &err);
    else if (strcmp(method, "wait") == 0)
        params_wait(params, &(struct kept_params){0}, &err);
    else if (strcmp(method, "allow") == 0 || strcmp(method, "revoke") == 0)
        params_grants(params, method[0] == 'r', &(struct grants_params){0}, &err);
    else if (undo_method_of(method))
        params_undo(params, undo_method_of(method), &(struct undo_params){0}, &err);
    else
        params_none(params, &err);
    return err;
}

START_TEST(openrpc_has_each_methods_params)
{
    const json_t *methods = json_object_get(source_json("proto/openrpc.json"), "methods");
    ck_assert_uint_gt(json_array_size(methods), 0);
    for (size_t i = 0; i < json_array_size(methods); i++) {
        const json_t *method = json_array_get(methods, i);
        json_t *names = loose_json("{}");
        size_t index = 0;
        json_t *param = NULL;
        json_array_foreach (json_object_get(method, "params"), index, param)
            json_object_set(names, json_string_value(json_object_get(param, "name")), param);
        const struct error err =
            refuse_unknown_param(json_string_value(json_object_get(method, "name")));
        assert_lists_keys(&err, names);
    }
}

void unit_register(TCase *tests)
{
    tcase_add_test(tests, the_policy_schema_has_the_parsers_keys_ranges_and_defaults);
    tcase_add_test(tests, the_manual_names_every_policy_key);
    tcase_add_test(tests, openrpc_has_each_methods_params);
}
