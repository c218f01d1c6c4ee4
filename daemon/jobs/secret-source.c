#include "daemon/jobs/secret-source.h"

#include "src/policy/bindings.h"

const char *secret_source_at_hand(const json_t *binding)
{
    const char *value = json_string_value(json_object_get(binding, "value"));
    const char *variable = json_string_value(json_object_get(binding, "env"));
    return value || !variable ? value : getenv(variable);
}

bool secret_source_read(const char *name, const json_t *binding, const struct rules *rules,
                        struct buf *value, struct error *err)
{
    (void)rules;
    if (!secret_source_at_hand(binding))
        return error_set(err, ERROR_EXECUTION, "the secret %s has no value, so nothing ran", name);
    buf_puts(value, secret_source_at_hand(binding));
    const char *fault = bindings_value_fault(buf_text(value), value->length);
    return !fault || error_set(err, ERROR_EXECUTION, "the value of the secret %s %s", name, fault);
}
