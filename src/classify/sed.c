/* sed scripts that only select, substitute and print. Each function returns what follows the part
 * that it reads, or NULL to refuse it. */
#include "src/classify/programs.h"

#include <string.h>

#define DIGITS "0123456789"

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

/* Versions of sed disagree on whether a delimiter in brackets ends the expression. */
static const char *skip_brackets(const char *at, char delimiter)
{
    at += *at == '^';
    at += *at == ']';
    for (; *at != ']'; at++) {
        if (*at == '\0' || *at == '\n' || *at == delimiter)
            return NULL;
        if (at[0] == '[' && (at[1] == '.' || at[1] == '='))
            return NULL;
        if (at[0] == '[' && at[1] == ':') {
            at += 2 + strspn(at + 2, "abcdefghijklmnopqrstuvwxyz");
            if (delimiter == ':' || at[0] != ':' || at[1] != ']')
                return NULL;
            at++;
        }
    }
    return at + 1;
}

static const char *skip_delimited(const char *at, char delimiter, bool regex)
{
    while (at && *at != delimiter) {
        const bool escaped = *at == '\\';
        at += escaped;
        if (*at == '\0' || *at == '\n')
            return NULL;
        at = regex && !escaped && *at == '[' ? skip_brackets(at + 1, delimiter) : at + 1;
    }
    return at ? at + 1 : NULL;
}

/* An address may be empty. */
static const char *skip_address(const char *at)
{
    if (*at == '/') {
        at = skip_delimited(at + 1, '/', true);
        return at ? at + (*at == 'I') : NULL;
    }
    return *at == '$' ? at + 1 : at + strspn(at, DIGITS "+~");
}

static const char *skip_range(const char *at)
{
    at = skip_address(at);
    if (at && *skip_blanks(at) == ',')
        at = skip_address(skip_blanks(skip_blanks(at) + 1));
    return at ? at + strspn(at, " \t!") : NULL;
}

static const char *skip_substitution(const char *at)
{
    const char delimiter = *at;
    if (delimiter == '\0' || !strchr("/|#,:@%", delimiter))
        return NULL;
    at = skip_delimited(at + 1, delimiter, true);
    at = at ? skip_delimited(at, delimiter, false) : NULL;
    return at ? at + strspn(at, DIGITS "gpiI") : NULL;
}

static const char *skip_command(const char *at)
{
    at = skip_range(at);
    if (!at || *at == '\0')
        return NULL;
    if (*at == '{')
        return at + 1;
    if (*at == 's')
        at = skip_substitution(at + 1);
    else
        at = strchr("pPdDqQnNgGhHxl=}", *at) ? at + 1 : NULL;
    if (!at)
        return NULL;
    at = skip_blanks(at);
    return *at == '\0' || strchr(";\n}", *at) ? at : NULL;
}

bool sed_judge_script(struct judge *judge, const char *script)
{
    for (const char *at = script; *(at += strspn(at, " \t\n;"));) {
        at = skip_command(at);
        if (!at)
            return judge_refuse(judge, script, "is not a sed script known only to print");
    }
    return true;
}
