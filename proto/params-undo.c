#include "proto/params-undo.h"
#include "proto/params-shared.h"

#include "src/base/path.h"
#include "src/policy/request.h"

#include <string.h>

#define ANY_METHOD 0x1f

static bool read_cwd(const struct field *field, void *out)
{
    const char *given = NULL;
    return params_read_directory(field, (void *)&given) &&
           ((*(char **)out = path_tidy(given)) || error_no_memory(field->source->err));
}

static bool read_id(const struct field *field, void *out)
{
    const char *text = json_string_value(field->value);
    const size_t digits = text ? strspn(text, "0123456789") : 0;
    *(int64_t *)out = 0;
    for (size_t i = 0; digits < 19 && i < digits; i++)
        *(int64_t *)out = *(int64_t *)out * 10 + (text[i] - '0');
    return (*(int64_t *)out > 0 && text && !text[digits]) ||
           field_expected(field, "a checkpoint's id as `history` gives it, such as \"7\"");
}

static bool read_paths(const struct field *field, void *out)
{
    return field_list(field, REQUEST_PATHS_MAX, field_append, out);
}

static bool read_limit(const struct field *field, void *out)
{
    return field_integer(field, 1, 10000, out);
}

static bool read_offset(const struct field *field, void *out)
{
    return field_integer(field, 0, UINT32_MAX, out);
}

bool params_undo(json_t *params, enum undo_method method, struct undo_params *out,
                 struct error *err)
{
#define AT(member) offsetof(struct undo_params, member)
    static const struct field_key keys[] = {
        {"cwd", read_cwd, AT(cwd), ANY_METHOD},
        {"limit", read_limit, AT(limit), UNDO_METHOD_HISTORY},
        {"id", read_id, AT(id), UNDO_METHOD_DIFF | UNDO_METHOD_UNDO},
        {"stat", field_boolean, AT(stat), UNDO_METHOD_DIFF},
        {"offset", read_offset, AT(offset), UNDO_METHOD_DIFF},
        {"since", read_id, AT(since), UNDO_METHOD_UNDO},
        {"path", read_paths, AT(paths), UNDO_METHOD_UNDO},
        {"dry_run", field_boolean, AT(dry_run), UNDO_METHOD_UNDO | UNDO_METHOD_REDO},
        {"force", field_boolean, AT(force), UNDO_METHOD_UNDO | UNDO_METHOD_REDO},
        {0},
    };
    const struct field_source source = {.err = err};
    const struct field top = {.value = params, .source = &source};
    *out = (struct undo_params){.limit = 100};
    if ((!params || field_object_for(&top, keys, method, out)) &&
        params_require(&top, "cwd", "an absolute path") &&
        (!out->id || !out->since ||
         error_set(err, ERROR_INVALID_PARAMS, "give `id` or `since`, not both")))
        return true;
    undo_params_free(out);
    return false;
}

void undo_params_free(struct undo_params *params)
{
    free(params->cwd);
    strv_free(&params->paths);
    *params = (struct undo_params){0};
}
