/* Checks a program's options and operands against its struct syntax. */
#include "src/classify/options.h"

#include "src/classify/paths.h"

#include <string.h>

#define DIGITS "0123456789"
#define VALUE_KINDS "?=~<*&"

struct option {
    char value; /* one of VALUE_KINDS, or 0 */
    char mark;  /* '!', '+' or 0 */
};

struct reader {
    struct judge *judge;
    const struct syntax *syntax;
    struct words words;
    size_t next;
    bool marked, recursive;
    size_t options_end; /* the index of "--", or the number of words */
    size_t operand_count;
    uint16_t operands[JUDGE_WORDS_MAX]; /* indexes into `words` */
};

static bool is_name_byte(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '#';
}

/* Looks for a long option's name, dashes included, or for one short option's letter. */
static bool find_in(const char *list, const char *name, size_t length, struct option *option)
{
    for (const char *entry = list; entry && *entry; entry += strspn(entry, " ")) {
        const char *end = entry;
        while (is_name_byte(*end))
            end++;
        const size_t size = (size_t)(end - entry);
        if (length == 1 ? entry[1] != '-' && memchr(entry + 1, *name, size - 1)
                        : size == length && memcmp(entry, name, length) == 0) {
            *option = (struct option){0};
            if (*end && strchr(VALUE_KINDS, *end))
                option->value = *end++;
            if (*end == '!' || *end == '+')
                option->mark = *end;
            return true;
        }
        for (entry = end; *entry && *entry != ' ';)
            entry++;
    }
    return false;
}

static bool find_option(struct reader *reader, const char *name, size_t length,
                        struct option *option)
{
    if (!find_in(reader->syntax->options, name, length, option) &&
        !find_in(reader->syntax->more_options, name, length, option))
        return false;
    reader->marked |= option->mark == '!';
    reader->recursive |= option->mark == '+';
    return true;
}

static bool refuse(const struct reader *reader, const char *word)
{
    return judge_refuse_argument(reader->judge, reader->syntax->name, word);
}

static bool refuse_glob(const struct reader *reader, const char *word)
{
    return judge_refuse(reader->judge, word, "could expand to other arguments; quote it");
}

static bool check_text(const struct reader *reader, const char *text)
{
    return !reader->syntax->check_text || reader->syntax->check_text(reader->judge, text);
}

static bool check_value(const struct reader *reader, struct option option, const char *value)
{
    if (option.value == '<')
        return paths_check(reader->judge, &(struct word){.text = value}, REACH_FILE);
    if (option.value == '*')
        return paths_check_pattern(reader->judge, value);
    return option.mark != '!' || check_text(reader, value);
}

/* Reads an option's value from the next word. Versions of a program disagree on which options take
 * one, so unless it is a pattern, the word must also be harmless as an option or an operand. */
static bool read_value(struct reader *reader, struct option option, const char *spelling)
{
    if (reader->next == reader->words.count)
        return judge_refuse(reader->judge, spelling, "lacks its value");
    const struct word *value = &reader->words.items[reader->next++];
    const char *text = value->text;
    if (value->glob)
        return refuse_glob(reader, text);
    const bool pattern = option.value == '~' && option.mark == '!';
    if (text[0] == '-' && !pattern && text[1 + strspn(text + 1, DIGITS)] != '\0')
        return judge_refuse(reader->judge, text, "could be taken for an option");
    if (option.value == '=' && !paths_check(reader->judge, value, REACH_FILE))
        return false;
    return check_value(reader, option, text);
}

static bool read_long(struct reader *reader, const struct word *word)
{
    const size_t length = strcspn(word->text, "=");
    struct option option;
    if (!find_option(reader, word->text, length, &option))
        return refuse(reader, word->text);
    if (word->text[length] == '\0') {
        if (option.value == '&' && !read_value(reader, option, word->text))
            return false;
        return !option.value || option.value == '?' || read_value(reader, option, word->text);
    }
    if (!option.value || option.value == '&')
        return refuse(reader, word->text);
    /* Whatever --include=*.c expands to is still that option. */
    if (word->glob && (option.value == '<' || option.mark == '!'))
        return refuse_glob(reader, word->text);
    return check_value(reader, option, word->text + length + 1);
}

