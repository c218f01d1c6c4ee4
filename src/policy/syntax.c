/* Parses the policy file as JSON, and suggests a remedy for common syntax errors. */
#include "src/policy/syntax.h"

#include "src/base/text.h"
#include "src/policy/policy.h"

#include <ctype.h>
#include <string.h>

static json_t *fail(const struct field_source *source, int line, const char *cause,
                    const char *remedy)
{
    error_format(source->err, ERROR_INVALID_PARAMS, "%s:%d: %s; %s", source->file,
                 line > 0 ? line : 1, cause, remedy);
    return NULL;
}

/* The length of the text before `end`, less white space at its end. */
static size_t trim(const char *text, size_t end)
{
    while (end > 0 && isspace((unsigned char)text[end - 1]))
        end--;
    return end;
}

static const char *find_remedy(const struct field_source *source, const json_error_t *error)
{
    const enum json_error_code code = json_error_code(error);
    if (code == json_error_duplicate_key)
        return "merge the two entries";
    if (code == json_error_invalid_utf8)
        return "save the file as UTF-8";
    const char *text = source->text;
    const size_t end = min_size((size_t)error->position, source->length);
    const size_t before = end > 0 ? trim(text, end - 1) : 0;
    const int last = end > 0 ? (unsigned char)text[end - 1] : 0;
    if (last == '/' || last == '#')
        return "JSON has no comments";
    if ((last == '}' || last == ']') && before > 0 && text[before - 1] == ',')
        return "remove the comma after the last entry";
    if (last == '\'' || last >= 0x80)
        return "use plain double quotes and plain spaces";
    return "the policy must be one JSON object";
}

json_t *syntax_parse(struct field_source *source)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (source->length > POLICY_FILE_MAX)
        return fail(source, 1, "the file is larger than 1 MiB", "shorten it");
    if (source->length >= strlen(mark) && memcmp(source->text, mark, strlen(mark)) == 0) {
        source->text += strlen(mark);
        source->length -= strlen(mark);
    }
    if (memchr(source->text, '\0', min_size(source->length, 4)))
        return fail(source, 1, "the file is UTF-16 or binary", "save it as UTF-8");
    if (trim(source->text, source->length) == 0)
        return fail(source, 1, "the file is empty", "write {\"version\": 1}, or remove the file");

    json_error_t error;
    json_t *value = json_loadb(source->text, source->length,
                               JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    return value
               ? value
               : fail(source, error.line, field_show(error.text).text, find_remedy(source, &error));
}
