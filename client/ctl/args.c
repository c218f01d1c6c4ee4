/* Parses a verb's flags and operands from its tables, and writes its --help. */
#include "client/ctl/args.h"

#include "src/base/units.h"

#include <string.h>

#define USAGE(err, ...) error_set(err, ERROR_INVALID_PARAMS, __VA_ARGS__)

enum { HELP_COLUMN = 30, COUNT_DIGITS_MAX = 15 };

static const struct flag help_flag = {"help", 'h', NULL, "show this help"};

const struct flag *args_flag_at(const struct verb *verb, size_t index)
{
    for (size_t i = 0; i < COUNT_OF(verb->flags) && verb->flags[i]; i++)
        for (const struct flag *flag = verb->flags[i]; flag->name; flag++)
            if (index-- == 0)
                return flag;
    return index == 0 ? &help_flag : NULL;
}

/* Names are never abbreviated: a flag added later must not change what a script means. */
const struct flag *args_find_flag(const struct verb *verb, const char *name, size_t length,
                                  char letter)
{
    const struct flag *flag = NULL;
    for (size_t i = 0; (flag = args_flag_at(verb, i)); i++)
        if (name ? strlen(flag->name) == length && memcmp(flag->name, name, length) == 0
                 : flag->letter == letter)
            break;
    return flag;
}

/* `attached` is a value in the flag's own word. Otherwise one is taken from `*rest`. */
static bool add_flag(struct args *args, const struct flag *flag, const char *attached,
                     char *const **rest, struct error *err)
{
    if (!flag->value && attached)
        return USAGE(err, "--%s takes no value", flag->name);
    if (flag->value && !attached && !**rest)
        return USAGE(err, "--%s needs a value: %s", flag->name, flag->value);
    const char *value = !flag->value ? "" : attached ? attached : *(*rest)++;
    args->flags[args->flag_count++] = (struct given_flag){flag, value};
    return true;
}

static bool parse_long(const struct verb *verb, const char *name, char *const **rest,
                       struct args *args, struct error *err)
{
    const size_t length = strcspn(name, "=");
    const struct flag *flag = args_find_flag(verb, name, length, 0);
    if (!flag)
        return USAGE(err, "unknown option --%.*s", (int)length, name);
    return add_flag(args, flag, name[length] ? name + length + 1 : NULL, rest, err);
}

static bool parse_short(const struct verb *verb, const char *letters, char *const **rest,
                        struct args *args, struct error *err)
{
    for (; *letters; letters++) {
        const struct flag *flag = args_find_flag(verb, NULL, 0, *letters);
        if (!flag)
            return USAGE(err, "unknown option -%c", *letters);
        if (flag->value)
            return add_flag(args, flag, letters[1] ? letters + 1 : NULL, rest, err);
        if (!args_has(args, flag->name))
            add_flag(args, flag, NULL, rest, err);
    }
    return true;
}

static bool parse_words(const struct verb *verb, char *const *rest, struct args *args,
                        struct error *err)
{
    for (bool flags_ended = false; *rest;) {
        const char *word = *rest++;
        if (flags_ended || word[0] != '-' || word[1] == '\0') {
            if (!verb->operands)
                return USAGE(err, "unexpected argument '%s'", word);
            args->operands[args->operand_count++] = word;
            flags_ended |= verb->takes_command;
        } else if (strcmp(word, "--") == 0) {
            flags_ended = true;
        } else if (word[1] == '-' ? !parse_long(verb, word + 2, &rest, args, err)
                                  : !parse_short(verb, word + 1, &rest, args, err)) {
            return false;
        }
    }
    return true;
}

bool args_parse(const struct verb *verb, char *const *argv, struct args *args, struct error *err)
{
    size_t words = 0;
    size_t declared = 0;
    while (argv[words])
        words++;
    while (args_flag_at(verb, declared))
        declared++;
    /* Room for one flag a word, plus each declared flag once for bundled switches such as -ab. */
    *args = (struct args){.flags = calloc(words + declared + 1, sizeof(struct given_flag)),
                          .operands = calloc(words + 1, sizeof(char *))};
    if (args->flags && args->operands ? parse_words(verb, argv, args, err) : error_no_memory(err))
        return true;
    args_free(args);
    return false;
}

void args_free(struct args *args)
{
    free(args->flags);
    free(args->operands);
    *args = (struct args){0};
}

const char *args_next(const struct args *args, const char *name, size_t *position)
{
    while (*position < args->flag_count) {
        const struct given_flag *given = &args->flags[(*position)++];
        if (strcmp(given->flag->name, name) == 0)
            return given->value;
    }
    return NULL;
}

const char *args_value(const struct args *args, const char *name)
{
    const char *last = NULL;
    size_t position = 0;
    for (const char *value; (value = args_next(args, name, &position));)
        last = value;
    return last;
}

bool args_has(const struct args *args, const char *name)
{
    return args_value(args, name) != NULL;
}

bool args_duration(const struct args *args, const char *name, uint64_t *ms, struct error *err)
{
    const char *text = args_value(args, name);
    return !text || units_parse_duration(text, 1000, ms) ||
           USAGE(err, "--%s needs a duration such as 500ms, 30s, 5m or 2h, not '%s'", name, text);
}

bool args_size(const struct args *args, const char *name, uint64_t *bytes, struct error *err)
{
    const char *text = args_value(args, name);
    return !text || units_parse_size(text, bytes) ||
           USAGE(err, "--%s needs a size such as 4096, 512K, 100M or 2G, not '%s'", name, text);
}

bool args_count(const struct args *args, const char *name, uint64_t *count, struct error *err)
{
    const char *text = args_value(args, name);
    if (!text)
        return true;
    const size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > COUNT_DIGITS_MAX || text[digits])
        return USAGE(err, "--%s needs a whole number, not '%s'", name, text);
    *count = strtoull(text, NULL, 10);
    return true;
}

bool args_choice(const struct args *args, const char *name, const char *choices, struct error *err)
{
    const char *text = args_value(args, name);
    if (!text)
        return true;
    AUTO_BUF struct buf listed = {0};
    for (const char *choice = choices; *choice;) {
        const size_t length = strcspn(choice, "|");
        if (strlen(text) == length && memcmp(text, choice, length) == 0)
            return true;
        buf_puts(&listed, choice == choices ? "" : choice[length] ? ", " : " or ");
        buf_append(&listed, choice, length);
        choice += length + (choice[length] != '\0');
    }
    return USAGE(err, "--%s is %s, not '%s'", name, buf_text(&listed), text);
}

static void describe_flag(const struct flag *flag, struct buf *out)
{
    const size_t start = out->length;
    if (flag->letter)
        buf_printf(out, "  -%c, --%s", flag->letter, flag->name);
    else
        buf_printf(out, "      --%s", flag->name);
    if (flag->value)
        buf_printf(out, " %s", flag->value);
    const int used = (int)(out->length - start);
    buf_printf(out, "%*s  %s\n", used < HELP_COLUMN ? HELP_COLUMN - used : 0, "", flag->help);
}

void args_help(const struct verb *verb, struct buf *out)
{
    buf_printf(out, "Usage: sbxctl %s [OPTION...]%s%s\n\n%s.\n", verb->name,
               verb->operands ? " " : "", verb->operands ? verb->operands : "", verb->summary);
    if (verb->details)
        buf_printf(out, "\n%s", verb->details);
    buf_puts(out, "\nOptions:\n");
    const struct flag *flag = NULL;
    for (size_t i = 0; (flag = args_flag_at(verb, i)); i++)
        describe_flag(flag, out);
}
