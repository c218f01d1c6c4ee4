/* Parses durations and sizes such as "1.5s" and "64M". */
#include "src/base/units.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* The largest integer that every JSON library holds exactly. */
#define LARGEST 9007199254740991.0

/* Reads digits with an optional fraction, and returns the unit that follows, or NULL. */
static const char *read_number(const char *text, double *value)
{
    double digits = 0;
    double divisor = 1;
    if (!isdigit((unsigned char)*text))
        return NULL;
    for (; isdigit((unsigned char)*text); text++)
        digits = digits * 10 + (*text - '0');
    if (*text == '.' && isdigit((unsigned char)text[1])) {
        for (text++; isdigit((unsigned char)*text); text++) {
            digits = digits * 10 + (*text - '0');
            divisor *= 10;
        }
    }
    *value = digits / divisor;
    return *text == ' ' && text[1] ? text + 1 : text;
}

static bool scale(double value, uint64_t unit, uint64_t *out)
{
    const double scaled = value * (double)unit;
    if (!(scaled <= LARGEST))
        return false;
    *out = (uint64_t)scaled;
    if (scaled - (double)*out > 1e-6 || (*out == 0 && scaled > 0))
        ++*out;
    return true;
}

bool units_parse_duration(const char *text, uint64_t bare_ms, uint64_t *ms)
{
    const struct {
        const char *name;
        uint64_t ms;
    } units[] = {{"", bare_ms},  {"ms", 1},      {"s", 1000},    {"m", 60000},
                 {"min", 60000}, {"h", 3600000}, {"d", 86400000}};
    double value = 0;
    const char *unit = read_number(text, &value);
    for (size_t i = 0; unit && i < sizeof(units) / sizeof(units[0]); i++)
        if (strcmp(unit, units[i].name) == 0)
            return scale(value, units[i].ms, ms);
    return false;
}

bool units_parse_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    double value = 0;
    const char *unit = read_number(text, &value);
    if (!unit)
        return false;
    if (*unit == '\0' || strcasecmp(unit, "B") == 0)
        return scale(value, 1, bytes);
    const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));
    if (!prefix || (unit[1] && strcasecmp(unit + 1, "B") != 0 && strcasecmp(unit + 1, "iB") != 0))
        return false;
    return scale(value, UINT64_C(1) << (10 * (prefix - prefixes + 1)), bytes);
}