static bool read_cluster(struct reader *reader, const struct word *word)
{
    const char *letters = word->text + 1;
    struct option option;
    if (word->glob)
        return refuse_glob(reader, word->text);
    if (letters[strspn(letters, DIGITS)] == '\0' && find_option(reader, "#", 1, &option))
        return true;
    for (const char *at = letters; *at; at++) {
        if (at - letters == 32 || *at == '#' || !find_option(reader, at, 1, &option))
            return refuse(reader, word->text);
        if (!option.value)
            continue;
        if ((reader->syntax->traits & TRAIT_DETACHED) && letters[1] != '\0')
            return refuse(reader, word->text);
        if (at[1] != '\0')
            return check_value(reader, option, at + 1);
        return option.value == '?' || read_value(reader, option, word->text);
    }
    return true;
}

static bool read_words(struct reader *reader)
{
    const unsigned traits = reader->syntax->traits;
    while (reader->next < reader->words.count) {
        const size_t index = reader->next++;
        const struct word *word = &reader->words.items[index];
        const bool dashed = word->text[0] == '-' && word->text[1] != '\0';
        if (dashed && index > reader->options_end && (traits & TRAIT_GIT))
            return judge_refuse(reader->judge, word->text, "could be taken for an option");
        if (!dashed || index > reader->options_end)
            reader->operands[reader->operand_count++] = (uint16_t)index;
        else if (reader->operand_count > 0 && (traits & TRAIT_ORDERED))
            return judge_refuse(reader->judge, word->text, "could be taken for a file name");
        else if (strcmp(word->text, "--") == 0)
            reader->options_end = index;
        else if (!(word->text[1] == '-' ? read_long(reader, word) : read_cluster(reader, word)))
            return false;
    }
    return true;
}

static bool check_glob(const struct reader *reader, size_t index)
{
    const struct syntax *syntax = reader->syntax;
    const char *text = reader->words.items[index].text;
    if (syntax->operands_max)
        return refuse_glob(reader, text);
    const bool shielded = index > reader->options_end && !(syntax->traits & TRAIT_GIT);
    if (strchr("*?[", text[0]) && !shielded && !(syntax->traits & TRAIT_INERT))
        return judge_refuse(reader->judge, text, "could expand to an option; start it with ./");
    return true;
}

/* Git expands globs itself, and finds a path after the colon of "HEAD:path" or ":(top)path". */
static bool check_git_operand(struct judge *judge, const char *text)
{
    for (const char *part = text; part;) {
        const struct word path = {.text = part, .glob = strpbrk(part, "*?[") != NULL};
        if (!paths_check(judge, &path, REACH_FILE))
            return false;
        part = strpbrk(part, text[0] == ':' ? ":)" : ":");
        part = part ? part + 1 : NULL;
    }
    return true;
}

static bool check_operand(const struct reader *reader, size_t index, bool is_text)
{
    const struct word *word = &reader->words.items[index];
    const enum reach reach = reader->recursive ? REACH_TREE : REACH_FILE;
    if (word->glob && !check_glob(reader, index))
        return false;
    if (is_text && word->glob && reader->syntax->check_text)
        return refuse_glob(reader, word->text);
    if (is_text && !word->glob)
        return check_text(reader, word->text);
    if (reader->syntax->traits & TRAIT_GIT)
        return check_git_operand(reader->judge, word->text);
    return paths_check(reader->judge, word, reach);
}

static bool check_operands(const struct reader *reader)
{
    const struct syntax *syntax = reader->syntax;
    size_t allowed = syntax->operands_max ? syntax->operands_max : SIZE_MAX;
    size_t texts = syntax->operands == OPERANDS_FILES ? 0 : SIZE_MAX;
    if (syntax->operands == OPERANDS_PATTERN)
        texts = reader->marked ? 0 : 1;
    if (syntax->operands == OPERANDS_NONE ||
        (syntax->operands == OPERANDS_FILTERS && !reader->marked))
        allowed = 0;

    if (reader->operand_count > allowed)
        return refuse(reader, reader->words.items[reader->operands[allowed]].text);
    for (size_t i = 0; i < reader->operand_count; i++) {
        if (!check_operand(reader, reader->operands[i], i < texts))
            return false;
    }
    if (reader->recursive && reader->operand_count <= texts)
        return paths_check(reader->judge, &(struct word){.text = "."}, REACH_TREE);
    return true;
}

bool options_judge(struct judge *judge, const struct syntax *syntax, struct words words)
{
    if ((syntax->traits & TRAIT_CONFIGURED) && judge->planted_config)
        return judge_refuse(judge, judge->planted_config,
                            "lets this program load settings from the workspace");
    if (syntax->check_command)
        return syntax->check_command(judge, words);
    struct reader reader = {
        .judge = judge,
        .syntax = syntax,
        .words = words,
        .next = 1,
        .recursive = syntax->traits & TRAIT_RECURSIVE,
        .options_end = words.count,
    };
    return read_words(&reader) && check_operands(&reader);
}
